"""`ledger.evidence`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import get_args

import anyio
from attrs import frozen

from botledger.application import intake
from botledger.application.learning import feedback, importing, what_if
from botledger.application.learning.importing import Import
from botledger.application.learning.knowledge import Knowledge
from botledger.application.learning.what_if import Prices, Scenario, WhatIf
from botledger.application.log import views
from botledger.application.log.journal import Job, Journal
from botledger.application.log.session import Session
from botledger.application.ports.evidence import File, Reader, Release
from botledger.application.routes import Routes
from botledger.domain.evidence import Evidence, ratings
from botledger.domain.evidence.ratings import NO_RATINGS, RATINGS, RATINGS_ID
from botledger.domain.evidence.standings import bounded
from botledger.domain.evidence.stats import NOTHING, SCHEMAS, Stats
from botledger.domain.evidence.stock import STOCK, STOCK_ID, Stock
from botledger.domain.request import Preset, check_choice


@frozen(kw_only=True)
class Record:
    """One model on one kind of task, imported and own calls together."""

    kind: str
    model: str
    scored: int
    score: float | None
    """The mean. An imported score is adjusted for how hard its task proved."""
    measured: int
    """Calls whose tokens are known."""
    output_tokens_p90: int | None
    latency_ms_p90: int | None


@frozen(kw_only=True)
class Status:
    rows: int
    outcomes: int
    """Like `rows`, of all that was imported."""
    digest: str | None
    livebench: bool
    """Whether a table was laid over the built-in one."""
    ratings: int
    ratings_enabled: bool
    records: tuple[Record, ...]


class Learning:
    """A change reaches this process at once, and any other within two seconds."""

    def __init__(
        self,
        journal: Journal,
        routes: Routes,
        knowledge: Knowledge,
        reader: Reader,
        changed: Callable[[], None],
    ) -> None:
        self._journal = journal
        self._routes = routes
        self._knowledge = knowledge
        self._reader = reader
        self._changed = changed

    async def import_file(self, path: File, *, actor: str | None = None) -> Import:
        """Learn from recorded outcomes: all of them or, if one line is bad, none."""
        who, table = intake.actor(actor), await self._routes.table()
        models = {route.model for route in table.routes.values()}
        read = await anyio.to_thread.run_sync(self._reader.read_outcomes, path, models)
        done = await importing.add_outcomes(self._journal, read, who)
        self._changed()
        return done

    async def import_livebench(
        self, table: File, categories: File | None = None, *, actor: str | None = None
    ) -> Release:
        """Lay a LiveBench table over the built-in one."""
        who = intake.actor(actor)
        release = await anyio.to_thread.run_sync(self._reader.read_livebench, table, categories)
        await self._write(lambda session: importing.add_release(session, release, who))
        return release

    async def clear(self, *, actor: str | None = None) -> None:
        """Erase for good all that was imported. What the ledger's own calls showed is kept."""
        who = intake.actor(actor)
        with anyio.CancelScope(shield=True):  # Once the log says erased, the files must agree.
            await self._write(lambda session: importing.clear(session, who))
            await anyio.to_thread.run_sync(self._journal.store.scrub)

    async def status(self) -> Status:
        return await self._journal.read(lambda s: _status(s, self._knowledge.read(s)))

    async def qualities(self, task: str) -> dict[str, float | None]:
        """By route, the chance of doing this task well, as routing sees it. None is unknown."""
        routes = tuple((await self._routes.table()).routes.values())
        return await self._journal.read(lambda s: self._knowledge.read(s).qualities(task, routes))

    async def record_outcome(self, id: str, score: float, *, actor: str | None = None) -> None:
        """Say how right a task's answer proved, from 0 to 1. A later score replaces it."""
        who = intake.actor(actor)
        await self._write(lambda session: feedback.record_outcome(session, id, score, who))

    async def rate(self, id: str, *, liked: bool, actor: str | None = None) -> None:
        """Taste, which nudges the choice among routes that are good enough."""
        who = intake.actor(actor)
        await self._write(lambda session: feedback.rate(session, id, liked, who))

    async def withdraw_rating(self, id: str, *, actor: str | None = None) -> None:
        who = intake.actor(actor)
        await self._write(lambda session: feedback.withdraw(session, id, who))

    async def use_ratings(self, enabled: bool, *, actor: str | None = None) -> None:
        """Ratings that are disabled are kept, and move nothing."""
        who, on = intake.actor(actor), bool(enabled)
        await self._write(lambda s: s.execute(RATINGS, RATINGS_ID, ratings.switch, on, who))

    async def reset_ratings(self, *, actor: str | None = None) -> None:
        who = intake.actor(actor)
        await self._write(lambda session: session.execute(RATINGS, RATINGS_ID, ratings.reset, who))

    async def what_if(
        self,
        *,
        preset: Preset | None = None,
        routes: Sequence[str] | None = None,
        prices: Prices | None = None,
        tenant: str | None = None,
        since: datetime | None = None,
    ) -> WhatIf:
        """What past tasks would cost under this preset, with only these routes, at these prices."""
        if preset is not None:
            check_choice(preset, get_args(Preset), "preset")
        scenario = Scenario(
            routes=what_if.alter((await self._routes.table()).routes, routes, prices),
            evidence=await self._journal.read(self._knowledge.read),
            preset=preset,
            tenant=tenant,
            since=since and intake.span(since, since)[0],
        )
        return await what_if.compare(self._journal, scenario)

    async def _write(self, job: Job[object]) -> None:
        await self._journal.write(job)
        self._changed()


def _status(session: Session, evidence: Evidence) -> Status:
    stock = session.find(STOCK, STOCK_ID) or Stock()
    rated = session.find(RATINGS, RATINGS_ID) or NO_RATINGS
    known = defaultdict[tuple[str, str], Stats](lambda: NOTHING)
    for name, kind in evidence.fitted.kinds.items():
        for model, efforts in kind.cells.items():
            known[name, model] = sum(efforts.values(), NOTHING)
    for key, stats in session.scan(views.LEARNING):
        name, model, _ = key.split("\x1e")
        if name != SCHEMAS:
            known[name, model] += stats
    return Status(
        rows=evidence.fitted.rows,
        outcomes=stock.imported.outcome_count if stock.imported and evidence.fitted.rows else 0,
        digest=evidence.fitted.digest or None,
        livebench=stock.listed is not None,
        ratings=len(rated.by_task),
        ratings_enabled=rated.enabled,
        records=tuple(_record(*key, known[key]) for key in sorted(known)),
    )


def _record(kind: str, model: str, stats: Stats) -> Record:
    return Record(
        kind=kind,
        model=model,
        scored=stats.scored,
        score=bounded(stats.score / stats.scored) if stats.scored else None,
        measured=stats.output.count,
        output_tokens_p90=round(stats.output.p90) if stats.output.count else None,
        latency_ms_p90=round(stats.latency.p90) if stats.latency.count else None,
    )
