"""Showing a Bot's turn as it runs, and putting its cards to the person at the terminal."""

import json
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence

import anyio

from botledger.adapters.browser import KEEP_PAGES
from botledger.adapters.cli import consent, records, signals, typed
from botledger.adapters.cli.following import Answer, Interrupted
from botledger.adapters.cli.shell import DID_NOT_SUCCEED, SUCCEEDED, Shell
from botledger.application.bots.cards import OpenCard
from botledger.application.connectors.credentials import asked_on
from botledger.application.ledger import Ledger
from botledger.application.results import Result
from botledger.application.running.run import OnProgress, Progress
from botledger.domain.errors import BadInput, NotFound
from botledger.domain.money import dollars

_CALL_CHARS = 100
_ON_A_PAGE = ("browser_click", "browser_type")
_HANDOVER_S = 2.0


class Talk:
    """One turn. Only what that turn's own Bot says goes to standard output."""

    def __init__(self, shell: Shell, ledger: Ledger, id: str | None = None) -> None:
        self._shell = shell
        self._ledger = ledger
        self._id = id
        self._answer = Answer(shell)
        # In a pipe, remarks made between tool calls would run into the answer.
        self._is_live = sys.stdout.isatty() and not shell.json
        self._is_midline = False

    async def see_through(self, start: Callable[[OnProgress], Awaitable[Result]]) -> Result:
        result = await self._run(start)
        while result.ended_at is None and (cards := await self._ledger.bots.cards(result.id)):
            self._end_line()
            if not await put_card(self._shell, self._ledger, cards[0]):
                break
            result = await self._run(self.resume)
        return result

    async def report(self, result: Result, *, briefly: bool = False) -> int:
        shell, cards = self._shell, await self._ledger.bots.cards(result.id)
        if shell.json:
            shell.show(records.as_json(result) | {"cards": cards}, list)
        else:
            self._answer.finish(None if self._is_midline else result.answer)
            if briefly and result.state == "succeeded":
                shell.note(f"({dollars(result.cost_usd)})")
            else:
                shell.note("", *records.lines(shell, result), *left_open(shell, cards))
        if self._answer.lost:
            raise self._answer.lost
        return SUCCEEDED if result.state == "succeeded" else DID_NOT_SUCCEED

    async def resume(self, on_progress: OnProgress) -> Result:
        assert self._id
        return await go_on(self._ledger, self._id, on_progress)

    async def _run(self, start: Callable[[OnProgress], Awaitable[Result]]) -> Result:
        scope = anyio.CancelScope()
        with signals.stopping(scope.cancel), scope:
            result = await start(self._on_progress)
            self._id = result.id
            return result
        if self._id is None:
            raise Interrupted("Interrupted before anything was sent.")
        return await self._ledger.show(self._id)

    def _on_progress(self, progress: Progress) -> None:
        self._id = self._id or progress.task
        is_own = progress.task == self._id
        if progress.kind == "text" and is_own and self._is_live:
            self._answer.write(progress.text)
            self._is_midline = True
        elif progress.kind == "activity" and not self._shell.json:
            self._answer.aside(progress.text)
        elif progress.call and not self._shell.json:
            self._end_line()
            call = " ".join(f"{progress.call.name} {progress.call.arguments}".split())
            self._shell.note(f"{'' if is_own else '  '}  · {call[:_CALL_CHARS]}")

    def _end_line(self) -> None:
        if self._is_midline:
            self._answer.finish(None)
            self._answer, self._is_midline = Answer(self._shell), False


async def go_on(ledger: Ledger, id: str, on_progress: OnProgress | None = None) -> Result:
    """A turn may be left to the process that has its page. If that takes it up, follow it."""
    result = await ledger.bots.resume(id, on_progress=on_progress)
    for turn in (result, *result.delegated):
        if turn.state in ("queued", "running"):
            await ledger.wait(turn.id, timeout=_HANDOVER_S)
            return await ledger.bots.resume(id, on_progress=on_progress)
    return result


async def put_card(shell: Shell, ledger: Ledger, card: OpenCard) -> bool:
    """Whether the person answered it. Ctrl-C leaves it open."""
    bots, who = ledger.bots, typed.actor(None)
    if card.kind == "credential":
        return await _put_credential(shell, ledger, card, who)
    prompt = "Your answer: " if card.kind == "question" else "Allow it? [y/N, or say why not] "
    try:
        said = consent.read_line(shell, describe(card), prompt)
    except KeyboardInterrupt:
        said = None
    if said is None:
        return False
    if card.kind == "question" and said:
        await bots.answer(card.id, said, actor=who)
    elif said.lower() in ("y", "yes"):
        await bots.approve(card.id, actor=who)
    else:
        await bots.deny(card.id, None if said.lower() in ("", "n", "no") else said, actor=who)
    return True


async def _put_credential(shell: Shell, ledger: Ledger, card: OpenCard, who: str | None) -> bool:
    prompt = "Type it unseen, or nothing to decline: "
    while True:
        try:
            value = consent.read_secret(shell, describe(card), prompt)
        except KeyboardInterrupt:
            value = None
        if value is None:
            return False
        if not value:
            return bool(await ledger.bots.deny(card.id, actor=who))
        try:
            return bool(await ledger.credentials.enter(card.id, value, actor=who))
        except NotFound:  # It was closed elsewhere meanwhile.
            return True
        except BadInput as error:  # Asked again, or the next try would be typed into the chat.
            shell.note(str(error))


def describe(card: OpenCard) -> Iterator[str]:
    """Every argument in full, since the person is about to vouch for them."""
    if card.kind == "credential":
        connector, name = asked_on(card)
        yield f"{card.bot} needs the credential {name} for {connector}. It will not see it."
        return
    arguments = json.loads(card.arguments.strip() or "{}")
    yield (
        f"{card.bot} asks:" if card.kind == "question" else f"{card.bot} wants to call {card.tool}:"
    )
    for name, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        first, *rest = text.split("\n")
        yield f"  {first}" if card.kind == "question" else f"  {json.dumps(name)[1:-1]}: {first}"
        yield from (f"  | {line}" for line in rest)


def card_lines(shell: Shell, card: OpenCard) -> Iterator[str]:
    yield from describe(card)
    yes = ("answer", card.id, "TEXT") if card.kind == "question" else ("approve", card.id)
    secret = ("credential", "set", *asked_on(card)) if card.kind == "credential" else ()
    yield records.command(shell, *(secret or yes))
    yield records.command(shell, "deny", card.id)


def left_open(shell: Shell, cards: Sequence[OpenCard]) -> Iterator[str]:
    """For a command that ends with these cards unanswered."""
    for card in cards:
        yield from ("", *card_lines(shell, card))
    if any(card.tool in _ON_A_PAGE for card in cards):
        yield from ("", KEEP_PAGES)
