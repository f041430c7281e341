"""What to try next: state-aware generators, directed scenarios, awkward ids and text."""
