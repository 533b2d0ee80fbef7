"""Files and commands on Linux and macOS: the Bots' own tools, behind their own fence."""

from pathlib import Path

from botledger.adapters.tools import finding, reading, shell, writing
from botledger.adapters.tools.fence import Fence
from botledger.application.ports.tool import ToolContext


class Folders:
    def __init__(self, context: ToolContext, protected: Path) -> None:
        self._context, self._fence = context, Fence(context, [str(protected)])

    def resolve(self, path: str) -> Path:
        return self._fence.resolve(path)

    def listing(self, path: str) -> str:
        return finding.list_files(self._fence, path)

    def read(self, path: str) -> bytes:
        return reading.whole(self._fence, path)

    def write(self, path: str, data: bytes) -> None:
        writing.write_bytes(self._fence, path, data)

    async def run(self, command: str, timeout_s: int) -> str:
        return await shell.shell(self._context, command, timeout_s)
