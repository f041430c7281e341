"""The suites of Google's Agent Development Kit."""
