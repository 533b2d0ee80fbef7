"""The shape that every aggregate has.

An aggregate is a module with a frozen state, frozen events, decisions and one `evolve`. A decision
takes the state and its arguments, and returns events or raises the refusal. `evolve` folds one
event into the state, and never refuses: what is in the log has happened.
"""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from attrs import frozen

S = TypeVar("S")

Outcome = Literal["succeeded", "failed", "cancelled", "unknown"]

TextRef = Annotated[str, "text"]
"""The salted digest of a text that is kept beside the log, where it can be erased.

Verification finds every field of this type in an event, and requires its text."""


@frozen(eq=False)
class Aggregate(Generic[S]):
    kind: str
    state: type[S]
    evolve: Callable[[Any, Any, datetime], S]
    """Takes the state (None before the first event), the event and the event's time."""
    events: Mapping[str, type]
    """By stored name. A name is never reused: a changed shape is a new version."""

    def stream(self, id: str) -> str:
        # The id comes first so that all the streams of one task sort together.
        return f"{id}/{self.kind}"
