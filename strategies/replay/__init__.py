"""What to try on a replay store."""
