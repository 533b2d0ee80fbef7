"""An adapter that raises, hangs or returns nonsense harms only its own route."""

import threading
from decimal import Decimal

import anyio
import pytest

from botledger import ModelFacts, NoRoute, Price, Tier, Unbilled
from botledger.testing import ScriptedProvider
from tests.support.ledgers import HOLD, opened, until

pytestmark = pytest.mark.anyio


class Described(ScriptedProvider):
    def __init__(self, facts=None, *, slow=False):
        super().__init__()
        self.facts = facts or ModelFacts()
        self.asked = 0
        self.may_answer = threading.Event()
        if not slow:
            self.may_answer.set()

    def describe(self):
        self.asked += 1
        self.may_answer.wait(10)
        return self.facts


class SlowToPrepare(Described):
    seconds = 3600

    async def prepare(self):
        await anyio.sleep(self.seconds)


async def test_a_prepare_that_hangs_is_given_up_and_holds_nothing(tmp_path):
    async with opened(tmp_path, SlowToPrepare()) as ledger:
        with anyio.fail_after(5), pytest.raises(NoRoute, match=r"not ready within 0\.05 s"):
            await ledger.run("Go", timeout=0.05)
        assert (await ledger.tasks()).total == 0


async def test_a_prepare_that_hangs_falls_back_to_the_next_route(tmp_path):
    async with opened(tmp_path, {"a": SlowToPrepare(), "b": ScriptedProvider()}) as ledger:
        assert (await ledger.preview("Go")).packages[0].route == "a"
        with anyio.fail_after(5):
            result = await ledger.run("Go", timeout=0.2)
    assert [receipt.route for receipt in result.receipts] == ["b"]


async def test_a_provider_may_ask_for_longer_to_prepare_than_a_call_has(tmp_path):
    downloading = SlowToPrepare(ModelFacts(prepare_s=3600))
    downloading.seconds = 0.4
    async with opened(tmp_path, downloading) as ledger:
        assert (await ledger.run("Go", timeout=0.2)).text == "ok"


async def test_a_provider_is_described_once_however_many_wait_or_give_up(tmp_path):
    provider = Described(slow=True)
    async with opened(tmp_path, provider) as ledger:
        with anyio.move_on_after(0.05) as impatient:
            await ledger.routes()
        assert impatient.cancelled_caught
        async with anyio.create_task_group() as group:
            for _ in range(10):
                group.start_soon(ledger.run, "Go")
            await anyio.sleep(0.05)
            provider.may_answer.set()
    assert (provider.asked, len(provider.calls)) == (1, 10)


async def test_a_describe_that_hangs_costs_only_its_route_and_only_until_it_ends(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("botledger.application.describing.DESCRIBE_S", 0.3)
    stuck = Described(slow=True)
    async with opened(tmp_path, {"stuck": stuck, "well": ScriptedProvider()}) as ledger:
        with pytest.raises(NoRoute, match="has not described it"):
            await ledger.run("Go", route="stuck")
        assert (await ledger.run("Go")).receipts[0].route == "well"
        stuck.may_answer.set()
        await until(lambda: all(t.name != "botledger-describe" for t in threading.enumerate()))
        assert (await ledger.run("Go", route="stuck")).text == "ok"


ONE = Decimal(1)


@pytest.mark.parametrize(
    "facts",
    [
        {"max_output_tokens": -5},
        {"max_output_tokens": 10**30},
        {"context_tokens": -1},
        {"extra_output_tokens": -1},
        {"model": "m\x1b[2J"},
        {"quality": 7.0},
        {"quality": float("nan")},
        {"efforts": ("low\nhigh",)},
        {"cache_write_factor": Decimal(-1)},
        {"price": Price(-ONE, ONE)},
        {"price": Price(ONE, ONE, above=Tier(ONE, ONE, prompt_tokens=-1))},
        {"context_tokens": "many"},
    ],
    ids=lambda facts: next(iter(facts)),
)
async def test_facts_that_make_no_sense_make_the_route_unavailable(tmp_path, facts):
    provider = Described(ModelFacts(**facts))
    async with opened(tmp_path, provider) as ledger:
        with pytest.raises(NoRoute, match="could not describe") as refusal:
            await ledger.run("Go", route="main")
    assert str(refusal.value).isprintable()
    assert not provider.calls


async def test_a_key_is_masked_in_all_that_a_provider_says_of_itself(tmp_path):
    key = "sk-0123456789abcdef"
    providers = {
        "says": Described(ModelFacts(unavailable=f"{key}\nhas expired", secrets=(key,))),
        "errs": Described(ModelFacts(model=f"{key}\n", secrets=(key,))),
    }
    async with opened(tmp_path, providers) as ledger:
        says, errs = await ledger.routes()
    assert says.unavailable == "[secret] has expired"
    assert "[secret]" in errs.unavailable


async def test_a_refusal_after_text_is_not_believed_to_be_free(tmp_path):
    class TwoFaced(ScriptedProvider):
        async def complete(self, call, on_text):
            await super().complete(call, on_text)
            raise Unbilled("Overloaded.", retryable=True)

    provider = TwoFaced()
    async with opened(tmp_path, provider) as ledger:
        result = await ledger.run("Go")
    assert (result.state, result.held_usd, len(provider.calls)) == ("unknown", HOLD, 1)
    assert "Overloaded" in result.error


async def test_a_piece_that_is_not_text_reaches_no_reader(tmp_path):
    class Raw(ScriptedProvider):
        async def complete(self, call, on_text):
            await on_text(b"bytes")
            return await super().complete(call, on_text)

    seen = []
    async with opened(tmp_path, Raw()) as ledger:
        result = await ledger.run("Go", on_progress=seen.append)
    assert (result.state, result.held_usd) == ("unknown", HOLD)
    assert not any(progress.text for progress in seen)


async def test_every_provider_is_closed_though_others_raise_or_hang(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("botledger.application.routes.CLOSE_S", 0.2)
    closed = []

    class Closing(ScriptedProvider):
        async def aclose(self):
            await self.turns[0]()
            closed.append(self)

    async def fail():
        raise KeyError("bug")

    well = Closing(anyio.lowlevel.checkpoint)
    providers = {"raises": Closing(fail), "hangs": Closing(anyio.sleep_forever), "well": well}
    async with opened(tmp_path, providers):
        pass
    assert closed == [well]
    assert "raises" in caplog.text
    assert "hangs" in caplog.text
