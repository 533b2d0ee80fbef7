"""Replay: the figures that a log gives by itself, with its chain verified on the way."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any

from attrs import frozen

from botledger.application.audit.source import Checkpoint, Source
from botledger.application.audit.verifying import blaming
from botledger.application.log import chain, codec
from botledger.domain import reservation
from botledger.domain.audit import amount
from botledger.domain.errors import BadInput
from botledger.domain.money import ZERO, Usd, add, subtract, tidy, total
from botledger.domain.task import TASK, Created, Task

Fold = Callable[[str, Any, int], None]
"""Takes the stream, the event and its time."""

_NEVER = 2**63
_instant = lru_cache(maxsize=1)(chain.from_micros)


@frozen
class TaskState:
    id: str
    state: str


@frozen(kw_only=True)
class Replay:
    events: int
    """How many had happened by the time asked for."""
    checkpoint: Checkpoint
    """Of the whole log, whatever the time asked for."""
    total_usd: Usd
    held_usd: Usd
    calls: int
    unknown_calls: int
    total: int
    """The number of tasks."""
    tasks: tuple[TaskState, ...] | None
    """Newest first. None if only the totals were asked for."""


def replay(source: Source, at: datetime | None = None, *, tasks: bool = True) -> Replay:
    if at is not None and (not isinstance(at, datetime) or at.tzinfo is None):
        raise BadInput(f"at must be a time with a zone, not {at!r}.")
    until = _NEVER if at is None else chain.to_micros(at)
    money, states, events = _Money(), _Tasks(listed=tasks), 0
    folds: dict[type, Fold] = dict.fromkeys(TASK.events.values(), states.see)
    folds |= money.folds
    decode = codec.decode_event
    with source.trusted():
        with blaming(source):
            records = source.records()
            for position, stream, _, name, micros, _, payload in records:
                if micros > until:  # Always a prefix of the log, even if a clock once stepped back.
                    break
                event, events = decode(name, payload), position
                if fold := folds.get(type(event)):
                    fold(stream, event, micros)
            for _ in records:
                pass
        source.finish()
    return Replay(
        events=events,
        checkpoint=source.checkpoint,
        total_usd=tidy(money.spent),
        held_usd=total(money.holds.values()),
        calls=money.calls,
        unknown_calls=len(money.kept),
        total=states.count,
        tasks=states.listed() if tasks else None,
    )


class _Money:
    """Remembers a hold only while it is open, and a cost only if it may yet be corrected."""

    def __init__(self) -> None:
        self.spent = ZERO
        self.calls = 0
        self.holds: dict[str, Usd] = {}
        self.kept: set[str] = set()
        self._reconciled: dict[str, Usd] = {}
        self.folds: dict[type, Fold] = {
            reservation.Held: self._hold,
            reservation.Kept: lambda stream, *_: self.kept.add(stream),
            reservation.Settled: self._settle,
            reservation.Corrected: self._correct,
        }

    def _hold(self, stream: str, event: reservation.Held, _: int) -> None:
        self.holds[stream] = amount(event.hold_usd) if event.hold_usd else ZERO
        self.calls += 1

    def _settle(self, stream: str, event: reservation.Settled, _: int) -> None:
        del self.holds[stream]
        self.spent = add(self.spent, amount(event.cost_usd))
        if stream in self.kept:
            self.kept.remove(stream)
            self._reconciled[stream] = event.cost_usd

    def _correct(self, stream: str, event: reservation.Corrected, _: int) -> None:
        # The only other cost that can be corrected is a free call's.
        before, self._reconciled[stream] = self._reconciled.get(stream, ZERO), event.cost_usd
        self.spent = add(subtract(self.spent, before), amount(event.cost_usd))


class _Tasks:
    def __init__(self, *, listed: bool) -> None:
        self.count = 0
        self._listed = listed
        self._open: dict[str, Task] = {}
        self._succeeded: list[str] = []

    def see(self, stream: str, event: object, micros: int) -> None:
        task = self._open.get(stream)
        if task is None:
            if not isinstance(event, Created) or event.kind == "package":
                return
            self.count += 1
        if self._listed:
            task = self._open[stream] = TASK.evolve(task, event, _instant(micros))
            if task.state == "succeeded":  # The one state that nothing can follow.
                del self._open[stream]
                self._succeeded.append(stream)

    def listed(self) -> tuple[TaskState, ...]:
        states = dict.fromkeys(self._succeeded, "succeeded")
        states.update((stream, task.status) for stream, task in self._open.items())
        newest_first = sorted(states, reverse=True)
        return tuple(
            TaskState(stream.rpartition("/")[0], states[stream]) for stream in newest_first
        )
