"""An answer as it comes, for `async for`."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio

from botledger.application.background import plain_task_group
from botledger.application.results import Result
from botledger.application.running.run import OnProgress, Progress
from botledger.domain.errors import WrongState


class Stream:
    """Pieces of the answer. At their end it raises what `Result.text` would, or the refusal."""

    def __init__(self, *, live: bool) -> None:
        # Unbounded, so that a slow reader never keeps a hold open. The output limit bounds it.
        self._send, self._receive = anyio.create_memory_object_stream[str](math.inf)
        self._live = live
        self._streamed = False
        self._outcome: Result | Exception | None = None

    @property
    def result(self) -> Result:
        if isinstance(self._outcome, Exception):
            raise self._outcome
        if self._outcome is None:
            raise WrongState("The stream has no result until it has been read to its end.")
        return self._outcome

    def __aiter__(self) -> "Stream":
        return self

    async def __anext__(self) -> str:
        try:
            return await self._receive.receive()
        except anyio.EndOfStream:
            pass
        self.result.check()
        raise StopAsyncIteration

    async def _fill(self, run: Callable[[OnProgress], Awaitable[Result]]) -> None:
        with self._send:
            try:
                self._outcome = await run(self._on_progress)
            except Exception as error:
                self._outcome = error
            else:
                if self._outcome.answer and not self._streamed:
                    self._send.send_nowait(self._outcome.answer)

    def _on_progress(self, progress: Progress) -> None:
        if self._live and progress.kind == "text" and progress.text:
            self._streamed = True
            self._send.send_nowait(progress.text)


@asynccontextmanager
async def streaming(
    run: Callable[[OnProgress], Awaitable[Result]], *, live: bool
) -> AsyncIterator[Stream]:
    """`live` is for an answer that no later call can replace. Leaving early cancels the task."""
    stream = Stream(live=live)
    with stream._receive:
        async with plain_task_group() as group:
            group.start_soon(stream._fill, run)
            yield stream
            group.cancel_scope.cancel()
