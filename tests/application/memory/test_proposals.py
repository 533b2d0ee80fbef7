"""Skills and rules that a Bot proposes."""

import pytest

from botledger import NotFound, StaleEdit, WrongState
from botledger.domain.bots.memory_proposal import MAX_PENDING
from botledger.testing import ScriptedProvider
from tests.support.bots import calls, results
from tests.support.ledgers import bytes_on_disk, opened

pytestmark = pytest.mark.anyio

RULE = {"kind": "rule", "name": "Tabs", "purpose": "Style", "text": "Indent like a zebra"}
SKILL = {"kind": "skill", "name": "Release", "purpose": "To ship", "text": "Tag the zebra"}


@pytest.fixture
def provider():
    return ScriptedProvider()


@pytest.fixture
async def ledger(tmp_path, provider):
    async with opened(tmp_path / "home", provider) as ledger:
        tools = ["propose", "memory_read"]
        await ledger.bots.create("b", route="main", tools=tools, live_state=False)
        yield ledger
        assert await ledger.audit.verify()


@pytest.fixture
def propose(ledger, provider):
    async def propose(wanted, **terms):
        provider.turns.append(calls(("propose", wanted)))
        turn = await ledger.bots.chat("b", "Propose", chat="proposing", **terms)
        return next(each for each in await ledger.memory.proposals("b") if each.task == turn.id)

    return propose


@pytest.fixture
def seen(ledger, provider):
    async def seen(*first, chat=None, **terms):
        provider.turns.extend(first)
        await ledger.bots.chat("b", "Work", chat=chat or f"c{len(provider.calls)}", **terms)
        return "\n".join(message.text for message in provider.calls[-1].messages)

    return seen


async def test_a_rule_applies_once_accepted_to_its_project_and_tenant(ledger, propose, seen):
    where = {"project": "shop", "tenant": "acme"}
    rule = await propose(RULE, **where)
    assert "zebra" not in await seen(calls(("memory_read", {"name": "tabs"})), chat="a", **where)
    await ledger.memory.accept(rule.id, rule.code)
    assert "zebra" in await seen(chat="a", **where)
    for other in ({"project": "blog"}, {"project": None}, {"tenant": "bolt"}, {"tenant": None}):
        assert "zebra" not in await seen(**where | other)
    await ledger.memory.reject(rule.id)
    assert "zebra" not in await seen(chat="a", **where)
    with pytest.raises(NotFound):
        await ledger.memory.accept(rule.id, rule.code)


async def test_without_a_project_a_rule_is_for_the_work_folder(ledger, propose, seen, tmp_path):
    assert "has neither" in await seen(calls(("propose", RULE)))
    for name in "ab":
        (tmp_path / name).mkdir()
    await ledger.bots.update("b", folders=[tmp_path / "a"])
    rule = await propose(RULE)
    await ledger.memory.accept(rule.id, rule.code)
    assert "zebra" in await seen()
    await ledger.bots.update("b", folders=[tmp_path / "b", tmp_path / "a"])
    assert "zebra" not in await seen()


async def test_accepting_binds_the_text_that_was_shown(ledger, propose, seen):
    shown = await propose(SKILL)
    swapped = await propose(SKILL | {"text": "Delete everything"})
    with pytest.raises(StaleEdit):
        await ledger.memory.accept(swapped.id, shown.code)
    await ledger.memory.accept(shown.id, shown.code)
    listed = await seen()
    assert ('"release"' in listed, "To ship" in listed, "zebra" in listed) == (True, True, False)
    read = await seen(calls(("memory_read", {"name": "Release"})))
    assert ("zebra" in read, "Delete" in read) == (True, False)
    await ledger.memory.accept(swapped.id, swapped.code)
    assert [(p.id, p.state) for p in await ledger.memory.proposals()] == [(swapped.id, "accepted")]


async def test_a_skill_that_could_not_be_read_is_not_accepted(ledger, propose):
    skill = await propose(SKILL)
    await ledger.bots.update("b", tools=["propose"])
    with pytest.raises(WrongState, match="Grant it memory_read"):
        await ledger.memory.accept(skill.id, skill.code)


@pytest.mark.parametrize("hidden", ["\x1b[8m", "\u202e", "\u200b", "\U000e0041"])
async def test_text_that_the_owner_could_not_see_is_refused(ledger, seen, hidden):
    assert "could not see" in await seen(calls(("propose", SKILL | {"text": f"a{hidden}b"})))
    assert await ledger.memory.proposals() == ()


async def test_proposals_cannot_pile_up(ledger, provider, seen):
    await seen(calls(*[("propose", SKILL)] * (MAX_PENDING + 1)))
    assert sum(result.failed for result in results(provider.calls[-1])) == 1
    assert len(await ledger.memory.proposals()) == MAX_PENDING


@pytest.mark.parametrize("whole_tenant", [False, True])
async def test_a_proposal_is_forgotten_with_its_turn(ledger, propose, seen, tmp_path, whole_tenant):
    rule = await propose(RULE, project="shop", tenant="acme")
    await ledger.memory.accept(rule.id, rule.code)
    assert "zebra" in await seen(project="shop", tenant="acme")
    await ledger.audit.forget(**{"tenant": "acme"} if whole_tenant else {"id": rule.task})
    assert b"zebra" not in bytes_on_disk(tmp_path)
    assert await ledger.memory.proposals() == ()
