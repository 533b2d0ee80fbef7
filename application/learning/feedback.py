"""What a caller says of a finished task: how right it proved, and whether they liked it."""

from botledger.application import family
from botledger.application.log.session import Session
from botledger.domain import attempt, task, team
from botledger.domain.attempt import ATTEMPT, Attempt
from botledger.domain.errors import BadInput, WrongState
from botledger.domain.evidence import Rating, lessons, ratings
from botledger.domain.evidence.ratings import RATINGS, RATINGS_ID
from botledger.domain.plan import PLAN
from botledger.domain.task import TASK


def record_outcome(session: Session, id: str, score: float, actor: str | None) -> None:
    if not isinstance(score, int | float) or not 0 <= score <= 1:
        raise BadInput(f"A score must be from 0, wrong, to 1, right, not {score!r:.60}.")
    for part in _answering(session, id):
        tried = family.attempts(session, part, this_round=True)
        for each, earned in lessons.credit(tried, _source(session, part), float(score)).items():
            session.execute(ATTEMPT, each, attempt.score, earned, actor)


def rate(session: Session, id: str, liked: bool, actor: str | None) -> None:
    if not isinstance(liked, bool):
        raise BadInput(f"liked must be True or False, not {liked!r:.60}.")
    if (found := family.named(session, id)).state != "succeeded":
        raise WrongState(f"Task {id} is {found.status}. Only one that succeeded can be rated.")
    for part in _answering(session, id):
        route = _source(session, part).started.route
        packages = session.load(PLAN, task.root_of(id)).confirmed.packages
        name = part.partition(".")[2]
        category = next(p.category for p in packages if p.id == name or not name)
        rating = Rating(route=route, category=category, liked=liked, at=found.since)
        session.execute(RATINGS, RATINGS_ID, ratings.rate, part, rating, actor)


def withdraw(session: Session, id: str, actor: str | None) -> None:
    for part in _answering(session, id):
        session.execute(RATINGS, RATINGS_ID, ratings.withdraw, part, actor)


def _answering(session: Session, id: str) -> list[str]:
    """The task or, for a team, its final packages."""
    if family.named(session, id).created.kind not in ("plan", "package"):
        raise WrongState(f"Routing did not plan task {id}, so it has nothing to learn from it.")
    if not family.packages(session, id):
        return [id]
    final = team.sinks(session.load(PLAN, id).confirmed.packages)
    return [task.package_id(id, package) for package in final]


def _source(session: Session, id: str) -> Attempt:
    """The call whose whole answer is the task's."""
    found = session.load(TASK, id)
    answer = found.ended.answer if found.ended else None
    for tried in family.attempts(session, id, this_round=True).values():
        if tried.ended and tried.outcome == "succeeded" and answer and tried.ended.answer == answer:
            return tried
    raise WrongState(f"Task {id} is {found.status}, and has no whole answer to judge.")
