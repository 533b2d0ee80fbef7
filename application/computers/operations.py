"""Operations on a computer: what each needs, sending one, and asking what became of one."""

from contextlib import suppress
from functools import partial

import anyio
from attrs import evolve, frozen

from botledger.application import family, reconciling, recovery, results
from botledger.application.attempts import Ending
from botledger.application.background import plain_task_group
from botledger.application.computers import access
from botledger.application.computers.reach import Reach
from botledger.application.computers.undertaking import STOPPED, Undertaking, Undertakings
from botledger.application.ids import new_id
from botledger.application.log import codec
from botledger.application.log.session import Session
from botledger.application.ports import computer as port
from botledger.application.ports.computer import Link, Operation, Outcome, OutcomeUnknown
from botledger.application.results import Result
from botledger.application.secrets import storable
from botledger.domain.bill import FREE
from botledger.domain.bots.connector import digest_of
from botledger.domain.computers import computer
from botledger.domain.computers.computer import Capability, Computer
from botledger.domain.errors import BadInput, Refused, WrongState
from botledger.domain.request import Terms
from botledger.domain.ruling import Ruling

STOP_WITHIN_S = 10

_KINDS: dict[type, tuple[str, Capability, bool]] = {
    port.ListFiles: ("list_files", "files", False),
    port.ReadFile: ("read_file", "files", False),
    port.WriteFile: ("write_file", "files", True),
    port.Command: ("command", "command", True),
    port.Browse: ("browser", "browser", True),
    port.Screenshot: ("screenshot", "desktop", False),
    port.Act: ("input", "desktop", True),
}
"""Its name in a route, the capability that it needs, and whether it writes."""
_REMEMBERED = tuple(name for name, _, writes in _KINDS.values() if writes)
_RULINGS = {
    "succeeded": Ruling("succeeded", "The agent remembers that it succeeded.", None, None),
    "failed": Ruling("failed", "The agent remembers that it ran, and failed.", None, None),
    "absent": Ruling("failed", "The agent never ran it, and now never will.", None, None),
}


@frozen
class Operated:
    state: str
    """succeeded, failed, cancelled or unknown."""
    text: str
    """The output, or why there is none."""
    data: bytes
    """A file's bytes, or a screenshot."""
    task: str | None
    """None for an operation that only reads, which is not recorded."""


def kind_of(operation: Operation) -> tuple[str, Capability, bool]:
    if type(operation) not in _KINDS:
        raise BadInput(f"An operation is one of {', '.join(kind.__name__ for kind in _KINDS)}.")
    return _KINDS[type(operation)]


class Operations:
    def __init__(self, undertakings: Undertakings, reach: Reach) -> None:
        self._undertakings = undertakings
        self._journal = undertakings.journal
        self._reach = reach

    async def allowed(
        self, bot: str, name: str, capability: Capability, *, writes: bool
    ) -> tuple[Link, tuple[str, ...]]:
        if writes:
            await self._journal.write_if_needed(recovery.recover)
        found, folders = await self._journal.read(
            lambda s: access.authorise(s, bot, name, capability, writes=writes)
        )
        return await self._reach.link(found), folders

    async def send(
        self, bot: str, tenant: str | None, name: str, attempt: str | None, operation: Operation
    ) -> Outcome:
        """A write comes with its Attempt, whose id the agent never runs twice."""
        capability, id = kind_of(operation)[1], attempt or new_id()
        link, folders = await self.allowed(bot, name, capability, writes=attempt is not None)
        if tenant is not None and capability == "browser":  # It names the profile there.
            bot = f"{bot[:24]}-{digest_of((bot, tenant))[:32]}"
        try:
            return await self._reach.client.operate(link, id, operation, bot=bot, folders=folders)
        except anyio.get_cancelled_exc_class():
            if attempt:
                await self._stop(link, id)
            raise

    async def operate(self, name: str, operation: Operation, terms: Terms) -> Operated:
        """For a person. A write is a task of one Attempt."""
        bot = terms.bot
        assert bot
        kind, capability, writes = kind_of(operation)
        if not writes:
            outcome = await self.send(bot, terms.tenant, name, None, operation)
            secrets = (await self._undertakings.routes.table()).secrets
            return Operated(outcome.state, secrets.mask(storable(outcome.text)), outcome.data, None)

        link, _ = await self.allowed(bot, name, capability, writes=True)
        outcome = Outcome("unknown")
        async with (
            self._undertakings.begin(
                f"On {name}, {kind}: {_described(operation)}",
                computer.route(name, kind),
                terms,
                lambda s, _: access.authorise(s, bot, name, capability, writes=True),
            ) as work,
            plain_task_group() as group,
        ):
            group.start_soon(self._stop_when_asked, link, work)
            outcome = await self.send(bot, terms.tenant, name, work.attempt, operation)
            work.ending = _ending(outcome, work)
            group.cancel_scope.cancel()
        done = work.result
        return Operated(done.state, done.answer or done.error or "", outcome.data, done.id)

    async def ask(self, id: str, actor: str | None) -> Result:
        await self._journal.write_if_needed(recovery.recover)
        for attempt_id, found in (await self._journal.read(partial(_askable, id))).items():
            said = await self._reach.client.outcome(await self._reach.link(found), attempt_id)
            if said.state == "running":
                raise WrongState(f"It is still running on {found.name}. Ask again later.")
            if said.state not in _RULINGS:
                raise WrongState(
                    f"The agent on {found.name} stopped while it ran, and cannot say. Look at the "
                    f"computer, then say what happened with `botledger reconcile {id}`."
                )
            ruling = evolve(_RULINGS[said.state], actor=actor)
            await self._journal.write(
                partial(reconciling.reconcile_attempt, id=attempt_id, ruling=ruling)
            )
        return await self._journal.read(lambda session: results.load(session, id))

    async def _stop_when_asked(self, link: Link, work: Undertaking) -> None:
        """The operation's own reply then confirms the stop."""
        await work.bell.wait()
        await self._stop(link, work.attempt)

    async def _stop(self, link: Link, id: str) -> None:
        with anyio.move_on_after(STOP_WITHIN_S, shield=True), suppress(Refused, OutcomeUnknown):
            await self._reach.client.outcome(link, id, stop=True)


def _ending(outcome: Outcome, work: Undertaking) -> Ending:
    text = work.secrets.mask(storable(outcome.text))
    if outcome.state == "succeeded":
        return Ending("succeeded", None, FREE, text)
    if outcome.state in ("running", "unknown"):
        return Ending("unknown", "error", FREE, error=text or "The agent cannot say how it ended.")
    return STOPPED if work.is_stopping else Ending("failed", "error", FREE, error=text)


def _described(operation: Operation) -> str:
    if isinstance(operation, port.WriteFile):
        return f"{operation.path} ({len(operation.data):,} bytes)"
    return codec.encode(operation).decode()


def _askable(id: str, session: Session) -> dict[str, Computer]:
    """The agent remembers operations, but not single inputs."""
    family.named(session, id)
    found = {
        attempt_id: access.named(session, where[0])
        for attempt_id, tried in family.attempts(session, id).items()
        if tried.outcome == "unknown"
        and (where := computer.parse_route(tried.started.route))
        and where[1].startswith(_REMEMBERED)
    }
    if not found:
        raise WrongState(
            f"Task {id} has no unknown operation that an agent would remember. If it is unknown, "
            f"look at the computer, then say what happened with `botledger reconcile {id}`."
        )
    return found
