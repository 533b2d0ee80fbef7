"""The effort scheduler for any agent loop. It needs no ledger."""

from collections.abc import Iterable, Sequence
from typing import Any

from botledger.domain.effort import scheduler
from botledger.domain.effort.cache import CacheStake
from botledger.domain.effort.rounds import ToolUse
from botledger.domain.effort.scheduler import Decision, Schedule, Situation
from botledger.domain.effort.settings import DEFAULTS


class EffortScheduler:
    """One for each conversation. Ask it before every request, and send the `level` it gives."""

    def __init__(self, levels: Sequence[str], **settings: Any) -> None:
        """`levels` are those that the model declares. The settings are those of [effort]."""
        self._levels = tuple(levels)
        self._settings = DEFAULTS.changed(settings)
        self._schedule = Schedule()
        self._prompt: str | None = None
        self._attachments = 0

    def start(
        self,
        prompt: str,
        *,
        attachments: int = 0,
        error: str | None = None,
        cache: CacheStake | None = None,
    ) -> Decision:
        """For the first request of a turn. `error` is how the request before it failed."""
        self._prompt, self._attachments = prompt if isinstance(prompt, str) else None, attachments
        return self._decide(new_turn=True, error=error, cache=cache)

    def step(
        self,
        calls: Iterable[ToolUse] = (),
        *,
        error: str | None = None,
        cache: CacheStake | None = None,
    ) -> Decision:
        """For each later request, given the tool calls since the one before."""
        return self._decide(last_round=tuple(calls), error=error, cache=cache)

    def choose(self, level: str) -> None:
        """Use this level until "auto" is chosen."""
        self._schedule = scheduler.choose(self._schedule, level, self._levels)

    def configure(self, **settings: Any) -> None:
        self._settings = self._settings.changed(settings)

    def _decide(self, **rest: Any) -> Decision:
        now = Situation(prompt=self._prompt, attachments=self._attachments, **rest)
        decision = scheduler.decide(self._schedule, now, self._levels, self._settings)
        self._schedule = decision.schedule
        return decision
