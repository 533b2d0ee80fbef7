"""The tool that reads a file."""

import os
import time
from io import StringIO, TextIOWrapper
from typing import Annotated, TextIO

from anyio import to_thread
from msgspec import Meta

from botledger.adapters.tools.bounds import MAX_FILE_BYTES, MAX_OUTPUT_CHARS, Cut, Deadline
from botledger.adapters.tools.fence import Fence, explained
from botledger.application.files.documents import text_of
from botledger.application.ports.documents import Converter
from botledger.application.ports.tool import ToolError
from botledger.domain.errors import BadInput
from botledger.domain.files import text
from botledger.domain.files.documents import is_document

Line = Annotated[int, Meta(ge=1)]
_BLOCK_CHARS = 2**16
_COARSEST_TICK_S = 3


async def read_file(
    fence: Fence,
    path: str,
    start_line: Line = 1,
    end_line: Line | None = None,
    *,
    converter: Converter,
) -> str:
    """Read a text, docx, xlsx, pptx or PDF file. Give start_line and end_line to read only
    those lines."""
    if end_line is not None and end_line < start_line:
        raise ToolError("end_line is before start_line.")
    if is_document(path):
        data = await to_thread.run_sync(whole, fence, path)
        try:
            stream = StringIO(await text_of(converter, path, data))
        except BadInput as error:
            raise ToolError(str(error)) from None
        window = await to_thread.run_sync(_from_line, stream, start_line)
    else:
        window = await to_thread.run_sync(_text, fence, path, start_line, abandon_on_cancel=True)
    if not window and start_line > 1:
        raise ToolError(f"{path} has fewer than {start_line} lines.")
    return _shown(window, start_line, end_line) or "[The file is empty.]"


def whole(fence: Fence, path: str) -> bytes:
    real = fence.resolve(path)
    with explained(path), fence.folder(real.parent) as folder, fence.open(folder, real.name) as raw:
        if len(data := raw.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise ToolError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB.")
    return data


def _text(fence: Fence, path: str, start_line: int) -> str:
    real = fence.resolve(path)
    with explained(path), fence.folder(real.parent) as folder, fence.open(folder, real.name) as raw:
        head = raw.read(text.SNIFF_BYTES)
        if text.is_binary(head):
            size = os.fstat(raw.fileno()).st_size
            raise ToolError(f"{path} is a binary file of {size:,} bytes, not text.")
        encoding = text.encoding_of(head)
        mark = text.BOM.encode(encoding)
        raw.seek(len(mark) if head.startswith(mark) else 0)
        with TextIOWrapper(raw, encoding, errors="replace") as stream:
            return _from_line(stream, start_line)


def fingerprint(fence: Fence, path: str, **_: object) -> str | None:
    """None for a file that changed just now, since it can change again within one tick of its
    clock, and for one that is on no disk, as in /proc, whose times say nothing."""
    real = fence.resolve(path)
    with explained(path), fence.folder(real.parent) as folder, fence.open(folder, real.name) as raw:
        s = os.fstat(raw.fileno())
    if not s.st_blocks or time.time() - max(s.st_mtime, s.st_ctime) < _COARSEST_TICK_S:
        return None
    return f"{s.st_dev}:{s.st_ino}:{s.st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}"


def _from_line(stream: TextIO, line: int) -> str:
    """More than can be shown, unless the file ends first. Memory does not grow with the file."""
    deadline, to_skip = Deadline(), line - 1
    while (block := stream.read(_BLOCK_CHARS)) and (ends := block.count("\n")) < to_skip:
        to_skip -= ends
        try:
            deadline.check()
        except Cut as cut:
            raise ToolError(f"{cut} Line {line} is too far into the file.") from None
    return block.split("\n", to_skip)[-1] + stream.read(MAX_OUTPUT_CHARS + 1) if block else ""


def _shown(window: str, start: int, end: int | None) -> str:
    if end is not None and window.count("\n") > end - start:
        window = "\n".join(window.split("\n")[: end - start + 1]) + "\n"
    if len(window) <= MAX_OUTPUT_CHARS:
        return window
    lines, newline, _ = window[:MAX_OUTPUT_CHARS].rpartition("\n")
    last = start + lines.count("\n")
    shown, where = (lines, "after") if newline else (window[:MAX_OUTPUT_CHARS], "inside")
    return f"{shown}\n[Cut {where} line {last}. Read on with start_line={last + 1}.]"
