"""What every provider must do. The cap and the log are only as true as its providers."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from importlib.util import find_spec
from threading import Thread
from time import monotonic, sleep
from typing import Literal, TypeVar

import anyio

from botledger.application.ports.provider import Provider, Unbilled
from botledger.domain.call import Call, Reply
from botledger.domain.request import Message

T = TypeVar("T")

Scene = Literal["answers", "omits-usage", "is-busy", "breaks", "hangs"]
"""What the service behind a provider does with every request.

answers      gives more than two tokens unless the output limit cuts them, and its usage
omits-usage  gives a whole answer, with neither usage nor cost
is-busy      turns the request away before any work, as with HTTP 429
breaks       takes the request, and drops the connection before the answer's end
hangs        takes the request, and does not finish it while the client stays
"""


class ProviderContract:
    """Subclass it in a pytest file, and stand something in for the service."""

    model = "test-model"
    backends: tuple[str, ...] = ("asyncio", "trio") if find_spec("trio") else ("asyncio",)
    patience_s = 60.0

    def connect(self, scene: Scene) -> Provider:
        """The provider under test, with a service that plays the scene. Called once a test."""
        raise NotImplementedError

    def received(self) -> int:
        """How many requests the service has had in this test."""
        raise NotImplementedError

    def unfinished(self) -> int:
        """How many of them it is still serving."""
        raise NotImplementedError

    def test_its_facts_make_sense_and_getting_ready_sends_nothing(self) -> None:
        provider = self.connect("is-busy")
        provider.describe().checked()
        for backend in self.backends:
            self._use(provider, provider.prepare, backend).result(self.patience_s)
        assert self.received() == 0, "Only complete may send a request: the rest hold no money."

    def test_it_streams_its_answer_and_says_what_it_used(self) -> None:
        provider, pieces = self.connect("answers"), list[str]()
        reply = self._ask(provider, pieces=pieces)
        assert reply.text, "The reply has no text."
        assert "".join(pieces) == reply.text, "The pieces given to on_text must make up the text."
        counted = reply.usage and reply.usage.prompt and reply.usage.output
        assert counted or reply.reported_usd is not None, "The service's usage was dropped."

    def test_it_sends_the_output_limit_and_reports_the_cut(self) -> None:
        provider = self.connect("answers")
        reply = self._ask(provider, limit=2)
        most = 2 + provider.describe().extra_output_tokens
        assert not reply.usage or reply.usage.output <= most, "The hold relies on the output limit."
        assert reply.finish == "length", "An answer that was cut must finish with 'length'."

    def test_it_serves_several_event_loops_at_once_and_after_one_has_closed_it(self) -> None:
        provider = self.connect("answers")
        assert self._ask(provider).text
        asking = [
            self._use(provider, lambda: self._complete(provider), backend)
            for backend in self.backends * 2
        ]
        assert all(each.result(self.patience_s).text for each in asking)

    def test_missing_usage_is_unknown_not_zero(self) -> None:
        reply = self._ask(self.connect("omits-usage"))
        assert (reply.usage, reply.reported_usd) == (None, None), "Unknown is None, never zero."

    def test_a_refusal_is_unbilled_and_is_not_retried(self) -> None:
        failure = self._failure(self.connect("is-busy"))
        assert isinstance(failure, Unbilled), f"Raise Unbilled, not {failure!r}."
        assert failure.retryable, "A busy service is worth trying again: set retryable."
        assert self.received() == 1, "Never retry: each request needs a hold of its own."

    def test_a_broken_reply_is_not_called_free_and_is_not_retried(self) -> None:
        failure = self._failure(self.connect("breaks"))
        assert failure, "Half an answer must raise."
        assert not isinstance(failure, Unbilled), "The service may have billed this request."
        assert self.received() == 1, "Never retry: each request needs a hold of its own."

    def test_cancelling_ends_the_request(self) -> None:
        provider = self.connect("hangs")

        async def cancel_in_flight() -> bool:
            went_on = False

            async def complete() -> None:
                nonlocal went_on
                await self._complete(provider)
                went_on = True

            before = self.received()
            async with anyio.create_task_group() as group:
                group.start_soon(complete)
                while self.received() == before:
                    await anyio.sleep(0.01)
                group.cancel_scope.cancel()
            # Before aclose and the end of the loop, which would hide a connection left open.
            await anyio.to_thread.run_sync(self._until, lambda: not self.unfinished())
            return not went_on and not self.unfinished()

        for backend in self.backends:
            cancelling = self._use(provider, cancel_in_flight, backend)
            self._until(cancelling.done)
            is_clean = cancelling.done() and not cancelling.exception() and cancelling.result()
            assert is_clean, "Let a cancellation through, and close the request as it passes."

    async def _complete(
        self, provider: Provider, limit: int = 16, pieces: list[str] | None = None
    ) -> Reply:
        async def on_text(text: str) -> None:
            if pieces is not None:
                pieces.append(text)

        asked = (Message("user", "Count from one to twenty."),)
        await provider.prepare()
        reply = await provider.complete(
            Call(model=self.model, messages=asked, max_output_tokens=limit), on_text
        )
        assert isinstance(reply, Reply), "complete must return a Reply."
        return reply

    def _ask(self, provider: Provider, limit: int = 16, pieces: list[str] | None = None) -> Reply:
        asking = self._use(provider, lambda: self._complete(provider, limit, pieces))
        return asking.result(self.patience_s)

    def _failure(self, provider: Provider) -> BaseException | None:
        return self._use(provider, lambda: self._complete(provider)).exception(self.patience_s)

    def _use(
        self, provider: Provider, work: Callable[[], Awaitable[T]], backend: str | None = None
    ) -> Future[T]:
        """On a loop and a thread of its own, so that a provider that hangs fails only its test."""
        outcome: Future[T] = Future()

        async def work_and_close() -> T:
            try:
                return await work()
            finally:
                await provider.aclose()

        def run() -> None:
            try:
                outcome.set_result(anyio.run(work_and_close, backend=backend or self.backends[0]))
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=run, daemon=True).start()
        return outcome

    def _until(self, condition: Callable[[], bool]) -> None:
        give_up = monotonic() + self.patience_s
        while not condition() and monotonic() < give_up:
            sleep(0.01)
