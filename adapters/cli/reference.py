"""The manual's command reference, which is each command's own help."""

import sys
from collections.abc import Iterator
from pathlib import Path

from cyclopts import App

from botledger.adapters.cli import registry
from botledger.adapters.cli.calling import application, help_page

COMMAND = "python -m botledger.adapters.cli.reference docs/cli.md"
_MARK = f"<!-- The rest is written by: {COMMAND} -->"


def refreshed(page: str) -> str:
    app = application()
    sections = (section for name in registry.COMMANDS for section in _sections(app, [name]))
    return "\n\n".join([page.partition(_MARK)[0] + _MARK, *sections]) + "\n"


def _sections(app: App, words: list[str]) -> Iterator[str]:
    command = app.parse_commands(words)[1][-1]
    if command.default_command:
        text = help_page(app, words, 100).removesuffix(registry.COMMON.strip()).rstrip()
        yield f"### {' '.join(words)}\n\n```text\n{text}\n```"
    for name in command:
        if not name.startswith("-"):
            yield from _sections(app, [*words, name])


if __name__ == "__main__":
    manual = Path(sys.argv[1])
    manual.write_text(refreshed(manual.read_text("utf-8")), "utf-8")
