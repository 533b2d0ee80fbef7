"""A host's own call on the Attempt path."""

from decimal import Decimal

import pytest

from botledger import BudgetExceeded, KeyConflict, Unbilled, Usage, WrongState
from botledger.testing import ScriptedProvider
from tests.support.ledgers import opened

pytestmark = pytest.mark.anyio


@pytest.fixture
async def ledger(tmp_path):
    async with opened(tmp_path, ScriptedProvider(), {"daily_usd": 1}) as ledger:
        yield ledger


async def test_the_hold_is_committed_before_the_block_and_settled_after_it(ledger):
    async with ledger.attempt(max_usd="0.50") as attempt:
        assert (await ledger.spend()).held_usd == Decimal("0.50")
        attempt.record(cost_usd="0.02")
    spend = await ledger.spend()
    assert (attempt.result.state, spend.total_usd, spend.held_usd) == (
        "succeeded",
        Decimal("0.02"),
        0,
    )


async def test_a_cost_that_would_not_count_is_refused(ledger):
    async with ledger.attempt(max_usd="0.50") as attempt:
        attempt.record(cost_usd="0.02")
        with pytest.raises(WrongState, match="already recorded"):
            attempt.record(cost_usd="0.01")
    assert attempt.result.cost_usd == Decimal("0.02")
    async with ledger.attempt(max_usd="0.50") as attempt:
        pass
    with pytest.raises(WrongState, match="reconcile"):
        attempt.record(cost_usd="0.01")


async def test_usage_is_priced_by_the_route(ledger):
    async with ledger.attempt(max_usd=1, route="main") as attempt:
        attempt.record(usage=Usage(10, 300))
    assert attempt.result.cost_usd == Decimal("0.03")


async def test_the_block_does_not_run_without_room_or_with_a_used_key(ledger):
    async with ledger.attempt(max_usd="0.60", key="k"):
        pass  # Nothing is recorded, so the hold stays.
    with pytest.raises(BudgetExceeded):
        await ledger.attempt(max_usd="0.60").__aenter__()
    with pytest.raises(KeyConflict):
        await ledger.attempt(max_usd="0.01", key="k").__aenter__()


@pytest.mark.parametrize(
    ("error", "state", "cost"), [(TimeoutError(), "unknown", None), (Unbilled("429"), "failed", 0)]
)
async def test_an_error_is_unknown_unless_it_is_provably_unbilled(ledger, error, state, cost):
    with pytest.raises(type(error)):
        async with ledger.attempt(max_usd="0.50") as attempt:
            raise error
    assert (attempt.result.state, attempt.result.cost_usd) == (state, cost)
