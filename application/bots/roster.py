"""Making Bots, and committing their bindings."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from attrs import evolve, fields_dict, frozen

from botledger.application import intake, limits
from botledger.application.bots.toolbox import Toolbox
from botledger.application.log import views
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.routes import RouteTable
from botledger.domain.bots import bot, hosts
from botledger.domain.bots.bot import BOT, MAX_ROLE_CHARS, Bindings, Bot
from botledger.domain.errors import BadInput, NotFound, suggest
from botledger.domain.money import Amount
from botledger.domain.pricing import Price, Tier
from botledger.domain.request import check_choice
from botledger.domain.route import Route


class BotOptions(TypedDict, total=False):
    """The fields of `Bindings` say what each means. One that is left out stays as it is."""

    role: str | None
    avatar: str | None
    price: Price | Mapping[str, Any] | None
    tools: Sequence[str]
    trusted: Sequence[str]
    folders: Sequence[str | os.PathLike[str]]
    hosts: Sequence[str]
    edit: bool
    main: bool
    enabled: bool
    concurrency: int
    max_steps: int
    patience_s: int
    trim: bool
    live_state: bool
    daily_usd: Amount | None
    monthly_usd: Amount | None
    task_usd: Amount | None
    actor: str | None


@frozen(kw_only=True)
class Profile:
    name: str
    role: str | None
    avatar: str | None
    version: int
    """Of the bindings."""
    bindings: Bindings
    open_turns: int


def named(session: Session, name: str) -> Bot:
    if found := session.find(BOT, bot.id_of(name)):
        return found
    known = [each.name for _, each in session.scan(views.BOTS)]
    advice = suggest(name, known) if known else "Make one with `botledger bot create`."
    raise NotFound(f"There is no Bot named {name}. {advice}")


async def exists(journal: Journal, name: str) -> bool:
    """Raises NotFound, with the nearest name, rather than say no."""
    return bool(await journal.read(lambda session: named(session, name)))


def profile(session: Session, found: Bot) -> Profile:
    return Profile(
        name=found.name,
        role=role_of(session, found),
        avatar=found.avatar,
        version=found.version,
        bindings=found.bindings,
        open_turns=session.get(views.OPEN_TURNS, found.id) or 0,
    )


def role_of(session: Session, found: Bot) -> str | None:
    return session.text(bot.text_owner(found.id), found.role, str)


def priced(route: Route, found: Bot) -> Route:
    if own := found.bindings.price:
        route = evolve(route, price=own, price_source="settings")
    if route.price and route.cache_write_factor:
        route = evolve(route, price=route.price.with_cache_write(route.cache_write_factor))
    return route


class Change:
    """An owner's change to a Bot, checked as far as it can be before the commit."""

    def __init__(self, options: Mapping[str, Any], table: RouteTable, toolbox: Toolbox) -> None:
        known = (*BotOptions.__annotations__, "route")
        for name in options:
            check_choice(name, known, "option")
        self._table = table
        self._is_remote = toolbox.connectors.claims
        self._actor = intake.actor(options.get("actor"))
        self._amounts = {k: v for k, v in options.items() if k.endswith("_usd")}
        self._texts = {k: _text(k, options[k], table) for k in ("role", "avatar") if k in options}
        self._bound = {k: v for k, v in options.items() if k in fields_dict(Bindings)}
        if "route" in options:
            check_choice(options["route"], tuple(table.routes), "route")
        for name in ("tools", "trusted", "folders"):
            if name in options:
                each = intake.folder if name == "folders" else toolbox.check_name
                self._bound[name] = tuple(dict.fromkeys(map(each, intake.listed(options, name))))
        if "hosts" in options:
            granted = map(hosts.grant, intake.listed(options, "hosts"))
            self._bound["hosts"] = tuple(dict.fromkeys(granted))
        if options.get("price") is not None:
            self._bound["price"] = _price(options["price"])

    def apply(self, session: Session, found: Bot) -> Profile:
        bound = dict(self._bound)
        if "tools" in bound:  # Revoking a tool takes back the trust in it too.
            bound.setdefault(
                "trusted", tuple(t for t in found.bindings.trusted if t in bound["tools"])
            )
            bound["grants"] = tuple(g for g in found.bindings.grants if g.name in bound["tools"])
            for name in set(bound["tools"]) - {grant.name for grant in bound["grants"]}:
                if self._is_remote(name):
                    raise BadInput(f"Grant {name:.70} with `botledger connector grant`.")
        if bound.get("route", found.bindings.route) != found.bindings.route:
            bound.setdefault("price", None)  # A price is that of one route.
        bindings = self._table.clean(evolve(found.bindings, **bound))
        role, avatar = found.role, self._texts.get("avatar", found.avatar)
        if "role" in self._texts and self._texts["role"] != role_of(session, found):
            text = self._texts["role"]
            role = session.keep(bot.text_owner(found.id), text) if text else None
        session.execute(BOT, found.id, bot.describe, role, avatar)
        found = session.execute(BOT, found.id, bot.bind, bindings, self._actor)
        limits.apply(
            session, intake.budget(found.scope, self._amounts, None), "command", self._actor
        )
        return profile(session, found)


def _text(name: str, value: object, table: RouteTable) -> str | None:
    if not isinstance(value, str | None) or len(value or "") > MAX_ROLE_CHARS:
        raise BadInput(f"{name} must be text of at most {MAX_ROLE_CHARS:,} characters.")
    return table.clean(value) if value else None


def _price(given: Price | Mapping[str, Any]) -> Price:
    try:
        if isinstance(given, Mapping):
            above = given.get("above")
            given = Price(**{**given, "above": Tier(**above) if above else None})
        return given.checked()
    except (TypeError, AttributeError):
        raise BadInput(
            'price must be like {"input": 1, "output": 5}, for a million tokens.'
        ) from None
