"""What the ledger is judged against: a vendor with its own bill, and a model of the limits.

Neither uses the ledger's arithmetic, calendar or views. The vendor reads the raw log only to learn
which hold a request was sent under.
"""

import asyncio
import json
import re
from collections import Counter, deque
from dataclasses import dataclass
from datetime import time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from botledger import ModelFacts, OutcomeUnknown, Provider, Reply, Unbilled, Usage

SECRET = "sk-simulated-0123456789"
TOKEN_USD = Decimal("0.0001")
BILLED = ("answer", "length", "no-usage", "cut")
FATES = (*BILLED, "busy", "rejected")


class Limits:
    """Days and months are numbered here, and found by walking the clock."""

    def __init__(self, clock, limits):
        self.limits = dict(limits)
        self._clock = clock
        self._zone = ZoneInfo("UTC")
        self._number = {"daily": 0, "monthly": 0}
        self._ends = {period: self._next(period, clock.now()) for period in self._number}

    def limit(self, scope, period):
        default = self.limits.get(("tenant:*", period)) if scope != "global" else None
        return self.limits.get((scope, period), default)

    def window(self, period):
        if self._clock.now() >= self._ends[period]:
            self._number[period] += 1
            self._ends[period] = self._next(period, self._clock.now())
        return self._number[period]

    def move(self, zone, *, used):
        """An open window lasts at least as long as it would have."""
        for period in self._number:
            self.window(period)
        self._zone = ZoneInfo(zone)
        for period, ends in self._ends.items():
            stretched = self._next("daily", ends - timedelta(seconds=1))
            self._ends[period] = stretched if used else self._next(period, self._clock.now())

    def _next(self, period, after):
        instant = after.replace(minute=0, second=0, microsecond=0)
        while True:
            instant += timedelta(hours=1)
            local = instant.astimezone(self._zone)
            if local.time() == time() and (period == "daily" or local.day == 1):
                return instant


@dataclass
class Request:
    attempt: str
    job: str
    step: str
    route: str
    scopes: tuple
    windows: dict
    worst: Decimal
    billed: Decimal
    fate: str
    process: object
    gate: asyncio.Future | None = None
    told: bool = False
    """The ledger has been told the bill, by the reply or by a person."""

    @property
    def at_stake(self):
        return self.billed if self.told else self.worst

    @property
    def in_flight(self):
        return self.gate is not None and not self.gate.done()


class Vendor:
    """It notes broken promises, since the ledger would take an exception for its fault."""

    def __init__(self, limits):
        self.limits = limits
        self.requests, self.broken = [], []
        self.fates = deque()
        self.retries, self.task_limits = Counter(), {}
        self.stopped = set()
        self._unused_holds = {}

    def on_commit(self, process, records):
        for record in records:
            attempt = record.stream.partition("/")[0]
            if record.name.startswith("reservation.held"):
                held = json.loads(record.payload)
                step = attempt.partition("@")[0].partition(".")[2]
                self._unused_holds[attempt] = process, held["labels"]["job"], step, held["route"]

    def at_stake(self, scope, period):
        window = self.limits.window(period)
        here = (r for r in self.requests if scope in r.scopes and r.windows[period] == window)
        return sum(request.at_stake for request in here)

    def receive(self, process, call):
        prompt = "".join(message.text for message in call.messages)
        job, tenant = re.search(r"JOB<((\w*):[\w-]+)>", prompt).groups()
        step = "".join(re.findall(r"DO-(\w)", prompt)[-1:])
        wanted = process, job, step, call.model
        attempt = next((id for id, h in reversed(self._unused_holds.items()) if h == wanted), None)
        self._unused_holds.pop(attempt, None)
        fate, tenths, slow = self.fates.popleft() if self.fates else ("answer", 5, False)
        worst = call.max_output_tokens * TOKEN_USD
        request = Request(
            attempt, job, step, call.model,
            ("global", f"tenant:{tenant}") if tenant else ("global",),
            {period: self.limits.window(period) for period in ("daily", "monthly")},
            worst, worst * tenths / 10 if fate in BILLED else Decimal(0), fate, process,
            asyncio.get_running_loop().create_future() if slow else None,
        )  # fmt: skip
        self.requests.append(request)
        self.broken += self._faults_of(request, prompt)
        return request

    def _faults_of(self, request, prompt):
        if request.attempt is None:
            yield "Promise 4: a request came without a committed hold of its own."
        of_job = [r for r in self.requests if r.job == request.job]
        served = [r for r in of_job[:-1] if r.step == request.step and r.fate in BILLED]
        if request.job.endswith("cascade"):  # Its plan asks for each route in turn.
            served = [r for r in served if r.route == request.route]
        if len(served) > self.retries[request.job]:
            yield f"Promise 4: {request.job} was sent again, unasked."
        for scope in request.scopes:
            for period in request.windows:
                limit = self.limits.limit(scope, period)
                if limit is not None and (stake := self.at_stake(scope, period)) > limit:
                    yield f"Promise 1: {stake} is at stake in {scope}, over its {period} {limit}."
        most = self.task_limits.get(request.job)
        if most is not None and sum(r.at_stake for r in of_job) > most:
            yield f"Promise 1: {request.job} may pass its own limit."
        if request.job in self.stopped:
            yield f"Promise 6: {request.job} was sent after a stop was acknowledged."
        if SECRET in prompt:
            yield "Promise 11: the key reached the model."


class Line(Provider):
    """One process's way to the vendor."""

    def __init__(self, vendor, process):
        self._vendor, self._process = vendor, process

    def describe(self):
        return ModelFacts(secrets=(SECRET,))

    async def complete(self, call, on_text):
        if self._process.dead:
            raise OutcomeUnknown("The process is dead.")
        request = self._vendor.receive(self._process, call)
        if request.gate:
            await request.gate
        if request.fate == "cut":
            raise OutcomeUnknown(f"The stream for {SECRET} broke.")
        if request.fate == "no-usage":
            return Reply("Done.")
        request.told = True
        if request.fate not in BILLED:
            raise Unbilled(f"No, {SECRET}.", retryable=request.fate == "busy")
        usage = Usage(10, int(request.billed / TOKEN_USD))
        return Reply("Done.", usage, "length" if request.fate == "length" else "stop")
