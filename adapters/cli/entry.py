"""From the words typed to an exit status."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from botledger.adapters.cli import registry
from botledger.adapters.cli.shell import (
    BAD_INPUT,
    DID_NOT_SUCCEED,
    REFUSED,
    SUCCEEDED,
    Shell,
    with_flags,
)
from botledger.domain.errors import BadInput, BotledgerError, Refused, StoreError, suggest


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # The process is ours. Collecting as it ends would take a fifth of a command.
        atexit.register(gc.freeze)
    shell = Shell()
    try:
        return _dispatch(shell, _take_common(shell, sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        shell.fail("Interrupted.", "Interrupted")
        return DID_NOT_SUCCEED
    except Exception as error:
        if os.environ.get("BOTLEDGER_DEBUG"):
            raise
        return _report(shell, error)


def _take_common(shell: Shell, argv: Sequence[str]) -> list[str]:
    """Take out --home and --json, wherever they stand before a "--"."""
    words, rest = iter(argv), []
    for word in words:
        if word == "--":
            rest += [word, *words]
        elif word == "--json":
            shell.json = True
        elif word == "--home":
            shell.home = next(words, "")
            if shell.home.startswith("-"):
                shell.json = "--json" in argv
                raise BadInput("--home needs a folder's name after it.")
        elif word.startswith("--home="):
            shell.home = word.removeprefix("--home=")
        else:
            rest.append(word)
    return rest


def _dispatch(shell: Shell, words: list[str]) -> int:
    match words:
        case [] | ["--help" | "-h" | "help"]:
            shell.show_page("help", registry.overview())
        case ["--help" | "-h" | "help", *command]:
            return _dispatch(shell, [*command, "--help"])
        case ["--version"]:
            from importlib.metadata import version

            shell.show_page("version", version("botledger"))
        case [name, *_] if name in registry.COMMANDS:
            from botledger.adapters.cli.calling import call

            return call(shell, words)
        case _:
            raise BadInput(
                f"Unknown command {words[0]!r:.60}. {suggest(words[0], registry.COMMANDS)}"
            )
    return SUCCEEDED


def _report(shell: Shell, error: BaseException) -> int:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    kind = type(error).__name__
    if isinstance(error, BotledgerError):
        shell.fail(with_flags(str(error)), kind)
    elif isinstance(error, OSError):
        shell.fail(f"{error}. Correct that, and try again.", kind)
    else:  # Its message is left out, since nothing has taken the secrets from it.
        shell.fail(f"A bug in botledger raised {kind}. Set BOTLEDGER_DEBUG=1 to see where.", kind)
    if isinstance(error, Refused):
        return REFUSED
    unusable_home = isinstance(error, StoreError) and not shell.opened
    return BAD_INPUT if isinstance(error, BadInput) or unusable_home else DID_NOT_SUCCEED
