"""A skill or a project rule that a Bot proposes. It applies once the owner accepts its text."""

import unicodedata
from datetime import datetime
from hashlib import sha256
from typing import Literal

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.bots.memory import StaleEdit
from botledger.domain.errors import BadInput, WrongState

Kind = Literal["skill", "rule"]
State = Literal["pending", "accepted", "rejected"]

MAX_CHARS: dict[Kind, int] = {"skill": 32_000, "rule": 1000}
MAX_PURPOSE_CHARS = 200
MAX_PENDING = 50
MAX_ACCEPTED = 50
"""Both are for one Bot and one tenant."""

_SHOWN = frozenset("\n\t\u200c\u200d")
"""The joiners are part of Persian, of Indian scripts and of emoji."""


@frozen
class Wording:
    name: str
    purpose: str
    text: str


@frozen(kw_only=True)
class Proposed:
    kind: Kind
    bot: str
    tenant: str | None
    task: str
    wording: TextRef
    project: str | None = None
    folder: str | None = None
    """A rule is for its turn's project or, if that had none, for the Bot's work folder."""


@frozen
class Accepted:
    actor: str | None


@frozen
class Rejected:
    actor: str | None


Event = Proposed | Accepted | Rejected


@frozen
class Suggestion:
    proposed: Proposed
    at: datetime
    state: State = "pending"

    def applies(self, project: str | None, folder: str | None) -> bool:
        own = self.proposed
        fits = own.project in (None, project) and own.folder in (None, folder)
        return self.state == "accepted" and fits


def text_owner(id: str) -> str:
    return f"proposal-{id}"


def code_of(proposed: Proposed, wording: Wording) -> str:
    """Stands for exactly what the owner was shown."""
    shown = proposed.kind, proposed.wording, proposed.project, proposed.folder
    return sha256(ascii((*shown, *attrs.astuple(wording))).encode()).hexdigest()[:16]


def propose(_: None, proposed: Proposed, wording: Wording, pending: int) -> list[Event]:
    if not 0 < len(wording.text) <= MAX_CHARS[proposed.kind]:
        raise BadInput(f"A {proposed.kind} has 1 to {MAX_CHARS[proposed.kind]:,} characters.")
    if not 0 < len(wording.purpose) <= MAX_PURPOSE_CHARS:
        raise BadInput(f"Its purpose has 1 to {MAX_PURPOSE_CHARS} characters.")
    letters = set(wording.purpose + wording.text) - _SHOWN
    if hidden := [each for each in letters if unicodedata.category(each) in ("Cc", "Cf")]:
        raise BadInput(f"The owner could not see its character U+{ord(min(hidden)):04X}. Drop it.")
    if proposed.kind == "rule" and not (proposed.project or proposed.folder):
        raise BadInput("A rule is for a project or a work folder, and this turn has neither.")
    if pending >= MAX_PENDING:
        raise WrongState(f"{pending} proposals already wait for the owner. Propose no more now.")
    return [proposed]


def accept(
    found: Suggestion, wording: Wording, code: str, others: int, actor: str | None
) -> list[Event]:
    """`others` counts the accepted ones that stay beside it."""
    if code != code_of(found.proposed, wording):
        raise StaleEdit("That is not the code of this proposal's text. Show it again.")
    if others >= MAX_ACCEPTED:
        raise WrongState(f"The Bot already has {others} skills and rules. Reject one first.")
    return [Accepted(actor)] if found.state == "pending" else []


def reject(_: Suggestion, actor: str | None) -> list[Event]:
    """It also withdraws one that was accepted."""
    return [Rejected(actor)]


def evolve(found: Suggestion, event: Event, at: datetime) -> Suggestion:
    if isinstance(event, Proposed):
        return Suggestion(event, at)
    return attrs.evolve(found, state="accepted" if isinstance(event, Accepted) else "rejected")


SUGGESTION = Aggregate(
    "suggestion",
    Suggestion,
    evolve,
    {
        "suggestion.proposed.v1": Proposed,
        "suggestion.accepted.v1": Accepted,
        "suggestion.rejected.v1": Rejected,
    },
)
