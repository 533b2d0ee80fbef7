"""Documents as text. Parsers of such formats can hang or swell, so they run in a child process."""

import json
import signal
import sys
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from importlib.util import find_spec
from pathlib import Path

import anyio
from attrs import frozen

from botledger.adapters.extras import install_command
from botledger.application.ports.documents import Converter, OnConverted
from botledger.domain.files.documents import Unreadable, kind_of

_NEEDS = ("markitdown", "mammoth", "openpyxl", "pdfplumber", "pptx")
_CHILD = Path(__file__).with_name("child.py")
_WALL_PER_CPU = 4

_Waiting = deque[tuple[int, str, bytes]]


@frozen
class ChildConverter(Converter):
    cpu_s: float = 60.0
    """For each file. Unlike the clock's, this time says the same of a file on a busy machine."""
    memory_bytes: int = 2**30

    async def convert(self, files: Sequence[tuple[str, bytes]], each: OnConverted) -> None:
        waiting: _Waiting = deque()
        lacking = _lacking()
        for index, (name, data) in enumerate(files):
            if isinstance(kind := kind_of(name), Unreadable):
                await each(index, kind)
            elif lacking:
                await each(index, lacking)
            else:
                waiting.append((index, kind, data))
        while waiting:  # A file that ends the child costs the others only a new start.
            fault = await self._run(waiting, each)
            if waiting:
                await each(waiting.popleft()[0], fault)

    async def _run(self, waiting: _Waiting, each: OnConverted) -> Unreadable:
        """Take files off `waiting` as they are answered. Returns why the next one was not."""
        from botledger.adapters.processes import Process, environment

        heard, files = bytearray(), list(waiting)
        patience = 30 + _WALL_PER_CPU * self.cpu_s

        async def feed() -> AsyncGenerator[bytes, None]:
            for _, kind, data in files:
                yield f"{kind} {len(data)}\n".encode()
                yield data

        async def hear(chunk: bytes) -> None:
            heard.extend(chunk)
            while end := heard.find(b"\n", max(0, len(heard) - len(chunk))) + 1:
                answer = json.loads(heard[:end])
                del heard[:end]
                result = answer if isinstance(answer, str) else Unreadable(*answer)
                await each(waiting.popleft()[0], result)
                silence.deadline = anyio.current_time() + patience

        async def drop(_: bytes) -> None:
            return None

        argv = [sys.executable, "-P", str(_CHILD), str(self.cpu_s), str(self.memory_bytes)]
        env = environment("LD_LIBRARY_PATH", "PYTHONPATH") | {"OPENBLAS_NUM_THREADS": "1"}
        status = None
        try:
            with anyio.move_on_after(patience) as silence:
                async with aclosing(feed()) as stdin:
                    status = await Process(argv, env=env, stdin=stdin, cwd="/").run(hear, drop)
        except OSError as error:
            return Unreadable(f"cannot be converted here: {error.strerror}.", lasting=False)
        if status == -signal.SIGPROF:
            return Unreadable(f"takes over {self.cpu_s:g} s to convert. Split it.")
        how = "stalled" if status is None else f"ended with status {status}"
        return Unreadable(f"was not converted: the converter {how}. Try again.", lasting=False)


def _lacking() -> Unreadable | None:
    if all(map(find_spec, _NEEDS)):
        return None
    return Unreadable(f"needs the documents extra. Run: {install_command('documents')}", False)
