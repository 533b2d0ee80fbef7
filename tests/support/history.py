"""Given these events, when this is decided, then exactly those follow."""

from datetime import UTC, datetime
from functools import partial

import pytest

NOW = datetime(2030, 1, 15, 12, tzinfo=UTC)


def history_of(aggregate):
    """A `given` for that aggregate."""
    return partial(History, aggregate)


class History:
    def __init__(self, aggregate, *events):
        self._aggregate, self._events, self.state = aggregate, events, None
        for event in events:
            assert type(event) in aggregate.events.values(), f"{event} cannot be stored."
            self.state = aggregate.evolve(self.state, event, NOW)

    def when(self, decide, *arguments, **named):
        self._decide = partial(decide, self.state, *arguments, **named)
        return self

    def then(self, *events):
        """Returns the state that they lead to."""
        assert self._decide() == list(events), f"It decided {self._decide()}."
        return History(self._aggregate, *self._events, *events).state

    def then_nothing(self):
        self.then()

    def then_refused(self, error, match=None):
        with pytest.raises(error, match=match) as refusal:
            self._decide()
        assert refusal.type is error, f"It raised {refusal.type}."
        return refusal.value
