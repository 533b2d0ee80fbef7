"""What a person found out about calls whose outcome or cost was unknown."""

from collections.abc import Mapping, Sequence

from attrs import frozen

from botledger.domain import money
from botledger.domain.aggregate import Outcome
from botledger.domain.attempt import Attempt
from botledger.domain.errors import BadInput, WrongState
from botledger.domain.money import Usd
from botledger.domain.request import check_choice, check_name
from botledger.domain.task import Ended, Kind

MAX_NOTE_CHARS = 10_000


@frozen
class Ruling:
    outcome: Outcome
    note: str
    cost_usd: Usd | None
    """Of all the calls together. None leaves their holds in place."""
    actor: str | None

    def __attrs_post_init__(self) -> None:
        check_choice(self.outcome, ("succeeded", "failed", "cancelled"), "outcome")
        if not isinstance(self.note, str) or not 0 < len(self.note.strip()) <= MAX_NOTE_CHARS:
            raise BadInput(f"The note must say how you know, in up to {MAX_NOTE_CHARS} characters.")
        if self.actor is not None:
            check_name(self.actor, "actor")

    def ending(self, kind: Kind, tried: Sequence[Attempt]) -> Ended:
        """A tool's write that went through is not yet an answer, so its turn can be retried."""
        is_unanswered = self.outcome == "succeeded" and kind == "turn" and tried[-1].is_tool
        return Ended("failed" if is_unanswered else self.outcome, "reconciled")

    def costs(self, doubts: Mapping[str, Attempt]) -> dict[str, Usd]:
        """The cost in equal shares, among the calls that have none. The shares add up exactly."""
        unpriced = [id for id, attempt in doubts.items() if attempt.cost_usd is None]
        if self.cost_usd is None:
            if all(attempt.outcome != "unknown" for attempt in doubts.values()):
                raise WrongState("Only the cost is unknown here. Give it, to release the hold.")
            return {}
        if not unpriced:
            if self.cost_usd:
                raise WrongState("The cost is already known. Leave it out.")
            return {}
        return dict(zip(unpriced, money.shares(self.cost_usd, len(unpriced)), strict=True))
