"""The built-in tools, put together from their functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from botledger.adapters.tools import finding, reading, shell, writing
from botledger.adapters.tools.bounds import Cut, Lines
from botledger.adapters.tools.fence import Fence
from botledger.adapters.tools.function import FunctionTool, Json
from botledger.application.files.library import Library
from botledger.application.ports.tool import Tool, ToolContext, ToolError
from botledger.domain.errors import BotledgerError

LIBRARY_HITS = 50
UNSEARCHED_NOTES = 10


def kit(library: Library, protected: tuple[str, ...]) -> list[Tool]:
    fence = partial(Fence, protected=protected)
    read_file = partial(reading.read_file, converter=library.converter)
    return [
        _BuiltIn(read_file, fence, _check_path, prove=reading.fingerprint),
        _BuiltIn(finding.list_files, fence, _check_path),
        _BuiltIn(finding.search_files, fence, _check_path),
        _BuiltIn(writing.write_file, fence, writing.check_write, writes=True),
        _BuiltIn(writing.edit_file, fence, writing.check_edit, writes=True),
        _BuiltIn(shell.shell, lambda context: context, shell.check_shell, writes=True),
        FunctionTool(partial(library_search, library), writes=False),
        FunctionTool(partial(library_read, library), writes=False),
    ]


class _BuiltIn(FunctionTool[..., Any]):
    """The function's first argument is made from the context. `check` takes the same arguments."""

    def __init__(
        self,
        function: Callable[..., Any],
        first: Callable[[ToolContext], object],
        check: Callable[..., None],
        *,
        writes: bool = False,
        prove: Callable[..., str | None] | None = None,
    ) -> None:
        description = " ".join((getattr(function, "func", function).__doc__ or "").split())
        super().__init__(partial(function, None), writes=writes, description=description)
        self._work, self._first, self._check, self._prove = function, first, check, prove

    def check(self, arguments: Json, context: ToolContext) -> None:
        call = self._bind(arguments, context)
        self._check(*call.args, **call.keywords)

    def fingerprint(self, arguments: Json, context: ToolContext) -> str | None:
        if self._prove is None:
            return None
        call = self._bind(arguments, context)
        return self._prove(*call.args, **call.keywords)

    def _bind(self, arguments: Json, context: ToolContext) -> "partial[Any]":
        values = super()._bind(arguments, context).keywords
        return partial(self._work, self._first(context), **values)


def _check_path(fence: Fence, path: str, **_: object) -> None:
    fence.resolve(path)


async def library_search(library: Library, context: ToolContext, query: str) -> str:
    """Find the lines that contain some exact text in your private library. Gives path:line:text."""
    try:
        found = await library.search(context.bot, query, limit=LIBRARY_HITS)
    except BotledgerError as error:
        raise ToolError(str(error)) from None
    lines, notes = Lines(), [found.stopped] if found.stopped else []
    notes += (f"{each.path!r} {each.why}" for each in found.unsearched[1:UNSEARCHED_NOTES])
    try:
        for hit in found.hits:
            lines.add(f"{hit.path}:{hit.line}:{hit.text}")
    except Cut as cut:
        notes = [f"{cut} There are more."]
    return lines.text("No matches.", notes)


async def library_read(
    library: Library,
    context: ToolContext,
    path: str,
    start_line: reading.Line = 1,
    start_column: reading.Line = 1,
) -> str:
    """Read a text, docx, xlsx, pptx or PDF file in your private library."""
    try:
        return (await library.read(context.bot, path, line=start_line, column=start_column)).told()
    except BotledgerError as error:
        raise ToolError(str(error)) from None
