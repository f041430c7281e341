"""The Hypothesis state machines."""
