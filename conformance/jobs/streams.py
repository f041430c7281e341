"""A stdout and a stderr that outlast their reader, so that `| head` or a closed terminal does not end a job."""

import errno
import io
import os
import sys
from typing import Any, TextIO


class _Output(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
        # On the descriptor, for the sake of native code and of processes that start later.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self.fileno())
        return super().write(data)


_replaced: list[TextIO] = []
"""A stream that is collected may close its descriptor."""


def outlast_readers() -> None:
    _replaced.extend((sys.stdout, sys.stderr))
    sys.stdout, sys.stderr = _lasting(sys.stdout), _lasting(sys.stderr)


def _lasting(stream: TextIO | None) -> TextIO:
    if stream is None:  # It was closed from the start, as by `>&-`.
        return open(os.devnull, "w")
    stream.flush()
    output = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(output, stream.encoding, "backslashreplace", line_buffering=True)
