"""Asking a person before money is spent."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from getpass import getpass
from pathlib import Path
from typing import TextIO

from botledger.adapters.cli import signals
from botledger.adapters.cli.shell import Shell
from botledger.domain.errors import Refused

_KEYBOARD = Path("CONIN$" if os.name == "nt" else "/dev/tty")


class NotConfirmed(Refused):
    """The person said no, or there was nobody to ask."""


def ask(shell: Shell, lines: Iterable[str]) -> bool:
    """True once a person has said yes, and False if there is nobody to ask. A no is raised."""
    try:
        said = read_line(shell, lines, "Go ahead? [y/N] ")
    except KeyboardInterrupt:
        said = ""
    if said is not None and said.lower() not in ("y", "yes"):
        raise NotConfirmed("Not confirmed, so nothing was sent.")
    return said is not None


def read_line(shell: Shell, lines: Iterable[str], prompt: str) -> str | None:
    """What a person types, or None if there is nobody to ask."""
    with _keyboard(shell) as keyboard:
        if keyboard is None:
            return None
        try:
            with signals.blocking():
                shell.note(*lines, prompt, end="")
                return keyboard.readline().strip()
        finally:
            shell.note("")


def read_secret(shell: Shell, lines: Iterable[str], prompt: str) -> str | None:
    """As `read_line`, but what is typed is not shown."""
    with _keyboard(shell) as keyboard:
        if keyboard is None:
            return None
    if shown := tuple(lines):
        shell.note(*shown)
    try:
        with signals.blocking():
            return getpass(prompt, sys.stderr).strip()
    except EOFError:
        return ""


@contextmanager
def _keyboard(shell: Shell) -> Iterator[TextIO | None]:
    """Never a pipe: what comes through one is the task, and must not answer for the person."""
    if shell.json or not sys.stderr.isatty():
        yield None
    elif sys.stdin and sys.stdin.isatty():
        yield sys.stdin
    else:
        try:
            keyboard = _KEYBOARD.open(errors="replace")
        except OSError:
            yield None
        else:
            with keyboard:
                yield keyboard
