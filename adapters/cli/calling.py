"""Parsing one command's words with cyclopts, and calling it."""

import logging
from functools import partial
from inspect import iscoroutinefunction
from io import StringIO

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError, UnusedCliTokensError

from botledger.adapters.cli import registry
from botledger.adapters.cli.shell import SUCCEEDED, Shell
from botledger.domain.errors import BadInput


def application() -> App:
    app = App(
        name="botledger",
        version_flags=(),
        help_format="plaintext",
        help_epilogue=registry.COMMON,
        # `shell` is given to a command, not typed. Text that looks like JSON stays text.
        default_parameter=Parameter(
            parse="^(?!shell$)", negative=(), json_list=False, json_dict=False
        ),
    )
    for name, (place, _) in registry.COMMANDS.items():
        app.command(f"{__package__}.commands.{place}", name=name)
    return app


def call(shell: Shell, words: list[str]) -> int:
    app = application()
    options = words[: words.index("--")] if "--" in words else words
    _, apps, rest = app.parse_commands(words)
    if {"--help", "-h"} & set(options) or not (rest or apps[-1].default_command):
        named = [word for word in words if word not in ("--help", "-h")]
        shell.show_page("help", help_page(app, named, shell.width))
        return SUCCEEDED
    try:
        command, bound, unparsed = app.parse_args(words, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise BadInput(f"{_plainly(error)} See `botledger {words[0]} --help`.") from None
    given = {"shell": shell} if "shell" in unparsed else {}
    ready = partial(command, *bound.args, **bound.kwargs, **given)
    library_log, handler = logging.getLogger("botledger"), _OneLine(shell)
    library_log.addHandler(handler)
    try:
        if iscoroutinefunction(command):
            import anyio

            return anyio.run(ready) or SUCCEEDED
        return ready() or SUCCEEDED
    finally:
        library_log.removeHandler(handler)


def _plainly(error: CycloptsError) -> str:
    match error:
        case UnusedCliTokensError(unused_tokens=[first, *_]):
            return f"Unexpected {first!r:.60}. Put text that has spaces in quotes."
        case UnknownOptionError() if " " in error.token.value.partition("=")[0]:
            return 'Text that begins with "-" goes last, after "--".'
    return str(error)


def help_page(app: App, words: list[str], width: int) -> str:
    from rich.console import Console

    page = StringIO()
    app.help_print(words, console=Console(file=page, width=width, color_system=None))
    return "\n".join(line.rstrip() for line in page.getvalue().strip().splitlines())


class _OneLine(logging.Handler):
    """The library's warnings, without their tracebacks."""

    def __init__(self, shell: Shell) -> None:
        super().__init__(logging.WARNING)
        self._shell = shell

    def emit(self, record: logging.LogRecord) -> None:
        self._shell.note(record.getMessage())
