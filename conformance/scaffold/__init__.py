"""What `init` writes: the templates in `starters/`, filled in from a suite's schemas."""
