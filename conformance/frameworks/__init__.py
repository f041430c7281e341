"""Suites for the storage interfaces of agent frameworks, written on the public API as a user's would be."""
