"""What to try on a versioned registry."""
