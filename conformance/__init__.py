"""A property-based conformance harness for the state behind AI agent runtimes."""
