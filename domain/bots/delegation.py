"""Which Bot should take a task, judged from committed bindings alone."""

from collections.abc import Sequence
from typing import Literal

from attrs import frozen

from botledger.domain.bots.bot import Bot
from botledger.domain.coding import agents
from botledger.domain.computers.computer import Capability, is_within
from botledger.domain.errors import NoRoute, WrongState
from botledger.domain.money import ZERO, Usd, add
from botledger.domain.request import Preset, Terms
from botledger.domain.route import Route

MAX_DEPTH = 4
MAX_CHILDREN = 32

WEIGHTS: dict[Preset, tuple[float, float, float]] = {
    "economy": (0.80, 0.15, 0.05),
    "balanced": (0.45, 0.45, 0.10),
    "quality": (0.15, 0.80, 0.05),
}
"""Of cost, of the lack of quality, and of load. The lowest score wins."""

_UNKNOWN_COST, _UNKNOWN_QUALITY = 1.0, 0.5

Code = Literal[
    "disabled", "loop", "route", "missing-tool", "missing-folder", "computer", "no-funds", "busy"
]


@frozen
class Need:
    preset: Preset = "balanced"
    tools: tuple[str, ...] = ()
    folder: str | None = None
    bot: str | None = None
    """A pin. It passes the same checks as any other."""
    computer: str | None = None
    capabilities: tuple[Capability, ...] = ()
    """On that computer."""


@frozen
class Candidate:
    bot: Bot
    route: Route | None
    """With the Bot's own price. None if the settings no longer have it."""
    quality: float | None
    open_turns: int
    unfunded: str | None
    """Why its limits admit no paid call now."""
    off_computer: str | None = None
    """Why it cannot use the computer that is needed."""


@frozen
class Scored:
    bot: str
    score: float
    price_usd: Usd | None
    """Input plus output, for a million tokens of each."""
    quality: float | None
    load: float


@frozen
class Passed:
    """A Bot that was passed over, with one of the reasons. Each reason is listed."""

    bot: str
    code: Code
    why: str


@frozen
class Ranking:
    scored: tuple[Scored, ...]
    """Best first."""
    rejections: tuple[Passed, ...]

    @property
    def bot(self) -> str:
        if not self.scored:
            reasons = " ".join(f"{each.bot}: {each.why}" for each in self.rejections[:20])
            raise NoRoute(f"No Bot can take this task. {reasons or 'Create one first.'}")
        return self.scored[0].bot


def rank(candidates: Sequence[Candidate], need: Need, chain: Sequence[str]) -> Ranking:
    """`chain` is the Bots that the task has come through, which it must not go back to."""
    asked = [each for each in candidates if need.bot in (None, each.bot.id)]
    faults = {each.bot.id: _faults(each, need, chain) for each in asked}
    eligible = [each for each in asked if not faults[each.bot.id]]
    dearest = max((price for each in eligible if (price := _price(each))), default=None)
    scored = [_score(each, need.preset, dearest) for each in eligible]
    scored.sort(key=lambda each: (each.score, each.price_usd is None, each.bot))
    return Ranking(tuple(scored), tuple(fault for some in faults.values() for fault in some))


def _faults(candidate: Candidate, need: Need, chain: Sequence[str]) -> list[Passed]:
    bot, bindings, route = candidate.bot, candidate.bot.bindings, candidate.route
    usable = () if route and route.agent else bindings.tools  # An agent brings its own.
    missing = [tool for tool in need.tools if tool not in usable]
    unusable = route and (route.unavailable or agents.not_ready(route, edit=bindings.edit))
    outside = need.folder and not any(is_within(need.folder, f) for f in bindings.folders)
    whys: dict[Code, object] = {
        "disabled": not bindings.enabled and "It is disabled.",
        "loop": bot.id in chain and "The task has come through it already.",
        "route": unusable if route else f"Route {bindings.route} is not in the settings.",
        "missing-tool": missing and f"It is not granted {', '.join(missing)}.",
        "missing-folder": outside and f"It is not granted the folder {need.folder}.",
        "computer": candidate.off_computer
        or (need.computer and route and route.agent and "A coding CLI cannot use a computer."),
        "no-funds": candidate.unfunded,
        "busy": candidate.open_turns >= MAX_CHILDREN * bindings.concurrency
        and "Its queue is full.",
    }
    return [Passed(bot.id, code, str(why)) for code, why in whys.items() if why]


def _price(candidate: Candidate) -> Usd | None:
    if candidate.route and candidate.route.billing == "subscription":
        return ZERO
    price = candidate.route.price if candidate.route else None
    return add(price.input, price.output) if price else None


def _score(candidate: Candidate, preset: Preset, dearest: Usd | None) -> Scored:
    price, quality = _price(candidate), candidate.quality
    cost = _UNKNOWN_COST if price is None else float(price) / float(dearest or 1)
    load = min(1.0, candidate.open_turns / candidate.bot.bindings.concurrency)
    lack = 1 - (_UNKNOWN_QUALITY if quality is None else quality)
    score = sum(w * term for w, term in zip(WEIGHTS[preset], (cost, lack, load), strict=True))
    return Scored(candidate.bot.id, round(score, 9), price, quality, load)


def chain_of(terms: Terms) -> tuple[str, ...]:
    return (*terms.via, terms.bot) if terms.bot else terms.via


def check_may_delegate(bot: Bot, terms: Terms, children: int) -> None:
    if not bot.bindings.main:
        raise WrongState("Only a Main Bot may delegate.")
    if len(chain_of(terms)) >= MAX_DEPTH:
        raise WrongState(f"A task may pass through at most {MAX_DEPTH} Bots. Do this one yourself.")
    if children >= MAX_CHILDREN:
        raise WrongState(f"One turn may delegate at most {MAX_CHILDREN} tasks.")
