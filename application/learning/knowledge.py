"""The evidence as this process last read it."""

from attrs import evolve, frozen

from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain.evidence import Evidence, Fitted, Leaderboard, Tally, built_in, preferences
from botledger.domain.evidence.lessons import Editions
from botledger.domain.evidence.ratings import NO_RATINGS, RATINGS, RATINGS_ID
from botledger.domain.evidence.stats import Cells, digest
from botledger.domain.evidence.stock import STOCK, STOCK_ID, Stock


@frozen
class _Read:
    editions: Editions
    hour: int
    """Ratings fade, so they are weighed again now and then."""
    evidence: Evidence


class Knowledge:
    """Threads may read at once: each replaces a whole value that was true of some instant."""

    def __init__(self) -> None:
        self._last: _Read | None = None

    @property
    def latest(self) -> Evidence:
        return self._last.evidence if self._last else Evidence()

    def read(self, session: Session) -> Evidence:
        """As of this session. If nothing has changed, that takes one row."""
        editions, hour = views.editions(session), int(session.now.timestamp() // 3600)
        last = self._last or _Read(Editions(), hour, Evidence())
        known, evidence = last.editions, last.evidence
        if editions.imports != known.imports:
            stock = session.find(STOCK, STOCK_ID) or Stock()
            evidence = evolve(
                evidence,
                fitted=_fitted(session, stock),
                leaderboard=built_in().updated(new)
                if (new := listed(session, stock))
                else built_in(),
            )
        if (editions.ratings, hour) != (known.ratings, last.hour):
            ratings = session.find(RATINGS, RATINGS_ID) or NO_RATINGS
            counted = ratings.by_task.values() if ratings.enabled else ()
            evidence = evolve(evidence, preferences=preferences(counted, session.now))
        if editions.kinds != known.kinds:
            kinds = {
                kind: evidence.tally.kinds[kind]
                if known.kinds.get(kind) == edition
                else _cells(session, kind)
                for kind, edition in editions.kinds.items()
            }
            evidence = evolve(evidence, tally=Tally(kinds, digest(sorted(editions.kinds.items()))))
        self._last = _Read(editions, hour, evidence)
        return evidence


def listed(session: Session, stock: Stock) -> Leaderboard | None:
    part = stock.listed
    return session.text(part.owner, part.leaderboard, Leaderboard) if part else None


def _fitted(session: Session, stock: Stock) -> Fitted:
    """A ledger that was restored without its texts has none."""
    part = stock.imported
    return (session.text(part.owner, part.fitted, Fitted) if part else None) or Fitted()


def _cells(session: Session, kind: str) -> Cells:
    cells: Cells = {}
    for key, stats in session.scan(views.LEARNED, f"{kind}\x1e"):
        model, _, effort = key.rpartition("\x1e")
        cells.setdefault(model, {})[effort] = stats
    return cells
