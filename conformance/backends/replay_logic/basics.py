"""What the other modules of this package share."""

from statecert.protocol.backend import Json, refused


class RefusedError(Exception):
    """The call must be answered with a refusal."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    @property
    def reply(self) -> Json:
        return refused(self.reason, message=str(self))


def trimmed(text: str) -> str:
    return text.strip(" \t\r\n")
