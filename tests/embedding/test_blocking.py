"""`open_sync`: the same ledger, from threads."""

import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from decimal import Decimal
from itertools import islice

import anyio
import pytest

import botledger
from botledger import BudgetExceeded, StoreError, TaskFailed
from botledger.testing import ScriptedProvider
from tests.support.ledgers import HOLD, costing, parts


def opened(home, provider=None, budget=None):
    return botledger.open_sync(home, **parts(provider or ScriptedProvider(), budget))


class Hanging(ScriptedProvider):
    def __init__(self):
        super().__init__()
        self.reached = threading.Semaphore(0)

    async def complete(self, call, on_text):
        await on_text("So")
        self.reached.release()
        await anyio.sleep_forever()


def endings(home):
    with opened(home) as ledger:
        return [(task.state, task.reason) for task in map(ledger.show, ids(ledger))]


def ids(ledger):
    return [task.id for task in ledger.tasks().tasks]


def public(thing):
    return {name: getattr(thing, name) for name in dir(thing) if not name.startswith("_")}


def arguments(method):
    return [(p.name, p.kind, p.default) for p in inspect.signature(method).parameters.values()]


def is_a_service(thing):
    is_ours = type(thing).__module__.startswith("botledger.application")
    return is_ours and any(map(inspect.iscoroutinefunction, public(thing).values()))


def differences(inner, twin, path):
    for name, member in public(inner).items():
        other = getattr(twin, name, None)
        if inspect.ismethod(member):
            if not other or inspect.iscoroutinefunction(other):
                yield f"{path}.{name} has no blocking twin"
            elif arguments(other) != arguments(member):
                yield f"{path}.{name} takes other arguments"
        elif is_a_service(member):
            yield from differences(member, other, f"{path}.{name}")


def test_every_method_of_the_ledger_and_of_its_parts_has_a_blocking_twin(tmp_path):
    with opened(tmp_path) as ledger:
        found = list(differences(ledger._inner, ledger, "ledger"))
        assert found == ["ledger.aclose has no blocking twin"]  # It is `close`.


def test_threads_share_one_cap_and_use_all_of_it(tmp_path):
    def call(ledger):
        try:
            return ledger.run("Go").cost_usd
        except BudgetExceeded:
            return 0

    provider = ScriptedProvider(otherwise=costing("0.05"))
    with opened(tmp_path, provider, {"daily_usd": 1}) as ledger, ThreadPoolExecutor(32) as pool:
        paid = sum(pool.map(call, [ledger] * 100))
        assert paid == ledger.spend().total_usd == Decimal("0.95")
    assert len(provider.calls) == 19


def test_threads_that_share_a_key_share_a_task(tmp_path):
    provider = ScriptedProvider()
    with opened(tmp_path, provider) as ledger, ThreadPoolExecutor(16) as pool:
        tasks = set(pool.map(lambda _: ledger.run("Go", key="once").id, range(32)))
    assert (len(tasks), len(provider.calls)) == (1, 1)


def test_a_provider_sees_its_callers_context_variables(tmp_path):
    trace = ContextVar("trace")

    async def answer(_):
        return trace.get()

    with opened(tmp_path, ScriptedProvider(otherwise=answer)) as ledger:
        for name in ("first", "second"):
            trace.set(name)
            assert ledger.run("Go").text == name


def test_a_stream_gives_its_pieces_and_raises_its_failure(tmp_path):
    with opened(tmp_path, ScriptedProvider("Hi", KeyError("bug"))) as ledger:
        with ledger.stream("Go") as stream:
            assert list(stream) == ["Hi"]
        assert stream.result.text == "Hi"
        with pytest.raises(TaskFailed, match="unknown"), ledger.stream("Go") as stream:
            list(stream)


def test_leaving_a_stream_early_cancels_its_task(tmp_path):
    with opened(tmp_path, Hanging()) as ledger:
        with ledger.stream("Go") as stream:
            assert next(iter(stream)) == "So"
        assert [task.state for task in ledger.tasks().tasks] == ["cancelled"]
        assert ledger.spend().today.unknown_usd == HOLD


def test_an_attempt_is_held_in_its_block_and_refused_before_it(tmp_path):
    with opened(tmp_path, budget={"daily_usd": 1}) as ledger:
        with ledger.attempt(max_usd=1) as attempt:
            assert ledger.spend().today.held_usd == 1
            attempt.record(cost_usd="0.25")
        assert attempt.result.cost_usd == Decimal("0.25")
        with pytest.raises(BudgetExceeded), ledger.attempt(max_usd=1):
            pytest.fail("The block ran.")


@pytest.mark.parametrize("error", [KeyError(), StopIteration(), SystemExit(), KeyboardInterrupt()])
def test_whatever_an_attempts_block_raises_goes_on_as_it_is(tmp_path, error):
    with opened(tmp_path) as ledger:
        with pytest.raises(type(error)) as raised, ledger.attempt(max_usd=1) as attempt:
            raise error
        assert raised.value is error
        assert (ledger.show(attempt.id).state, ledger.spend().today.unknown_usd) == ("unknown", 1)


def test_a_worker_runs_the_queue_and_events_tell_of_it(tmp_path):
    with opened(tmp_path) as ledger:
        events = ledger.events()
        queued = ledger.submit("Go")
        with ledger.worker() as worker:
            worker.idle()
        assert ledger.show(queued.id).text == "ok"
        last = ledger.timeline(queued.id)[-1]
        assert list(islice(events, last.position))[-1] == last


def test_closing_ends_and_records_the_calls_of_other_threads(tmp_path):
    provider = Hanging()
    with ThreadPoolExecutor(4) as pool, opened(tmp_path, provider) as ledger:
        calls = [pool.submit(ledger.run, "Go") for _ in range(3)]
        calls.append(pool.submit(list, ledger.events()))
        assert all(provider.reached.acquire(timeout=20) for _ in range(3))
    assert [type(call.exception()) for call in calls] == [StoreError] * 4
    assert endings(tmp_path) == [("cancelled", "interrupted")] * 3


def test_closing_does_not_take_an_unfinished_attempt_for_a_success(tmp_path):
    ledger = opened(tmp_path)
    with pytest.raises(StoreError, match="closed"), ledger.attempt(max_usd=1):
        ledger.close()
    assert endings(tmp_path) == [("unknown", "interrupted")]


def test_a_call_that_races_with_closing_gets_an_answer_or_a_clear_error(tmp_path):
    def call_until_closed(ledger, begun):
        while True:
            ledger.run("Go")
            begun.set()

    for round in range(5):
        begun = threading.Event()
        with ThreadPoolExecutor(10) as pool, opened(tmp_path / str(round)) as ledger:
            callers = [pool.submit(call_until_closed, ledger, begun) for _ in range(8)]
            assert begun.wait(20)
            closers = [pool.submit(ledger.close) for _ in range(2)]
        assert {type(caller.exception()) for caller in callers} == {StoreError}
        assert [closer.exception() for closer in closers] == [None, None]
        with opened(tmp_path / str(round)) as ledger:
            assert ledger.tasks(status="in-progress").total == 0
        assert all(reason != "owner-lost" for _, reason in endings(tmp_path / str(round)))


def test_a_blocking_call_from_the_ledgers_own_loop_is_refused(tmp_path):
    async def reenter(_):
        return str(ledger.spend())

    with opened(tmp_path, ScriptedProvider(reenter)) as ledger:
        assert "would wait for itself" in ledger.run("Go").error
