"""The storage interfaces of agent frameworks.

Each subpackage has one framework's suites, written on the public API as a user's would be. The modules here recognise
a store, bind it to its suite, watch where it keeps its data, and write the script of a finding.
"""
