"""One run of a tool, from its start to the evidence that it leaves."""

import math
import re
from collections.abc import Callable
from datetime import datetime

import anyio
from attrs import evolve

from botledger.adapters.clis import refusals
from botledger.adapters.clis.launch import Launch
from botledger.adapters.clis.readers.base import Reader
from botledger.adapters.processes import Process
from botledger.application.ports.provider import OnText, OutcomeUnknown, Unbilled
from botledger.domain.call import Errand, Fault, Reply
from botledger.domain.money import ZERO, Usd, dollars
from botledger.domain.pricing import Usage

MAX_OUTPUT_BYTES = 64 * 2**20
MAX_EVENTS = 500_000

_STDERR_BYTES = 4096
_SHOWN_WORDS = 60
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Run:
    def __init__(
        self,
        name: str,
        launch: Launch,
        reader: Reader,
        errand: Errand,
        priced: Callable[[Reply], Reply],
    ) -> None:
        """`priced` has the last word on the money in a reply."""
        self._name, self._reader, self._errand, self._priced = name, reader, errand, priced
        self._replies, self._input = anyio.create_memory_object_stream[bytes](math.inf)
        stdin = self._input if reader.converses else launch.stdin
        self._process = Process(launch.argv, env=launch.env, cwd=reader.job.folder, stdin=stdin)
        self._lingering = anyio.CancelScope()
        self._stderr = b""
        self._bytes = 0
        self._stopped_for: Fault | None = None
        self._steps_at_ceiling: int | None = None

    async def finish(self, on_text: OnText) -> Reply:
        async def on_stdout(chunk: bytes) -> None:
            if self._fits(chunk):
                self._reader.feed(chunk)
                self._steer()
                await self._tell(on_text)

        status = None
        try:
            with self._replies, self._input, self._lingering:
                self._steer()
                status = await self._process.run(on_stdout, self._on_stderr)
        except BaseException as error:
            if isinstance(error, OSError) and self._process.pid is None:
                raise Unbilled(f"{self._name} cannot be started: {error}.") from None
            self._hand_over()
            raise
        if not self._process.gone:
            raise OutcomeUnknown(
                f"A process that {self._name} started could not be ended. End it by hand."
            )
        if status is not None and not self._stopped_for:
            self._reader.end()
            await self._tell(on_text)
        return self._judge(status)

    async def _on_stderr(self, chunk: bytes) -> None:
        if self._fits(chunk):
            self._stderr = (self._stderr + chunk)[-_STDERR_BYTES:]

    async def _tell(self, on_text: OnText) -> None:
        if text := "".join(self._reader.progress):
            self._reader.progress.clear()
            await on_text(text)

    def _fits(self, chunk: bytes) -> bool:
        self._bytes += len(chunk)
        if self._bytes <= MAX_OUTPUT_BYTES and self._reader.events <= MAX_EVENTS:
            return True
        limits = f"{MAX_OUTPUT_BYTES // 2**20} MiB or {MAX_EVENTS:,} events"
        self._reader.gaps = self._reader.worked = True
        self._stop(Fault("error", f"{self._name} printed over {limits}. Give it a smaller task."))
        return False

    def _steer(self) -> None:
        reader = self._reader
        if reader.outbox:
            self._replies.send_nowait(b"".join(reader.outbox))
            reader.outbox.clear()
        if reader.closed:
            until = anyio.current_time() + reader.linger_s
            self._lingering.deadline = min(self._lingering.deadline, until)
        elif reader.hopeless:
            self._lingering.cancel()
        elif self._at_ceiling():
            self._steps_at_ceiling = self._steps_at_ceiling or reader.steps
            # If that step may be the last, the answer is paid for and about to come.
            if not (reader.speaking or reader.finish) or reader.steps > self._steps_at_ceiling:
                self._stop(self._ceiling_fault())

    def _at_ceiling(self) -> bool:
        reader, price, ceiling = self._reader, self._errand.price, self._errand.ceiling_usd
        if ceiling is None or not reader.steps:
            return False
        spent = self._reported() or (price.cost(reader.usage) if price and reader.usage else ZERO)
        return bool(spent) and spent >= ceiling

    def _reported(self) -> Usd | None:
        """Where the route says that the model costs money, a zero is the tool's lack of a price."""
        price = self._errand.price
        is_unpriced = self._reader.zero_rated and price and not price.is_free
        return None if is_unpriced else self._reader.cost

    def _ceiling_fault(self) -> Fault:
        ceiling = self._errand.ceiling_usd
        limit = "its own spending limit" if ceiling is None else f"its {dollars(ceiling)} ceiling"
        return Fault("ceiling", f"{self._name} stopped at {limit}. Raise it, or split the task.")

    def _stop(self, why: Fault) -> None:
        self._stopped_for = self._stopped_for or why
        self._process.stop()

    def _hand_over(self) -> None:
        if not self._errand.on_stopped:
            return
        if self._process.pid is None:
            self._errand.on_stopped(self._nothing_spent())
        elif self._process.gone:
            self._errand.on_stopped(self._evidence(whole=self._reader.totalled))

    def _judge(self, status: int | None) -> Reply:
        """`status` is None if we ended a tool that had said all that it had to."""
        reader = self._reader
        if self._stopped_for:
            return evolve(self._evidence(whole=reader.totalled), fault=self._stopped_for)
        if reader.finish and not status:
            return self._evidence(whole=True)
        stderr = _COLOUR.sub("", self._stderr.decode(errors="replace")).strip()
        words = (reader.error or stderr)[:_STDERR_BYTES]
        refusal = refusals.kind(words)
        # Its stderr proves nothing about a run whose other output we could not follow.
        unstarted = refusal and not reader.worked and (reader.error or reader.silent)
        # Cut between words, since half of a key would not be recognised and masked.
        shown = words.split()[:_SHOWN_WORDS] if reader.error else words.split()[-_SHOWN_WORDS:]
        said = " ".join(shown)
        if unstarted and refusal == "login":
            raise Unbilled(
                f"{self._name} has no login or key that works. Log in with `botledger tools "
                f"terminal`, or check the route's api_key_env. It said: {said}"
            )
        if unstarted:
            evidence = self._nothing_spent()
        else:
            evidence = self._evidence(whole=reader.totalled or bool(refusal and reader.error))
        if reader.failure == "ceiling":
            return evolve(evidence, fault=self._ceiling_fault())
        if reader.failure == "quota" or refusal in ("quota", "rate"):
            wait = refusals.wait_s(words, datetime.now().astimezone(), reader.resets_at)
            message = f"{self._name} has met a usage limit: {said}"
            return evolve(evidence, fault=Fault("quota", message, wait))
        return evolve(evidence, fault=Fault("error", self._cause(status, said)))

    def _cause(self, status: int | None, said: str) -> str:
        if self._reader.error:
            return f"{self._name} failed: {said}"
        if status:
            how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
            return f"{self._name} {how}: {said or 'it gave no reason.'}"
        return (
            f"{self._name} ended with no result that botledger can read. Compare its version "
            f"with the tested ones in `botledger tools`. {said}"
        ).strip()

    def _nothing_spent(self) -> Reply:
        return self._priced(Reply("", Usage(0, 0), reported_usd=ZERO))

    def _evidence(self, whole: bool) -> Reply:
        reader = self._reader
        usage, cost = reader.usage, self._reported()
        if usage == Usage(0, 0) and not cost:  # Tools print zeros for what they did not learn.
            usage, cost = None, None
        reply = Reply(
            "".join(reader.answer),
            usage,
            reader.finish or "stop",
            model=reader.model,
            reported_usd=cost,
            raw_usage=reader.raw_usage,
            partial=(usage is not None or cost is not None) and (reader.gaps or not whole),
        )
        return self._priced(reply)
