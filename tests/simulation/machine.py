"""Everything that can be done to a ledger, in any order, and the promises checked after each."""

import asyncio
import logging
import sys
from decimal import Decimal
from functools import partial

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from botledger import BotledgerError, BudgetExceeded, Refused, Result, Step
from tests.simulation import auditor
from tests.simulation.witnesses import FATES, SECRET, Limits, Line, Vendor
from tests.simulation.world import COMMIT_FAULTS, World
from tests.support.ledgers import DIME, HOLD

STEPS = [Step("a", "DO-a"), Step("b", "DO-b"), Step("c", "DO-c", ("a", "b"))]
SHAPES = {
    "single": {},
    "small": {"max_output_tokens": 200},
    "schema": {"schema": {"type": "object"}},
    "team": {"mode": "team", "steps": STEPS},
    "cascade": {"mode": "cascade", "schema": {"type": "object"}},
}
ROUTES = {name: {"provider": "vendor", "model": name, **DIME} for name in ("first", "second")}

picks = st.integers(0, 7)
amounts = st.sampled_from(["0.45", "0.25", "1", "0.1", "0"]).map(Decimal)
fates = st.lists(
    st.tuples(st.sampled_from(FATES), st.sampled_from([10, 3, 0]), st.booleans()), max_size=3
)
commit_faults = st.lists(st.sampled_from([*COMMIT_FAULTS, None, None, None]), max_size=3)
trouble = {"who": picks, "fates": fates, "faults": commit_faults}
work = {
    "shape": st.sampled_from(list(SHAPES)),
    "tenant": st.sampled_from([None, "acme", "zen"]),
    "key": st.sampled_from([None, None, "k1", "k2"]),
    "terms": st.sampled_from([{}, {}, {"deadline": 30}, {"max_usd": Decimal("0.25")}]),
}
asking = trouble | work | {"copies": st.integers(1, 3), "how": st.sampled_from(["run", "submit"])}


