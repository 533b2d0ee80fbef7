"""Documents: which files are ones, and reading a long text a passage at a time."""

from attrs import frozen

from botledger.domain.errors import BadInput

KINDS = ("docx", "xlsx", "pptx", "pdf")
PASSAGE_CHARS = 20_000
_SAVE_AS = {
    "doc": "docx",
    "odt": "docx",
    "xls": "xlsx",
    "ods": "xlsx",
    "ppt": "pptx",
    "odp": "pptx",
}
_ENDINGS = tuple(f".{kind}" for kind in (*KINDS, *_SAVE_AS))


@frozen
class Unreadable:
    """What a document gives in place of its text."""

    why: str
    """The cause and the remedy, to follow the file's name: "is encrypted. Save ..."."""
    lasting: bool = True
    """The file is at fault, and not this machine."""

    def error(self, name: str) -> BadInput:
        return BadInput(f"{name!r:.200} {self.why}")


@frozen
class Passage:
    text: str
    lines: int
    """Of the whole text."""
    next: tuple[int, int] | None
    """The line and column at which the rest starts. None at the end."""

    def told(self) -> str:
        """For a model, with the arguments that give the rest."""
        if self.next is None:
            return self.text or "[The file is empty.]"
        line, column = self.next
        where = f"start_line={line}" + (f", start_column={column}" if column > 1 else "")
        shown = self.text.removesuffix("\n")
        return f"{shown}\n[Cut. It has {self.lines:,} lines. Read on with {where}.]"


def is_document(path: str) -> bool:
    """Office leaves a `~$` file beside one that is open, which holds only its user's name."""
    return path.lower().endswith(_ENDINGS) and not path.rpartition("/")[2].startswith("~$")


def kind_of(path: str) -> str | Unreadable:
    kind = path.rpartition(".")[2].lower()
    if kind in KINDS:
        return kind
    return Unreadable(f"is in a format that cannot be read. Save it as .{_SAVE_AS[kind]}.")


def passage(text: str, line: int = 1, column: int = 1, chars: int = PASSAGE_CHARS) -> Passage:
    """Whole lines, unless one alone is too long. Following `next` gives every character once."""
    if not all(type(number) is int and number >= 1 for number in (line, column, chars)):
        raise BadInput("The line, the column and the length must be whole numbers from 1.")
    lines = text.count("\n") + (not text.endswith("\n"))
    if line > lines:
        raise BadInput(f"There is no line {line:,}: the text has {lines:,}. Start earlier.")
    rest = text.split("\n", line - 1)[-1]
    if column - 1 > len(rest.partition("\n")[0]):
        raise BadInput(f"Line {line:,} has no column {column:,}. Start earlier.")
    shown = rest[column - 1 : column - 1 + chars]
    if column - 1 + chars >= len(rest):
        return Passage(shown, lines, None)
    if end := shown.rfind("\n") + 1:
        return Passage(shown[:end], lines, (line + shown.count("\n"), 1))
    return Passage(shown, lines, (line, column + chars))
