"""The reference model of the replay suite."""
