"""One level for each request. The first rule that applies decides:

1. Effort is switched off: send none.
2. A marker in the message, then a manual choice, then the level in the settings.
3. The model has fewer than two levels: send none.
4. A tool or a reply failed: one level up. Neither a hold nor the cache delays that.
5. A new message is harder than the level in force: go there.
6. The level has just changed, or has changed too often in this turn: stay.
7. The last round was heavy or mixed, or ends a streak of simple ones.
8. The difficulty, corrected by the turn's tools, has said something new for long enough.

A move down must also be worth the prompt cache that it loses.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from attrs import evolve, frozen

from botledger.domain.effort import rounds
from botledger.domain.effort.cache import CacheStake
from botledger.domain.effort.difficulty import Difficulty, difficulty
from botledger.domain.effort.ladder import EFFORTS, clamp, rungs
from botledger.domain.effort.rounds import ToolUse
from botledger.domain.effort.settings import AUTO, EffortSettings
from botledger.domain.errors import BadInput

TROUBLE = frozenset({"empty", "malformed", "server", "timeout"})
"""Errors that more thought may cure. Rate limits, bad keys and quotas are not among them."""


@frozen(kw_only=True)
class Situation:
    prompt: str | None
    """The turn's message. None: it could not be read."""
    attachments: int = 0
    new_turn: bool = False
    """This is the turn's first request."""
    last_round: tuple[ToolUse, ...] = ()
    """The calls since the previous request."""
    error: str | None = None
    """How the previous request failed."""
    cache: CacheStake | None = None


@frozen(kw_only=True)
class Schedule:
    """All that is remembered between requests. It holds no text."""

    level: str | None = None
    manual: str | None = None
    hold: int = 0
    streak: int = 0
    changes: int = 0
    anchor: str | None = None
    """What the difficulty last had its way with. Until it says otherwise, the rounds steer."""
    candidate: str | None = None
    candidate_steps: int = 0
    samples: tuple[ToolUse, ...] = ()
    calls: int = 0
    errors: int = 0


@frozen
class Decision:
    level: str | None
    """One that the model declares, or None to send none."""
    reasons: tuple[str, ...]
    schedule: Schedule

    @property
    def codes(self) -> tuple[str, ...]:
        """The reasons for the log, which is for good, and so must not tell the prompt's words."""
        return tuple(dict.fromkeys("kw" if r.startswith("kw:") else r for r in self.reasons))


def choose(schedule: Schedule, level: str, declared: Sequence[str]) -> Schedule:
    """A manual choice pauses the scheduler, and "auto" hands control back."""
    if level == AUTO:
        return evolve(schedule, manual=None, hold=0, streak=0, anchor=None)
    if level not in declared:
        levels = ", ".join(declared) or "none"
        raise BadInput(f"This model has no level {level!r:.40}. Its levels: {levels}. Or use auto.")
    return evolve(schedule, manual=level)


def decide(
    schedule: Schedule, now: Situation, declared: Sequence[str], settings: EffortSettings
) -> Decision:
    schedule = _observe(schedule, now)
    if not settings.enabled:
        return Decision(None, ("disabled",), schedule)
    judged = None
    if now.prompt is not None:
        counts = {"tool_calls": schedule.calls, "tool_errors": schedule.errors}
        judged = difficulty(now.prompt, settings, attachments=now.attachments, **counts)
    for reason, named in (
        ("marker", judged and judged.asked),
        ("manual", schedule.manual),
        ("setting", settings.level),
    ):
        if isinstance(named, str) and (decision := _named(named, reason, declared, schedule)):
            return decision
    ladder = rungs(declared)
    if len(ladder) < 2:
        return Decision(None, ("no-ladder",), schedule)
    # A marker that is left here names no level, so what was meant is not known.
    return _Step(schedule, now, ladder, settings).decide(
        None if judged and judged.asked else judged
    )


@lru_cache(maxsize=256)
def decide_once(
    prompt: str,
    asked: str | None,
    suited: str | None,
    declared: tuple[str, ...],
    settings: EffortSettings,
) -> Decision:
    """For a request that stands alone. `suited` is a team stage's level, in place of the score."""
    if asked and asked != AUTO:
        return _named(asked, "asked", declared, Schedule()) or Decision(
            None, ("no-ladder",), Schedule()
        )
    if suited in EFFORTS[1:] and settings.level == AUTO:
        settings = evolve(settings, by_difficulty=False, safe_fallback=suited)
    return decide(Schedule(), Situation(prompt=prompt, new_turn=True), declared, settings)


def _named(named: str, reason: str, declared: Sequence[str], schedule: Schedule) -> Decision | None:
    if (level := clamp(named, declared)) is None:
        return None
    why = (reason,) if level == named else (reason, f"substituted:{named}")
    return Decision(level, why, evolve(schedule, level=level, anchor=None))


