"""A finding as a short program on the store's own API.

`writer` and `conditions` run in the harness. The rest runs in the store's interpreter, on the standard library alone.
"""
