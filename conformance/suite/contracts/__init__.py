"""The four bundled contracts as suites. Each has a module, so that a job imports only those that it runs."""
