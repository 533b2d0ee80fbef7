"""Asking a person before money is spent."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from getpass import getpass
from pathlib import Path
from typing import TextIO

from botledger.adapters.cli import inputs, signals
from botledger.adapters.cli.shell import Shell
from botledger.domain.errors import BadInput, Refused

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


def secret(shell: Shell, what: str) -> str:
    """Piped in, or typed unseen."""
    value = inputs.text("-") if inputs.is_piped() else read_secret(shell, (), f"{what} (hidden): ")
    if value is None:
        raise BadInput("There is no terminal to ask on. Pipe the secret in.")
    return value


def refuse_stray_secret(words: Sequence[str]) -> None:
    """A command takes them only for this, because the parser's own refusal would print them."""
    if words:
        raise BadInput(
            "A secret is never an argument, which other programs and your shell's history can "
            "read. Replace that one if it is real. Then leave it out and type it, or pipe it in."
        )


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
