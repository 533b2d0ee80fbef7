"""Forming groups, and committing their rules."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from attrs import evolve, fields_dict

from botledger.application import intake, limits
from botledger.application.bots import roster
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain.bots import bot, group
from botledger.domain.bots.group import GROUP, Formed, Group, Mode, Rules
from botledger.domain.errors import NotFound, suggest
from botledger.domain.money import Amount
from botledger.domain.request import Terms, check_choice


class GroupOptions(TypedDict, total=False):
    """The fields of `Rules` say what each means. One that is left out stays as it is."""

    admins: Sequence[str]
    mode: Mode
    max_relays: int
    max_turns: int
    daily_usd: Amount | None
    monthly_usd: Amount | None
    task_usd: Amount | None
    actor: str | None


def named(session: Session, name: str) -> Group:
    if found := session.find(GROUP, _id_of(name)):
        return found
    known = [each for _, each in session.scan(views.GROUPS)]
    advice = suggest(name, known) if known else "Make one with `botledger group create`."
    raise NotFound(f"There is no group named {name}. {advice}")


def form(session: Session, name: str, tenant: str | None, options: Mapping[str, Any]) -> Group:
    ruled, actor = _ruled(session, options), intake.actor(options.get("actor"))
    rules = Rules(**{"admins": ruled["members"][:1], **ruled})
    formed = Formed(name, Terms(tenant=tenant).tenant, rules, actor)
    return _fund(session, session.execute(GROUP, _id_of(name), group.form, formed), options)


def change(session: Session, found: Group, options: Mapping[str, Any]) -> Group:
    ruled, actor = _ruled(session, options), intake.actor(options.get("actor"))
    if "members" in ruled:  # One that leaves is no administrator any more.
        ruled.setdefault("admins", tuple(a for a in found.rules.admins if a in ruled["members"]))
    rules = evolve(found.rules, **ruled)
    return _fund(session, session.execute(GROUP, found.id, group.rule, rules, actor), options)


def _id_of(name: str) -> str:
    return bot.id_of(name, "A group's name")


def _ruled(session: Session, options: Mapping[str, Any]) -> dict[str, Any]:
    for name in options:
        check_choice(name, (*GroupOptions.__annotations__, "members"), "option")
    ruled = {name: value for name, value in options.items() if name in fields_dict(Rules)}
    for name in ("members", "admins"):
        if name in ruled:
            ids = (roster.named(session, each).id for each in intake.listed(ruled, name))
            ruled[name] = tuple(dict.fromkeys(ids))
    return ruled


def _fund(session: Session, found: Group, options: Mapping[str, Any]) -> Group:
    amounts = {name: value for name, value in options.items() if name.endswith("_usd")}
    limits.apply(
        session, intake.budget(found.scope, amounts, None), "command", options.get("actor")
    )
    return found
