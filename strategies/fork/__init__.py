"""What to try on a store of sessions and forks."""