class Simulation(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World()
        self.limits = Limits(self.world.clock, {})
        self.vendor = Vendor(self.limits)
        self.auditor = auditor.Auditor(self.world, self.vendor)
        self.world.listeners += [self.vendor.on_commit, self._on_commit]
        self.calls, self.change = [], None
        self.crew = [self._start() for _ in range(2)]
        self.operator = self._start()
        self.errors = _Errors()
        logging.getLogger("botledger").addHandler(self.errors)

    @initialize(
        daily=st.sampled_from(["0.45", "1"]).map(Decimal),
        working=st.booleans(),
        first=st.lists(st.fixed_dictionaries(asking), min_size=2, max_size=4),
    )
    def begin(self, daily, working, first=()):
        """Every history begins with some work, so that the other rules have something to hit."""
        self.set_limit(0, [], [], "global", "daily", daily)
        self.set_limit(0, [], [], "global", "monthly", daily * 2)
        self.set_limit(0, [], [], "tenant:*", "daily", Decimal("0.35"))
        if working:
            self.start_or_stop_worker(1, [], [], 0)
        for asked in first:
            self.ask(**asked)
            self.the_promises_hold()

    # What callers do

    @rule(**asking)
    def ask(self, who, fates, faults, shape, tenant, key, terms, copies, how):
        process = self._troubled(who, fates, faults)
        for _ in range(copies):
            job = f"{tenant or ''}:{key or next(self.world.numbers)}-{shape}"
            terms = {} if key else terms  # A key compares the input, and keeps its first terms.
            self.vendor.task_limits[job] = terms.get("max_usd")
            options = {"tenant": tenant, "labels": {"job": job}, **SHAPES[shape], **terms}
            method = getattr(process.ledger, how)
            self._call(process, method(f"JOB<{job}> {SECRET}", key=key, **options), job)
        self.world.settle()

    @precondition(lambda self: self.auditor.tasks)
    @rule(**trouble, which=picks)
    def cancel(self, who, fates, faults, which):
        task, process = (
            self._task(which, lambda t: not t.ended_at),
            self._troubled(who, fates, faults),
        )
        call = self._call(process, process.ledger.cancel(task.id), job := task.labels["job"])
        self.world.settle()
        acknowledged = call.done() and not call.cancelled() and not call.exception()
        if acknowledged and not self.vendor.retries[job]:
            self.vendor.stopped.add(job)

    @precondition(lambda self: self.auditor.tasks)
    @rule(**trouble, which=picks, background=st.booleans())
    def retry(self, who, fates, faults, which, background):
        task = self._task(which, lambda t: t.ended_at and t.state != "succeeded")
        process, job = self._troubled(who, fates, faults), task.labels["job"]
        self.vendor.retries[job] += 1
        self.vendor.stopped.discard(job)
        self._call(process, process.ledger.retry(task.id, background=background), job)
        self.world.settle()

    @precondition(lambda self: self.auditor.tasks)
    @rule(**trouble, which=picks, outcome=st.sampled_from(["failed", "succeeded", "cancelled"]))
    def reconcile(self, who, fates, faults, which, outcome):
        """The person is honest, and gives a cost only where it is that of one call."""
        process = self._troubled(who, fates, faults, at_once=True)
        task = self._task(which, lambda t: t.cost_usd is None)
        unknown, cost = [r for r in task.receipts if r.cost_usd is None], None
        if len(unknown) == 1 and unknown[0].state:
            request = self.auditor.request_of(unknown[0])
            cost = request.billed if request else 0
            if request:
                request.told = True
        self.auditor.reconciled.add(task.id)
        noting = process.ledger.reconcile(task.id, outcome, note=f"See {SECRET}", cost_usd=cost)
        self._call(process, noting, task.labels["job"])
        self.world.settle()

    @rule(
        **trouble,
        scope=st.sampled_from(["global", "tenant:acme", "tenant:*"]),
        period=st.sampled_from(["daily", "monthly"]),
        amount=amounts | st.none(),
    )
    def set_limit(self, who, fates, faults, scope, period, amount):
        change = partial(self.limits.limits.__setitem__, (scope, period), amount)
        given = {f"{period}_usd": "none" if amount is None else amount}
        self._change(self._troubled(who, fates, faults, at_once=True), change, scope, **given)

    @rule(**trouble, zone=st.sampled_from(["Pacific/Kiritimati", "Etc/GMT+12", "Europe/London"]))
    def set_timezone(self, who, fates, faults, zone):
        process = self._troubled(who, fates, faults, at_once=True)
        used = any(record.name.startswith("reservation.") for record in self.world.log)
        self._change(process, partial(self.limits.move, zone, used=used), timezone=zone)

    @rule(**trouble, grace=st.sampled_from([0, 30]))
    def start_or_stop_worker(self, who, fates, faults, grace):
        process = self._troubled(who, fates, faults)

        async def working(stop):
            async with process.ledger.worker(concurrency=2, grace=grace):
                await stop.wait()

        if process.worker:
            process.worker.set()
            process.worker = None
        else:
            process.worker = asyncio.Event()
            self._call(process, working(process.worker))
        self.world.settle()

    @precondition(lambda self: self.calls)
    @rule(which=picks)
    def walk_away(self, which):
        """As Ctrl-C does, or `asyncio.timeout`."""
        self.calls[which % len(self.calls)][0].cancel()
        self.world.settle()

    @rule(shape=work["shape"])
    def preview(self, shape):
        before = len(self.world.log), len(self.vendor.requests)
        self.world.do(self.operator.ledger.preview("JOB<:unsent>", **SHAPES[shape]))
        assert (len(self.world.log), len(self.vendor.requests)) == before, "Promise 12"

    @rule(tenant=work["tenant"])
    def try_the_room(self, tenant):
        """A newcomer, with nobody ahead of it, goes or waits or is refused as the figures say."""
        newcomer = self._start()
        scopes = ["global", *([f"tenant:{tenant}"] if tenant else [])]
        spends = [self.world.do(newcomer.ledger.spend(scope)) for scope in scopes]
        caps = [w for s in spends for w in (s.today, s.month) if w.limit_usd is not None]
        job = f"{tenant or ''}:{next(self.world.numbers)}"
        running = newcomer.ledger.run(f"JOB<{job}>", tenant=tenant, labels={"job": job})
        call = self._call(newcomer, running, job)
        self.world.settle()
        refusal = call.exception() if call.done() else None
        sent = any(request.job == job for request in self.vendor.requests)
        if isinstance(refusal, Refused) and not isinstance(refusal, BudgetExceeded):
            assert "paused" in str(refusal)
        elif any(w.spent_usd + w.unknown_usd + HOLD > w.limit_usd for w in caps):
            assert isinstance(refusal, BudgetExceeded), "Promise 2: it waits for what is spent."
        elif any(w.spent_usd + w.held_usd + HOLD > w.limit_usd for w in caps):
            assert not call.done(), "Promise 2: it did not wait for the calls in flight."
        else:
            assert sent, "Promise 2: there was room."
        if call.done():
            newcomer.die()

    # What happens to them

    @precondition(lambda self: any(request.in_flight for request in self.vendor.requests))
    @rule(**trouble)
    def a_reply_comes(self, who, fates, faults):
        waiting = [request for request in self.vendor.requests if request.in_flight]
        request = waiting[who % len(waiting)]
        self.vendor.fates.extend(fates)
        if request.process in self.crew:
            request.process.faults.extend(faults)
        request.gate.set_result(None)
        self.world.settle()

    @rule(seconds=st.sampled_from([2, 2, 61, 700, 6 * 3600, 86_400]))
    def time_passes(self, seconds):
        self.world.advance(seconds)

    @rule(who=picks, what=st.sampled_from(["stall", "heal", "lose_lock", "die"]))
    def a_process_is_hit(self, who, what):
        """A stalled writer lets jobs pile up, to be cancelled or committed together later."""
        process = self.crew[who % len(self.crew)]
        if what == "stall":
            process.stalled = not process.dead
        else:
            getattr(process, what)()
        self.world.settle()

    # The promises

    @invariant()
    def the_promises_hold(self):
        for call, job in [each for each in self.calls if each[0].done()]:
            self.calls.remove((call, job))
            if not call.cancelled():
                self._judge(call.exception() or call.result(), job)
        assert not self.vendor.broken, self.vendor.broken[0]
        assert not self.errors.seen, self.errors.seen[0]
        self.auditor.check(self.operator.ledger)

    def _judge(self, outcome, job):
        if isinstance(outcome, Result):
            assert outcome.labels["job"] == job, "Promise 5: a key gave another input's task."
            self.auditor.acknowledged.append(outcome)
        elif isinstance(outcome, BaseException):
            if not isinstance(outcome, BotledgerError):
                raise outcome
            assert SECRET not in str(outcome), "Promise 11: the key is in an error."

    def teardown(self):
        try:
            if sys.exception() is None:
                self._calm_down()
                self.auditor.check_at_rest(self.operator.ledger)
        finally:
            logging.getLogger("botledger").removeHandler(self.errors)
            self.world.end()

    def _calm_down(self):
        """Once the faults stop and there is room, all work must come to an end."""
        self.vendor.fates.clear()
        for process in self.world.processes:
            process.heal()
        for scope, period in list(self.limits.limits):
            self.set_limit(0, [], [], scope, period, None)
        if self._troubled(0, [], []).worker:  # Its caller may have walked away, so begin anew.
            self.start_or_stop_worker(0, [], [], 0)
        self.start_or_stop_worker(0, [], [], 0)
        for _ in range(12):
            self.the_promises_hold()
            if self.auditor.all_ended and not any(job for _, job in self.calls):
                break
            self.world.advance(3600)
        for who, process in enumerate(self.crew):
            if process.worker and not process.dead:
                self.start_or_stop_worker(who, [], [], 0)
        for _ in range(3):
            self.world.advance(3600)
        self.the_promises_hold()
        assert not self.calls, f"A caller waits for ever: {self.calls}"

    # Plumbing

    def _start(self, faults=()):
        def parts(process):
            providers = {"vendor": Line(self.vendor, process)}
            return {"settings": {"routes": ROUTES}, "providers": providers}

        return self.world.start(parts, faults)

    def _troubled(self, who, fates, faults, *, at_once=False):
        """A live process, with these faults ahead of it. `at_once`: with nothing queued."""
        who %= len(self.crew)
        if at_once:
            self.crew[who].heal()
            self.world.settle()
        if self.crew[who].dead:
            self.crew[who] = self._start(faults)
        if self.crew[who].dead:
            self.crew[who] = self._start()
        if at_once:
            self.auditor.check(self.operator.ledger)
        self.crew[who].faults.extend(faults)
        self.vendor.fates.extend(fates)
        return self.crew[who]

    def _call(self, process, coroutine, job=None):
        self.calls.append((call := process.spawn(coroutine), job))
        return call

    def _task(self, which, is_apt):
        tasks = list(self.auditor.tasks.values())
        tasks = [task for task in tasks if is_apt(task)] or tasks
        return tasks[which % len(tasks)]

    def _change(self, process, change, *args, **kwargs):
        """The model takes the change from what was asked, at the moment that it is committed."""
        self.change = change
        self._call(process, process.ledger.set_limits(*args, **kwargs))
        self.world.settle()
        self.change = None

    def _on_commit(self, _, records):
        if any(record.name.startswith("budget.") for record in records):
            self.change()


class _Errors(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.seen = []

    def emit(self, record):
        if not (record.exc_info and isinstance(record.exc_info[1], BotledgerError)):
            self.seen.append(self.format(record))
