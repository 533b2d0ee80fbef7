"""Showing a group's round as it runs, and putting its cards to the person at the terminal."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial

import anyio

from botledger.adapters.cli import records, signals, talking
from botledger.adapters.cli.layout import facts, moment
from botledger.adapters.cli.shell import DID_NOT_SUCCEED, SUCCEEDED, OutputLost, Shell
from botledger.application.background import plain_task_group
from botledger.application.groups.reading import GroupStatus, Post, Round
from botledger.application.ledger import Ledger
from botledger.domain.money import dollars

_LOOK_AGAIN_S = 0.25

_Start = Callable[[], Awaitable[Round]]


async def follow(shell: Shell, ledger: Ledger, name: str, start: _Start, *, ask: bool) -> int:
    """Print the posts as they come. A signal stops the round, and leaves the group paused."""
    last = await ledger.groups.posts(name, limit=1)
    feed = _Feed(shell, ledger, name, last[0].number if last else 0)
    while True:
        done = await feed.during(start)
        cards = await ledger.bots.cards(done.task.id) if done.task else ()
        if not (done.task and ask and cards and await talking.put_card(shell, ledger, cards[0])):
            break
        start = partial(go_on, ledger, name, done.task.id)
    if shell.json:
        first = records.as_json(done.task) if done.task else {"id": None, "receipts": []}
        told = {"group": done.group, "answers": done.answers, "cards": cards}
        shell.show(
            told | {"cost_usd": done.cost_usd} | {k: first[k] for k in ("id", "receipts")}, list
        )
    else:
        pairs = [*standing(done.group), ("Cost", dollars(done.cost_usd))]
        shell.note(*facts(pairs), *talking.left_open(shell, cards))
    return SUCCEEDED if done.group.state in ("idle", "talking") else DID_NOT_SUCCEED


async def go_on(ledger: Ledger, name: str, first_turn: str) -> Round:
    """Unlike `groups.resume`, it ends no pause."""
    await talking.go_on(ledger, first_turn)
    return await ledger.groups.round(name)


class _Feed:
    def __init__(self, shell: Shell, ledger: Ledger, name: str, seen: int) -> None:
        self._shell = shell
        self._ledger = ledger
        self._name = name
        self._seen = seen

    async def during(self, start: _Start) -> Round:
        done = None
        async with plain_task_group() as tasks:
            with signals.stopping(tasks.cancel_scope.cancel):
                tasks.start_soon(self._keep_up)
                done = await start()
                tasks.cancel_scope.cancel()
        await self._catch_up()
        return done or await self._ledger.groups.round(self._name)

    async def _keep_up(self) -> None:
        while not self._shell.json:
            await anyio.sleep(_LOOK_AGAIN_S)
            await self._catch_up()

    async def _catch_up(self) -> None:
        while not self._shell.json and (
            posts := await self._ledger.groups.posts(self._name, after=self._seen)
        ):
            self._seen = posts[-1].number
            with suppress(OutputLost):  # A reader that leaves must not cut a paid call off.
                self._shell.show(None, lambda: [t for p in posts if p.by for t in post_lines(p)])


def standing(found: GroupStatus) -> list[tuple[str, object]]:
    return [
        ("Group", found.name),
        ("State", found.state),
        ("Why", found.why),
        ("Next", ", ".join(found.queue)),
        ("Round", found.round),
        ("Goal", found.goal),
    ]


def post_lines(post: Post) -> Iterator[str]:
    yield f"{f'@{post.by}' if post.by else 'A person'}, {moment(post.at)}, #{post.number}"
    yield from (f"  {line}" for line in post.text.splitlines())
    yield ""
