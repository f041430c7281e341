"""Two releases of one store, and the user's commands that migrate its data and empty its database."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from statecert.errors import SetupError
from statecert.reports.redaction import redact
from statecert.transports.link import CallError
from statecert.transports.targets import Target

OLD, NEW = "old", "new"

_COMMAND_SECONDS = 600
_LOG_CHARACTERS = 2000


class CommandFailed(CallError):
    """Its kind is `error`."""


class ShellCommand(Struct, frozen=True):
    option: str
    text: str
    programs: str
    """The folder of the new release's programs, which is searched first."""

    def run(self, **places: str) -> None:
        """Runs it with each of these, such as `folder`, in place of `{folder}` and in STATECERT_FOLDER."""
        text, environment = self.text, {"PATH": self.programs + os.pathsep + os.environ.get("PATH", os.defpath)}
        for name, value in places.items():
            text = text.replace(f"{{{name}}}", shlex.quote(value))
            environment[f"STATECERT_{name.upper()}"] = value
        status, log = _run_in_a_shell(text, environment)
        if status != 0:
            how = f"did not end within {_COMMAND_SECONDS} s" if status is None else f"exited with status {status}"
            raise CommandFailed("error", f"the command of {self.option} {how}", log)


class Releases(Target, frozen=True, kw_only=True):
    """The new release as a target, with the old one beside it."""

    old: Target
    folder_of: Callable[[str, Path, str], Path]
    """Gives the folder that the user's code gets, from the suite, the `dir` and the name of a store."""
    migration: ShellCommand | None = None
    reset: ShellCommand | None = None


def empty_the_database(reset: ShellCommand | None) -> None:
    try:
        if reset:
            reset.run()
    except CommandFailed as failure:
        raise command_mistake(failure, "The database could not be emptied") from None


def command_mistake(failure: CallError, what: str) -> SetupError:
    output = "".join(f"\n  {line}" for line in failure.log.splitlines()[-15:])
    return SetupError(f"{what}: {failure.detail}.{output}", "Correct the command. It is run by /bin/sh.")


@contextlib.contextmanager
def in_release(release: str) -> Iterator[None]:
    """Has a set-up error name the side that it comes from."""
    try:
        yield
    except SetupError as error:
        if error.cause.startswith(f"In the {release} release"):
            raise
        raise SetupError(redact(f"In the {release} release: {error.cause}"), redact(error.next_step)) from None


def _run_in_a_shell(text: str, environment: Mapping[str, str]) -> tuple[int | None, str]:
    """Returns the exit status, which is None if the command took too long, and the end of its output."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            text,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **environment},
            start_new_session=True,
        )
        status = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(_COMMAND_SECONDS)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        output.seek(0)
        return status, redact(output.read().decode(errors="replace"))[-_LOG_CHARACTERS:]
