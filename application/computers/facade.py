"""`ledger.computers`."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from secrets import token_urlsafe

import anyio
from anyio.to_thread import run_sync
from attrs import evolve, frozen

from botledger.application import intake, reconciling
from botledger.application.bots import roster
from botledger.application.bots.roster import Profile
from botledger.application.computers import access
from botledger.application.computers.live import LiveDesktop
from botledger.application.computers.operations import Operated, Operations
from botledger.application.computers.reach import NEXT_TOKEN, TOKEN, Reach
from botledger.application.computers.undertaking import DONE, Undertakings
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.ports.computer import ComputerRefused, Operation, Probe
from botledger.application.results import Result
from botledger.domain import attempt
from botledger.domain.bots import bot
from botledger.domain.bots.bot import BOT, Bot
from botledger.domain.computers import computer
from botledger.domain.computers.computer import COMPUTER, Access, Ceiling, Computer, Paired
from botledger.domain.errors import WrongState
from botledger.domain.request import Terms
from botledger.domain.ruling import Ruling


@frozen(kw_only=True)
class ComputerInfo:
    name: str
    host: str
    port: int
    fingerprint: str
    ceiling: Ceiling
    """As of the last probe."""
    revoked: bool
    token_since: datetime
    bots: dict[str, Access]
    blocked: dict[str, str]
    """By Bot, a task whose unknown outcome blocks it here."""


class Computers:
    def __init__(self, undertakings: Undertakings, reach: Reach, operations: Operations) -> None:
        self._undertakings = undertakings
        self._journal = undertakings.journal
        self._reach = reach
        self._operations = operations

    # Pairing

    async def add(
        self, file: str | os.PathLike[str], *, name: str | None = None, actor: str | None = None
    ) -> ComputerInfo:
        """Pair with the agent that wrote the file. It must answer. No Bot is granted anything."""
        who, client = intake.actor(actor), self._reach.client
        link = await run_sync(client.read_pairing, os.fspath(file))
        given = link.pairing
        id = computer.id_of(computer.name_from(given.name) if name is None else name)
        paired = Paired(
            name=id,
            agent=given.agent,
            host=given.host,
            port=given.port,
            fingerprint=given.fingerprint,
            ceiling=_ceiling(await client.probe(link)),
            actor=who,
        )

        def pair(session: Session) -> ComputerInfo:
            others = [each for _, each in session.scan(views.COMPUTERS)]
            return _info(session, session.execute(COMPUTER, id, computer.pair, paired, others))

        await self._journal.read(pair)  # A trial, so that no other computer's token is replaced.
        await self._reach.keep(f"computer:{id}", TOKEN, link.token)
        await self._reach.drop(f"computer:{id}", NEXT_TOKEN)
        return await self._journal.write(pair)

    async def all(self) -> tuple[ComputerInfo, ...]:
        """From the log. No computer is asked."""
        return await self._journal.read(
            lambda s: tuple(_info(s, each) for _, each in s.scan(views.COMPUTERS))
        )

    async def probe(self, name: str) -> Probe:
        """Ask the agent what it allows now, and record that as the ceiling."""
        found = await self._paired(name)
        seen = await self._reach.client.probe(await self._reach.link(found))
        await self._journal.write_if_needed(
            lambda s: s.execute(COMPUTER, found.name, computer.observe, _ceiling(seen))
        )
        return seen

    async def rotate(self, name: str, *, actor: str | None = None) -> Result:
        """Replace the token, which makes the pairing file useless. If cut off, do it again."""
        found, terms = await self._paired(name), _terms(name, actor)
        owner, route = f"computer:{found.name}", computer.route(found.name, "rotate")
        link = await self._reach.link(found)
        token = await self._reach.secret(owner, NEXT_TOKEN) or token_urlsafe(32)
        await self._reach.keep(owner, NEXT_TOKEN, token)
        what = f"Rotate the token of {found.name}"
        async with self._undertakings.begin(what, route, terms, lambda *_: None) as work:
            await self._reach.client.rotate(link, token)
            work.ending = DONE

        def record(session: Session) -> None:
            session.execute(COMPUTER, found.name, computer.rotate, terms.actor)
            _settle_earlier(session, found.name, route, work.id)

        if work.result.state == "succeeded":
            with anyio.CancelScope(shield=True):
                await self._reach.keep(owner, TOKEN, token)
                await self._reach.drop(owner, NEXT_TOKEN)
                await self._journal.write(record)
        return work.result

    async def revoke(self, name: str, *, actor: str | None = None) -> Result:
        """End the pairing and all its grants at once. The result is that of telling the agent."""
        terms = _terms(name, actor)

        def end(session: Session) -> Computer:
            id = access.named(session, name).name
            for _, each in list(session.scan(views.BOTS)):
                _bind(session, each, id, None, terms.actor)
            return session.execute(COMPUTER, id, computer.revoke, terms.actor)

        found = await self._journal.write(end)
        owner, route = f"computer:{found.name}", computer.route(found.name, "revoke")
        if await self._reach.secret(owner, TOKEN) is None:
            raise WrongState(f"{found.name} is revoked here, and no token is left to tell it with.")
        link = await self._reach.link(found)
        pending = await self._reach.secret(owner, NEXT_TOKEN)
        what = f"Revoke the pairing with {found.name}"
        async with self._undertakings.begin(what, route, terms, lambda *_: None) as work:
            for token in filter(None, (link.token, pending)):
                try:
                    await self._reach.client.revoke(evolve(link, token=token))
                    break
                except ComputerRefused as refusal:  # A token that is refused is as good as gone.
                    if refusal.cause not in ("token", "revoked"):
                        raise
            work.ending = DONE
        if work.result.state == "succeeded":
            await self._reach.drop(owner, NEXT_TOKEN)
            await self._reach.drop(owner, TOKEN)
            await self._journal.write(lambda s: _settle_earlier(s, found.name, route, work.id))
        return work.result

    # Grants

    async def grant(
        self,
        bot: str,
        name: str,
        capabilities: Sequence[str],
        *,
        folders: Sequence[str] = (),
        trusted: bool = False,
        actor: str | None = None,
    ) -> Profile:
        """Commit what the Bot may do there, in place of what it had."""
        lists = {"capabilities": capabilities, "folders": folders}
        wanted = computer.capabilities(intake.listed(lists, "capabilities"))
        within, who = tuple(map(os.fspath, intake.listed(lists, "folders"))), intake.actor(actor)

        def commit(session: Session) -> Profile:
            given = computer.grant(access.named(session, name), wanted, within, trusted=trusted)
            return _bind(session, roster.named(session, bot), given.computer, given, who)

        return await self._journal.write(commit)

    async def withdraw(self, bot: str, name: str, *, actor: str | None = None) -> Profile:
        who = intake.actor(actor)
        return await self._journal.write(
            lambda s: _bind(s, roster.named(s, bot), access.named(s, name).name, None, who)
        )

    # Using one

    async def operate(
        self,
        bot: str,
        name: str,
        operation: Operation,
        *,
        tenant: str | None = None,
        actor: str | None = None,
    ) -> Operated:
        """Do it yourself, within that Bot's grant. What is not allowed is raised."""
        found = await self._journal.read(partial(roster.named, name=bot))
        terms = evolve(_terms(name, actor), bot=found.id, tenant=tenant)
        return await self._operations.operate(computer.id_of(name), operation, terms)

    async def reconcile(self, id: str, *, actor: str | None = None) -> Result:
        """Ask the agent what became of a task's unknown operations, and record what it says."""
        return await self._operations.ask(id, intake.actor(actor))

    @asynccontextmanager
    async def desktop(
        self,
        name: str,
        display: str | None = None,
        *,
        tenant: str | None = None,
        actor: str | None = None,
    ) -> AsyncIterator[LiveDesktop]:
        """Watch a display, by default the primary one. Leaving the block gives back control."""
        found, terms = await self._paired(name), evolve(_terms(name, actor), tenant=tenant)
        computer.check_ceiling(found, ["desktop"])
        desktop = await self._reach.client.desktop(await self._reach.link(found), display)
        live = LiveDesktop(self._undertakings, self._reach, found.name, desktop, terms)
        try:
            yield live
        finally:
            with anyio.CancelScope(shield=True):
                try:
                    await live.give_back()
                finally:
                    await desktop.aclose()

    async def _paired(self, name: str) -> Computer:
        computer.check_paired(found := await self._journal.read(lambda s: access.named(s, name)))
        return found


