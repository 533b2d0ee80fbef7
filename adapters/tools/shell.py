"""The tool that runs a command. It is not a sandbox: the command has all of our own rights."""

import shutil
from typing import Annotated

from msgspec import Meta

from botledger.adapters.tools.bounds import MAX_OUTPUT_CHARS
from botledger.adapters.tools.fence import work_folder
from botledger.application.ports.tool import ToolContext, ToolError

MAX_COMMAND_BYTES = 100_000  # Linux takes 128 KiB in one argument.
_UNATTENDED = {"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}


async def shell(
    context: ToolContext,
    command: Annotated[str, Meta(min_length=1)],
    timeout_s: Annotated[int, Meta(ge=1, le=3600)] = 120,
) -> str:
    """Run a shell command in the work folder. Gives its output and exit status. It gets no
    input, and background processes end with it."""
    from botledger.adapters.processes import Process, environment

    check_shell(context, command, timeout_s)
    argv = [shutil.which("bash") or "/bin/sh", "-c", "--", command]
    process = Process(argv, env=environment() | _UNATTENDED, cwd=work_folder(context))
    output = HeadAndTail(MAX_OUTPUT_CHARS // 2)
    try:
        status = await process.run(output.add, timeout=timeout_s)
    except OSError as error:
        raise ToolError(f"The command could not be run: {error.strerror}.") from None
    ending = f"Killed by signal {-status}." if status and status < 0 else f"Exit status {status}."
    if process.timed_out:
        ending = f"Timed out after {timeout_s} s. {ending if status is not None else ''}".strip()
    if not process.gone:
        ending += " Some of its processes could not be ended, and may still be running."
    report = f"{output.text()}\n[{ending}]".removeprefix("\n")
    if status != 0 or process.timed_out or not process.gone:
        raise ToolError(report)
    return report


def check_shell(context: ToolContext, command: str, timeout_s: int) -> None:
    if not (folder := work_folder(context)).is_dir():
        raise ToolError(f"The work folder {folder} does not exist. Its owner must create it.")
    data = command.encode(errors="replace")
    if len(data) > MAX_COMMAND_BYTES:
        raise ToolError("The command is too long. Write it to a file, and run that.")
    if "\0" in command or data.decode() != command:
        raise ToolError("The command holds a NUL or half of a Unicode character. Remove it.")


class HeadAndTail:
    def __init__(self, each: int) -> None:
        self._each = each
        self._head = self._tail = b""
        self._total = 0

    async def add(self, chunk: bytes) -> None:
        self._total += len(chunk)
        room = self._each - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-self._each :]

    def text(self) -> str:
        lost = self._total - len(self._head) - len(self._tail)
        gap = f"\n[{lost:,} bytes cut]\n".encode() if lost else b""
        return (self._head + gap + self._tail).decode(errors="replace").removesuffix("\n")
