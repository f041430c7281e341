"""What to try on a store of permission grants."""
