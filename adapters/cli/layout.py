"""Tables and figures for people. Every cell is plain text, never markup."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from io import StringIO
from shutil import get_terminal_size
from textwrap import wrap

from botledger.adapters.cli.shell import inert

_NARROWEST = 12


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lines that fit the terminal. None shows as "-".

    A heading that begins with ">" is aligned right, and one that begins with "~" gives way when
    there is no room, by wrapping; with "…", by being cut. Others hold ids and amounts, kept whole.
    """
    from rich.cells import cell_len

    names = [column.lstrip(">~…") for column in columns]
    cells = [[_cell(value) for value in row] for row in rows]
    lines = [names, *cells] if any(names) else cells
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    yielding = [at for at, column in enumerate(columns) if column.startswith(("~", "…")) and widths]
    room = get_terminal_size().columns - 2 * (len(columns) - 1)
    while yielding and sum(widths) > room:
        widest = max(yielding, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST:
            break
        widths[widest] = min(widths[widest] - 1, max(room, _NARROWEST))
    return _wrapped(columns, widths, lines)


def _wrapped(columns: Sequence[str], widths: list[int], lines: list[list[str]]) -> list[str]:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 2))
    for column, width in zip(columns, widths, strict=False):
        grid.add_column(
            width=width,
            justify="right" if column.startswith(">") else "left",
            overflow="ellipsis" if column.startswith("…") else "fold",
            no_wrap=column.startswith("…"),
        )
    for line in lines:
        grid.add_row(*map(Text, line))
    page = StringIO()
    Console(file=page, width=sum(widths) + 2 * len(widths) + 1, color_system=None).print(grid)
    return [line.rstrip() for line in page.getvalue().splitlines()]


def facts(pairs: Iterable[tuple[str, object]]) -> list[str]:
    """Names and values, one pair a line. A pair without a value is left out."""
    return table(("", "~"), [pair for pair in pairs if pair[1] not in (None, "")])


def paragraph(text: str, indent: str = "") -> list[str]:
    width = get_terminal_size().columns
    return wrap(
        text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def moment(instant: datetime) -> str:
    """In this machine's time zone."""
    return f"{instant.astimezone():%Y-%m-%d %H:%M:%S}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _cell(value: object) -> str:
    return "-" if value is None else inert(" ".join(str(value).split()))
