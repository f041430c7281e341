"""The error that users see instead of a traceback."""


class SetupError(Exception):
    """Usage or set-up is wrong. The command prints the cause and the next step, and exits 2."""

    def __init__(self, cause: str, next_step: str) -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.cause}\n{self.next_step}"