def _observe(schedule: Schedule, now: Situation) -> Schedule:
    if now.new_turn:
        schedule = evolve(schedule, samples=(), calls=0, errors=0, changes=0, streak=0)
    if not now.last_round:
        return schedule
    return evolve(
        schedule,
        samples=(*schedule.samples, *now.last_round)[-rounds.SAMPLES :],
        calls=schedule.calls + len(now.last_round),
        errors=schedule.errors + sum(use.failed for use in now.last_round),
        streak=schedule.streak + 1 if rounds.judge(now.last_round) == "simple" else 0,
    )


@frozen
class _Step:
    """The automatic rules. Levels are places on the ladder here."""

    schedule: Schedule
    now: Situation
    ladder: tuple[str, ...]
    settings: EffortSettings

    def decide(self, judged: Difficulty | None) -> Decision:
        schedule, settings = self.schedule, self.settings
        wanted, why = self._by_difficulty(judged)
        if schedule.level not in self.ladder:
            return self._move(wanted, why, anchor=self.ladder[wanted], hold=0, changes=0)
        at, kind = self.ladder.index(schedule.level), rounds.judge(self.now.last_round)
        may_rise = settings.by_rounds and settings.raise_on_trouble
        if may_rise and (kind == "failed" or self.now.error in TROUBLE):
            cause = "tool-failed" if kind == "failed" else f"error:{self.now.error}"
            return self._move(max(at, min(at + 1, self._top)), (cause,))
        if settings.by_rounds:
            if settings.by_difficulty and self.now.new_turn and wanted > at:
                return self._move(wanted, why, anchor=self.ladder[wanted])
            if schedule.hold or schedule.changes >= settings.max_changes:
                return self._stay("hold" if schedule.hold else "too-many-changes")
            goal = {"heavy": self._top, "mixed": self._place("high")}.get(kind, at)
            if may_rise and goal > at:
                return self._move(goal, (f"{kind}-round",))
            simple = kind == "simple" and schedule.streak >= settings.simple_streak
            if simple and settings.allow_downgrade and at > self._place(settings.floor):
                return self._move(at - 1, ("simple-streak",))
        return self._damped(wanted, why) if settings.by_difficulty else self._stay("steady")

    def _by_difficulty(self, judged: Difficulty | None) -> tuple[int, tuple[str, ...]]:
        settings, samples = self.settings, self.schedule.samples
        if judged is None or not settings.by_difficulty:
            return self._place(settings.safe_fallback), ("preset" if judged else "fallback",)
        level = {"moderate": "high", "complex": "max"}.get(judged.band, "low")
        why = (judged.band, *judged.reasons)
        if settings.allow_upgrade and rounds.is_heavy(samples):
            level, why = "max", (*why, "heavy-tools")
        elif self._capped(level) == self._place("high") and rounds.is_light(samples):
            level, why = "low", (*why, "light-tools")
        if level == "low" and not settings.allow_downgrade:
            level = "high"
        return max(self._capped(level), self._place(settings.floor)), why

    def _damped(self, wanted: int, why: tuple[str, ...]) -> Decision:
        schedule, level = self.schedule, self.ladder[wanted]
        settled = schedule.anchor if self.settings.by_rounds and not self.now.new_turn else None
        if level in (schedule.level, settled):
            return self._stay(*why, anchor=level, candidate=None, candidate_steps=0)
        steps = schedule.candidate_steps + 1 if level == schedule.candidate else 1
        if steps < self.settings.hysteresis_steps:
            return self._stay(
                *why, "hysteresis", anchor=None, candidate=level, candidate_steps=steps
            )
        return self._move(wanted, why, anchor=level)

    def _move(self, to: int, why: tuple[str, ...], **changed: Any) -> Decision:
        schedule, level, cache = self.schedule, self.ladder[to], self.now.cache
        if level == schedule.level:
            return self._stay(*why)
        down = self.ladder.index(schedule.level) - to if schedule.level in self.ladder else 0
        if down > 0 and cache and self.settings.weigh_cache and not cache.is_worth(down):
            return self._stay(*why, "cache")
        moved = evolve(
            schedule,
            level=level,
            hold=self.settings.hold_steps,
            streak=0,
            changes=schedule.changes + 1,
            candidate=None,
            candidate_steps=0,
        )
        return Decision(level, why, evolve(moved, **changed))

    def _stay(self, *why: str, **changed: Any) -> Decision:
        stayed = evolve(self.schedule, hold=max(0, self.schedule.hold - 1), **changed)
        return Decision(stayed.level, why, stayed)

    def _place(self, level: str) -> int:
        return self.ladder.index(clamp(level, self.ladder) or self.ladder[0])

    def _capped(self, level: str) -> int:
        return min(self._place(level), self._top)

    @property
    def _top(self) -> int:
        return len(self.ladder) - 1 if self.settings.allow_upgrade else self._place("high")
