"""Backends that nobody has to write: a framework's own store is recognised, and bound to its suite."""
