"""Where the passphrase of a private key comes from. It is never an argument, which any user could read."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from statecert.errors import SetupError

VARIABLE = "STATECERT_KEY_PASSPHRASE"


def passphrase_for(key_file: Path, is_new: bool = False) -> Callable[[], bytes]:
    """Takes the variable out of the environment at once, so that no adapter inherits it."""
    given = os.environ.pop(VARIABLE, "")

    def passphrase() -> bytes:
        if given:
            return os.fsencode(given)
        if not sys.stdin or not sys.stdin.isatty():
            raise SetupError(
                f"The key {key_file} {'is to be' if is_new else 'is'} encrypted, and there is no terminal to ask at.",
                f"Put its passphrase in {VARIABLE}.",
            )
        return os.fsencode(click.prompt("Passphrase of the key", hide_input=True, confirmation_prompt=is_new, err=True))

    return passphrase
