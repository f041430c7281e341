"""Clients that reach a backend, and the servers behind `statecert serve`."""
