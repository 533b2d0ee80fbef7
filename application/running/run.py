"""What the process that owns a submission knows of it."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

import anyio
from attrs import define, field, frozen

from botledger.application import recovery, results
from botledger.application.log.journal import Job, Journal
from botledger.application.log.session import Session
from botledger.application.results import Result
from botledger.application.slots import UNBOUNDED, Slots
from botledger.domain.errors import Refused, StoreError
from botledger.domain.proposal import Package
from botledger.domain.request import Request, Terms
from botledger.domain.task import TASK


@frozen
class Progress:
    """A call has started on a route, a piece of its text has come, or the package has ended."""

    task: str
    package: str
    kind: Literal["started", "text", "ended"]
    route: str | None = None
    text: str = ""
    state: str | None = None


OnProgress = Callable[[Progress], object]


@define
class Tenure:
    """This process's hold on a task. It begins with the commit that creates or claims the task."""

    id: str
    owner: str | None = None

    def begin(self, session: Session) -> None:
        self.owner = self.owner or session.owner

    async def give_up(self, journal: Journal) -> Result | None:
        """Leave a true record, even while being cancelled. None: the task was never made."""

        def abandon(session: Session) -> Result | None:
            if self.owner:
                recovery.abandon(session, self.id, self.owner, "interrupted")
            return results.load(session, self.id) if session.find(TASK, self.id) else None

        with anyio.CancelScope(shield=True):
            left = await journal.write(abandon, insist=True)
        return left

    async def give_up_after(self, error: BaseException, journal: Journal) -> None:
        if self.owner or not isinstance(error, Refused):
            with suppress(StoreError):  # It is tried again, and the first error says more.
                await self.give_up(journal)


@define(kw_only=True)
class Run:
    tenure: Tenure
    request: Request
    terms: Terms
    packages: tuple[Package, ...]
    briefs: Mapping[str, str] = field(factory=dict)
    opening: Job[object] | None = None
    """What makes the task ours, if it is not yet. A refusal of the first call undoes it."""
    slots: Slots = UNBOUNDED
    on_progress: OnProgress | None = None

    @property
    def id(self) -> str:
        return self.tenure.id

    def report(self, progress: Progress) -> None:
        """A broken listener is dropped. It must not cost the receipt of a call that is paid for."""
        if self.on_progress:
            try:
                self.on_progress(progress)
            except Exception:
                self.on_progress = None
                logging.getLogger("botledger").exception("on_progress failed, and is switched off.")
