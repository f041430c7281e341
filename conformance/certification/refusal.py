"""The answer to evidence that does not hold."""


class Refusal(Exception):
    """Its message is the cause. `verify` prints it, and exits 1."""
