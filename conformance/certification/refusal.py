"""The answer to evidence that does not hold."""


class Refusal(Exception):
    """Its arguments are the causes. `verify` prints them, and exits 1."""

    def __str__(self) -> str:
        return "\n".join(self.args)