def _terms(name: str, actor: str | None) -> Terms:
    return Terms(actor=actor, labels={"computer": computer.id_of(name)})


def _ceiling(seen: Probe) -> Ceiling:
    return Ceiling(seen.capabilities, seen.folders)


def _bind(
    session: Session, found: Bot, name: str, given: Access | None, actor: str | None
) -> Profile:
    bindings = found.bindings.on(name, given)
    return roster.profile(session, session.execute(BOT, found.id, bot.bind, bindings, actor))


def _settle_earlier(session: Session, name: str, route: str, by: str) -> None:
    """It was safe to repeat, and so it no longer matters which try took effect."""
    ruling = Ruling("succeeded", f"Task {by} repeated it, and succeeded.", None, None)
    for id, tried in access.unknown_attempts(session, name).items():
        if tried.started.route == route:
            reconciling.reconcile_attempt(session, id, ruling)


def _info(session: Session, found: Computer) -> ComputerInfo:
    bots = ((id, each.bindings.computers) for id, each in session.scan(views.BOTS))
    doubts = access.unknown_attempts(session, found.name).items()
    return ComputerInfo(
        name=found.name,
        host=found.paired.host,
        port=found.paired.port,
        fingerprint=found.paired.fingerprint,
        ceiling=found.ceiling,
        revoked=found.revoked,
        token_since=found.token_since,
        bots={id: each for id, granted in bots for each in granted if each.computer == found.name},
        blocked={t.started.bot: attempt.task_of(id) for id, t in doubts if t.started.bot},
    )
