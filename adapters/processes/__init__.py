"""Running a program so that nothing it starts outlives it, or us. POSIX only.

Beside each program runs a watchdog: a shell that waits on a pipe from this process. If we die,
even by SIGKILL, the pipe closes and the watchdog ends the tree. It starts Python only then, so a
run costs one small extra process.
"""

import errno
import os
import subprocess
import sys
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

import anyio

from botledger.adapters.processes import tree
from botledger.application.forks import ForkHooks
from botledger.application.ids import new_id

OnOutput = Callable[[bytes], Awaitable[None]]

CHUNK_BYTES = 2**16
ALLOWED = frozenset(
    {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TMPDIR"}
    | {"LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME"}
)
_WATCHDOG = 'read leader; read never; exec "$@" "$leader"'
_MAX_PIPE_BYTES = 2**20


def environment(*also: str) -> dict[str, str]:
    """The variables that programs need and that hold no secret, and those named."""
    return {name: os.environ[name] for name in (*ALLOWED, *also) if name in os.environ}


class Process:
    """One run of a program. It gets `env` and a mark, no terminal, and `stdin` and then EOF."""

    def __init__(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: str | os.PathLike[str] | None = None,
        stdin: bytes | AsyncIterable[bytes] = b"",
        grace_s: float = 2.0,
    ) -> None:
        self._argv, self._env, self._cwd, self._stdin = argv, env, cwd, stdin
        self._grace_s = grace_s
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._waiting: anyio.CancelScope | None = None
        self._stop_asked = False
        self.timed_out = False
        self.gone = False
        """The whole tree was seen to have ended. Read it after `run`, however that ended."""

    async def run(
        self, on_stdout: OnOutput, on_stderr: OnOutput | None = None, timeout: float | None = None
    ) -> int | None:
        """Stream the output, and return the exit status: -N for signal N, None if unkillable.

        Without `on_stderr`, both streams go to `on_stdout` in the order written. However the run
        ends (exit, timeout, `stop`, cancellation, a callback's error), the tree is ended first.
        OSError from a program that cannot be started leaves `pid` None.
        """
        await anyio.lowlevel.checkpoint()
        try:
            child, members = self._start(merged=on_stderr is None)
            try:
                await self._attend(child, members, on_stdout, on_stderr, timeout)
            except BaseExceptionGroup as group:
                raise group.exceptions[0] from None
            return child.poll()
        finally:
            self._release()

    def stop(self) -> None:
        """Ask `run` to end the tree. Its last output still arrives, and `gone` confirms it."""
        self._stop_asked = True
        if self._waiting:
            self._waiting.cancel()

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    def _start(self, merged: bool) -> tuple[subprocess.Popen[bytes], tree.Tree]:
        if os.name != "posix":
            raise OSError(errno.ENOSYS, "Running programs needs Linux, macOS or WSL")
        mark = f"BOTLEDGER_TREE_{new_id()}"
        ender = [sys.executable, "-I", "-S", tree.__file__, mark, str(self._grace_s)]
        _FORKS.add(self)
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "botledger-watchdog", *ender],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment("LD_LIBRARY_PATH"),
            cwd="/",
            start_new_session=True,
        )
        self._child = subprocess.Popen(
            self._argv,
            bufsize=0,
            stdin=subprocess.PIPE if self._stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merged else subprocess.PIPE,
            env={**self._env, mark: "1"},
            cwd=self._cwd,
            start_new_session=True,
        )
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % self._child.pid)
        return self._child, tree.Tree(mark, self._child.pid, self._watchdog.pid)

    async def _attend(
        self,
        child: subprocess.Popen[bytes],
        members: tree.Tree,
        on_stdout: OnOutput,
        on_stderr: OnOutput | None,
        timeout: float | None,
    ) -> None:
        streams = [(child.stdout, on_stdout), (child.stderr, on_stderr)]
        pumps = [_Pump(pipe, hear) for pipe, hear in streams if pipe and hear is not None]
        async with anyio.create_task_group() as tasks:
            for pump in pumps:
                tasks.start_soon(pump.run)
            feeding = anyio.CancelScope()
            if child.stdin:
                tasks.start_soon(_feed, child.stdin, self._stdin, feeding)
            try:
                with anyio.move_on_after(timeout) as self._waiting:
                    if not self._stop_asked:
                        await _exit_of(child)
                self.timed_out = self._waiting.cancelled_caught and not self._stop_asked
            finally:
                with anyio.CancelScope(shield=True):
                    self.gone = await anyio.to_thread.run_sync(
                        members.end, self._grace_s, child.poll, limiter=anyio.CapacityLimiter(1)
                    )  # With a limiter of its own, a stop never queues behind other work.
            feeding.cancel()
            for pump in pumps:
                pump.finish()

    def _release(self) -> None:
        if self._watchdog and (self.gone or not self._child):
            self._watchdog.kill()
            self._watchdog.wait()
        self._close_pipes()  # A watchdog that is still there takes over.
        for process in filter(None, (self._watchdog, self._child)):
            if process.poll() is None:
                threading.Thread(target=process.wait, name="botledger-reap", daemon=True).start()

    def _close_pipes(self) -> None:
        for process in filter(None, (self._watchdog, self._child)):
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                pipe.close()


# A forked child's copy of the pipe would keep the watchdog waiting after our death.
_FORKS: ForkHooks[Process] = ForkHooks(child=Process._close_pipes)


class _Pump:
    def __init__(self, pipe: IO[bytes], on_output: OnOutput) -> None:
        self._fd = pipe.fileno()
        self._on_output = on_output
        self._waiting = anyio.CancelScope()
        self._finishing = False
        os.set_blocking(self._fd, False)

    async def run(self) -> None:
        while not self._finishing:
            with anyio.CancelScope() as self._waiting:
                await anyio.wait_readable(self._fd)
            if await self._deliver(CHUNK_BYTES) == b"":
                return
        await self._deliver(_MAX_PIPE_BYTES)

    async def _deliver(self, limit: int) -> bytes | None:
        try:
            chunk = os.read(self._fd, limit)
        except BlockingIOError:
            return None
        if chunk:
            await self._on_output(chunk)
        return chunk

    def finish(self) -> None:
        """Deliver what the pipe holds, without waiting for an end that a runaway may withhold."""
        self._finishing = True
        self._waiting.cancel()


async def _feed(
    pipe: IO[bytes], data: bytes | AsyncIterable[bytes], scope: anyio.CancelScope
) -> None:
    os.set_blocking(pipe.fileno(), False)
    with scope, pipe, suppress(BrokenPipeError):
        if isinstance(data, bytes):
            await _write(pipe, data)
        else:
            async for piece in data:
                await _write(pipe, piece)


async def _write(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        await anyio.wait_writable(pipe.fileno())
        rest = rest[pipe.write(rest[:CHUNK_BYTES]) or 0 :]


async def _exit_of(child: subprocess.Popen[bytes]) -> None:
    with suppress(AttributeError, OSError):  # Only Linux has pidfd_open.
        handle = os.pidfd_open(child.pid)
        try:
            await anyio.wait_readable(handle)
        finally:
            os.close(handle)
    while child.poll() is None:
        await anyio.sleep(0.005)
