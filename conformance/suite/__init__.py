"""What a suite is."""
