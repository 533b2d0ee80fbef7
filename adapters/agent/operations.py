"""What a Bot may have done here, within the owner's ceiling."""

import hashlib
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import attrs
from anyio import to_thread

from botledger.adapters.agent import posix, windows
from botledger.adapters.agent.home import Home, Settings
from botledger.adapters.agent.outcomes import STOPPED, Outcomes
from botledger.adapters.remote import READS, wire
from botledger.adapters.tools.bounds import MAX_FILE_BYTES
from botledger.adapters.tools.shell import MAX_COMMAND_BYTES
from botledger.application.ports.computer import (
    Act,
    Browse,
    Cause,
    Command,
    ComputerRefused,
    ListFiles,
    Operation,
    Outcome,
    ReadFile,
    Screenshot,
    WriteFile,
)
from botledger.application.ports.tool import CutOff, ToolContext, ToolError
from botledger.domain.computers.computer import Capability

if TYPE_CHECKING:
    from botledger.adapters.agent.browsing import Browsing
    from botledger.adapters.agent.desktop.control import Control

Work = Callable[[], Awaitable[Outcome]]

MAX_TIMEOUT_S = 3600
NEEDS: dict[type, Capability] = {
    **dict.fromkeys((ListFiles, ReadFile, WriteFile), "files"),
    **dict.fromkeys((Screenshot, Act), "desktop"),
    Command: "command",
    Browse: "browser",
}
_Folders = posix.Folders if os.name == "posix" else windows.Folders


def require(settings: Settings, capability: Capability) -> None:
    if capability not in settings.capabilities:
        flag = "--folder PATH" if capability == "files" else f"--{capability}"
        raise ComputerRefused(
            f"{settings.name} does not allow {capability} access. Its owner can run "
            f"`botledger agent init DIR {flag}` there.",
            "ceiling",
        )


def checked_id(id: str) -> str:
    if not re.fullmatch(r"[!-~]{1,200}", id):
        raise ComputerRefused("An operation id is 1 to 200 ASCII characters, with no space.")
    return id


class Operations:
    def __init__(self, home: Home, tell: Callable[[str], None]) -> None:
        self._home, self._tell = home, tell
        self.outcomes = Outcomes(home.folder / "outcomes.db")
        self._browsing: Browsing | None = None

    @cached_property
    def control(self) -> "Control":
        from botledger.adapters.agent.desktop.control import Control

        return Control()

    async def operate(self, request: wire.Operate, settings: Settings) -> Outcome:
        _, operation = wire.unpack(request.operation)
        if type(operation) not in NEEDS or not 0 < len(request.bot) <= 200:
            raise ComputerRefused("That is not an operation of a Bot.")
        require(settings, NEEDS[type(operation)])
        folders = () if NEEDS[type(operation)] == "desktop" else self._narrow(request, settings)
        context = ToolContext(request.bot, checked_id(request.id), folders, settings.browser_hosts)
        work = partial(_concluded, self._prepare(operation, context, settings))
        self._tell(f"{request.bot}: {type(operation).__name__}")
        if isinstance(operation, READS):
            return await work()
        # A page may go on with what it was asked to do.
        stopped = Outcome("unknown", STOPPED.text) if isinstance(operation, Browse) else STOPPED
        return await self.outcomes.once(request.id, _digest(request, operation), work, stopped)

    async def aclose(self) -> None:
        await self.outcomes.aclose()
        if self._browsing:
            await self._browsing.aclose()
        if "control" in vars(self):
            await self.control.aclose()

    def _narrow(self, request: wire.Operate, settings: Settings) -> tuple[str, ...]:
        if not (request.folders and settings.folders):
            return settings.folders
        with _refusing("path"):
            ceiling = _Folders(ToolContext(request.bot, "", settings.folders), self._home.folder)
            return tuple(str(ceiling.resolve(folder)) for folder in request.folders)

    def _prepare(self, operation: Operation, context: ToolContext, settings: Settings) -> Work:
        """Refuse what can be refused before anything is done."""
        match operation:
            case Screenshot(display):
                return partial(self.control.screenshot, display)
            case Act():
                return partial(self.control.act, operation)
            case Browse():
                from botledger.adapters.agent.browsing import Browsing

                self._browsing = self._browsing or Browsing(self._home.folder, settings.browser)
                with _refusing("invalid"):
                    return self._browsing.prepare(operation, context)
            case Command(command, timeout_s):
                if len(command.encode()) > MAX_COMMAND_BYTES or not 0 < timeout_s <= MAX_TIMEOUT_S:
                    raise ComputerRefused(
                        f"A command may take {MAX_COMMAND_BYTES:,} bytes and 1 to "
                        f"{MAX_TIMEOUT_S} s. Stay within that.",
                        "limit",
                    )
                return partial(_command, _Folders(context, self._home.folder), operation)
        return _file_work(operation, context, self._home.folder)


def _file_work(
    operation: ListFiles | ReadFile | WriteFile, context: ToolContext, protected: Path
) -> Work:
    with _refusing("path"):
        folders, path = _Folders(context, protected), operation.path
        folders.resolve(path)
    if isinstance(operation, WriteFile) and len(operation.data) > MAX_FILE_BYTES:
        raise ComputerRefused(f"A file may have {MAX_FILE_BYTES // 2**20} MiB. Split it.", "limit")

    def perform() -> Outcome:
        if isinstance(operation, ListFiles):
            return Outcome("succeeded", folders.listing(path))
        if isinstance(operation, ReadFile):
            return Outcome("succeeded", data=folders.read(path))
        folders.write(path, operation.data)
        return Outcome("succeeded", f"Wrote {len(operation.data):,} bytes to {path}.")

    async def work() -> Outcome:
        with anyio.CancelScope(shield=True):  # It is brief, and a stop must not hide its result.
            outcome = await to_thread.run_sync(perform)
        return outcome

    return work


async def _command(folders: posix.Folders | windows.Folders, command: Command) -> Outcome:
    return Outcome("succeeded", await folders.run(command.command, command.timeout_s))


async def _concluded(work: Work) -> Outcome:
    try:
        return await work()
    except ToolError as error:
        text = str(error).encode(errors="replace").decode()
        return Outcome("unknown" if isinstance(error, CutOff) else "failed", text)


def _digest(request: wire.Operate, operation: Operation) -> str:
    if isinstance(operation, Act):  # Typed text may be a password, which a digest would give away.
        inputs = tuple(attrs.evolve(each, text="") for each in operation.inputs)
        operation = Act(operation.display, inputs)
    elif isinstance(operation, Browse):
        operation = Browse(operation.tool, operation.arguments | {"text": ""})
    return hashlib.sha256(wire.pack((request.bot, request.folders, operation))).hexdigest()


@contextmanager
def _refusing(cause: Cause) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        raise ComputerRefused(str(error), cause) from None
