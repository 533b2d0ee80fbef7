"""The converting process: `child.py CPU_SECONDS MEMORY_BYTES`. It imports nothing of botledger.

It reads a line "KIND SIZE" and that many bytes, and answers with a line of JSON: the text, or
[why not, whether the file is at fault]. A file that takes too long ends it with SIGPROF.
"""

import json
import os
import re
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from io import BytesIO
from zipfile import ZipFile

MAX_UNPACKED_BYTES = 256 * 2**20
MAX_TEXT_CHARS = 8_000_000

_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")
_ENCRYPTED = "is encrypted. Save a copy without the password."
_TOO_BIG = "expands to more than can be read. Split it, or save a copy with less in it."
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
# Marks inside a sentence would keep a search from finding it.
_UNMARKED = {
    "escape_asterisks": False,
    "escape_underscores": False,
    "strip": ["b", "strong", "i", "em", "u"],
}


class Refusal(Exception):
    pass


def convert(kind: str, data: bytes) -> str:
    if kind != "pdf":
        _check_package(kind, data)
    text = _workbook(data) if kind == "xlsx" else _markitdown(kind, data)
    if len(text) > MAX_TEXT_CHARS:
        raise Refusal(_TOO_BIG)
    text = re.sub(r"\r\n?|[\f\v]", "\n", text)
    text = re.sub("[\0\ud800-\udfff]", "\ufffd", text).replace("\xa0", " ").strip()
    if kind == "pdf":
        text = text.translate(_LIGATURES)
        if not text:
            raise Refusal("has no text. If it is a scan, put it through OCR first.")
    return text + "\n" if text else ""


def _check_package(kind: str, data: bytes) -> None:
    if data.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Refusal(_ENCRYPTED)
        raise Refusal(f"is in Office's older format. Save it as .{kind}.")
    with ZipFile(BytesIO(data)) as package:  # zipfile gives no more than a member declares.
        if sum(member.file_size for member in package.infolist()) > MAX_UNPACKED_BYTES:
            raise Refusal(_TOO_BIG)


def _markitdown(kind: str, data: bytes) -> str:
    """One converter by name: `MarkItDown` would guess the format, and can fetch and unzip."""
    from markitdown import PdfLimits, StreamInfo
    from markitdown.converters import DocxConverter, PdfConverter, PptxConverter

    converter = {"docx": DocxConverter, "pptx": PptxConverter, "pdf": PdfConverter}[kind]()
    glyphs = PdfLimits(max_total_chars=3 * MAX_TEXT_CHARS)  # It counts those of every pass.
    options = {"pdf_limits": glyphs} if kind == "pdf" else _UNMARKED
    text: str = converter.convert(BytesIO(data), StreamInfo(), **options).markdown
    return text


def _workbook(data: bytes) -> str:
    """Not by markitdown, whose pandas makes 123 of "00123" and 1.234568e+06 of 1234567.89."""
    lines, size = [], 0
    for line in _sheets(data):
        lines.append(line)
        if (size := size + len(line) + 1) > MAX_TEXT_CHARS:
            raise Refusal(_TOO_BIG)
    return "\n".join(lines)


def _sheets(data: bytes) -> Iterator[str]:
    from openpyxl import load_workbook

    # A workbook that a program wrote has formulas with no result yet. Those are shown as typed.
    shown, typed = (
        load_workbook(BytesIO(data), read_only=True, data_only=results).worksheets
        for results in (True, False)
    )
    for sheet, source in zip(shown, typed, strict=True):
        yield f"\n## {sheet.title}"
        for each in (sheet, source):  # Writers often declare the size wrongly.
            each.reset_dimensions()
        for values, formulas in zip(sheet.values, source.values, strict=True):
            cells = [_cell(f if v is None else v) for v, f in zip(values, formulas, strict=True)]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield f"| {' | '.join(cells)} |"


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:.15g}"  # As many digits as Excel has.
        case datetime() if value.time() == time():
            return str(value.date())
        case _:
            return " ".join(str(getattr(value, "text", value)).split()).replace("|", r"\|")


def _why(error: BaseException, kind: str) -> tuple[str, bool]:
    """Each parser wraps errors in its own, so the whole chain is asked."""
    if isinstance(error, Refusal):
        return str(error), True
    if isinstance(error, ImportError):
        return f"was not converted: {error.name} did not load. Install it again.", False
    names = {each.__name__ for each in type(error).__mro__}
    if names & {"MemoryError", "RecursionError", "ResourceLimitExceeded"}:
        return _TOO_BIG, True
    if "PDFEncryptionError" in names:
        return _ENCRYPTED, True
    if inner := error.__cause__ or error.__context__:
        return _why(inner, kind)
    return f"is damaged, or is not a .{kind} file. Open it, and save it again.", True


def _stay_offline(event: str, _: object) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise PermissionError("Documents are converted offline")


def main(cpu_s: float, memory_bytes: int) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a parser prints is no answer.
    sys.addaudithook(_stay_offline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit, and a lower one may be in force.
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    while header := sys.stdin.buffer.readline():
        kind, size = header.decode().split()
        data = sys.stdin.buffer.read(int(size))
        signal.setitimer(signal.ITIMER_PROF, cpu_s)
        answer: str | tuple[str, bool]
        try:
            answer = convert(kind, data)
        except Exception as error:
            answer = _why(error, kind)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
