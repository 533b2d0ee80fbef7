"""Files and commands on Windows, which has neither folder descriptors nor process groups.

A path is judged by where it ends, and then opened by name. So a program on this computer that
swaps a junction in between is not stopped.
"""

import ctypes
import os
import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PureWindowsPath

import anyio

from botledger.adapters.agent.home import replace
from botledger.adapters.tools.bounds import MAX_FILE_BYTES, MAX_OUTPUT_CHARS
from botledger.adapters.tools.fence import MAX_PATH_CHARS, explained
from botledger.adapters.tools.shell import HeadAndTail
from botledger.application.ports.tool import ToolContext, ToolError

MAX_LISTED = 500
_NO_WINDOW, _SUSPENDED, _ALL_ACCESS, _EXTENDED_LIMITS = 0x0800_0000, 0x4, 0x1F_FFFF, 9
# JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with no flag but JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE.
_KILL_ON_CLOSE = struct.pack("2qI2PIP2I6Q4P", 0, 0, 0x2000, *[0] * 16)
_ODD_NAME = re.compile(
    r'(?i)[\x00-\x1f<>:"|?*]|[^.][. ]+$'
    r"|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)"
)
_VARIABLES = (
    *("PATH", "PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "TEMP", "TMP"),
    *("USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA", "PROGRAMFILES"),
)


class Folders:
    def __init__(self, context: ToolContext, protected: Path) -> None:
        self._spelled = [Path(folder) for folder in context.folders]
        self._granted = [folder.resolve() for folder in self._spelled]
        self._protected = protected

    def resolve(self, path: str) -> Path:
        given = PureWindowsPath(path)
        names = given.parts[given.is_absolute() :]
        if len(path) > MAX_PATH_CHARS or any(map(_ODD_NAME.search, names)):
            raise ToolError(f"{path!r:.200} is not a valid path.")
        # Judged as text first, since merely resolving \\server\share signs in to that server.
        plain = Path(os.path.normpath(self._granted[0] / path))
        if any(map(plain.is_relative_to, (*self._granted, *self._spelled))):
            real = plain.resolve()
            if real.is_relative_to(self._protected):
                raise ToolError(f"{path} is botledger's own data, which no tool may touch.")
            if any(map(real.is_relative_to, self._granted)):
                return real
        folders = ", ".join(map(str, self._granted))
        raise ToolError(f"{path} is outside your folders. Use a path inside {folders}.")

    def listing(self, path: str) -> str:
        with explained(path), os.scandir(self.resolve(path)) as entries:
            names = sorted(e.name + "/" * e.is_dir() for e in islice(entries, MAX_LISTED + 1))
        more = [f"[Cut after {MAX_LISTED} results.]"] * (len(names) > MAX_LISTED)
        return "\n".join(names[:MAX_LISTED] + more) or "The folder is empty."

    def read(self, path: str) -> bytes:
        with explained(path), self.resolve(path).open("rb") as file:
            if os.fstat(file.fileno()).st_nlink > 1:
                raise ToolError(f"{path} is hard-linked, perhaps to a file outside your folders.")
            if len(data := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
                raise ToolError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB.")
        return data

    def write(self, path: str, data: bytes) -> None:
        if (real := self.resolve(path)) in self._granted:
            raise ToolError(f"{path} names a folder. Give the file's name too.")
        with explained(path):
            real.parent.mkdir(parents=True, exist_ok=True)
            replace(real, data)

    async def run(self, command: str, timeout_s: int) -> str:
        output = HeadAndTail(MAX_OUTPUT_CHARS // 2)
        with explained("The command"):
            process = await anyio.open_process(
                command,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                cwd=self._granted[0],
                env={name: os.environ[name] for name in _VARIABLES if name in os.environ},
                creationflags=_NO_WINDOW | _SUSPENDED,
            )
        ending = f"Timed out after {timeout_s} s."

        async def collect() -> None:
            assert process.stdout
            async for chunk in process.stdout:
                await output.add(chunk)

        async with process, anyio.create_task_group() as tasks:
            tasks.start_soon(collect)
            with _in_job(process.pid), anyio.move_on_after(timeout_s):
                while (
                    process.returncode is None
                ):  # `wait` would also wait for whoever has the pipe.
                    await anyio.sleep(0.02)
                ending = f"Exit status {process.returncode}."
        report = f"{output.text()}\n[{ending}]".removeprefix("\n")
        if ending != "Exit status 0.":
            raise ToolError(report)
        return report


@contextmanager
def _in_job(pid: int) -> Iterator[None]:
    """Let a suspended process run, in a job that ends all it starts when the block, or we, end."""
    if sys.platform != "win32":
        raise NotImplementedError
    kernel = ctypes.WinDLL("kernel32")
    job, process = kernel.CreateJobObjectW(None, None), kernel.OpenProcess(_ALL_ACCESS, False, pid)
    try:
        if not (
            kernel.SetInformationJobObject(
                job, _EXTENDED_LIMITS, _KILL_ON_CLOSE, len(_KILL_ON_CLOSE)
            )
            and kernel.AssignProcessToJobObject(job, process)
            and ctypes.WinDLL("ntdll").NtResumeProcess(process) == 0
        ):
            error = ctypes.WinError()
            kernel.TerminateProcess(process, 1)
            raise error
        yield
    finally:
        kernel.CloseHandle(process)
        kernel.CloseHandle(job)
