"""A confirmed plan, as the process that runs it holds it."""

from collections.abc import Mapping

from attrs import field, frozen

from botledger.application import family
from botledger.application.checks import NO_FUNCTIONS, Functions
from botledger.application.log.session import Session
from botledger.domain.attempt import Attempt
from botledger.domain.errors import WrongState
from botledger.domain.plan import PLAN, check_functions
from botledger.domain.proposal import Package
from botledger.domain.request import Request
from botledger.domain.task import TASK


@frozen
class Planned:
    request: Request
    packages: tuple[Package, ...]
    briefs: Mapping[str, str]
    functions: Functions
    folder: str | None = None
    tried: dict[str, Attempt] = field(factory=dict)
    """The Attempts that its current round has already had."""


def restore(session: Session, id: str, functions: Functions = NO_FUNCTIONS) -> Planned:
    request = session.text(id, session.load(TASK, id).created.request, Request)
    if request is None:
        raise WrongState(f"The text of task {id} is not stored. Run it again as a new task.")
    confirmed = session.load(PLAN, id).confirmed
    check_functions(confirmed.functions, functions.names)
    briefs = session.text(id, confirmed.briefs, dict[str, str]) or {}
    tried = family.attempts(session, id, this_round=True)
    folder = session.text(id, confirmed.folder, str)
    return Planned(request, confirmed.packages, briefs, functions, folder, tried)
