"""From the keyword arguments of `preview`, `run` and `submit` to a Request and its Terms."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypedDict

from attrs import fields_dict

from botledger.application.checks import Answer, Check, Functions
from botledger.application.settings import BudgetSettings, LimitSettings
from botledger.domain.budget import GLOBAL, check_scope
from botledger.domain.errors import BadInput, suggest
from botledger.domain.money import Amount, usd
from botledger.domain.request import (
    Message,
    Mode,
    Preference,
    Preset,
    Request,
    Step,
    Terms,
    check_name,
)


class TermOptions(TypedDict, total=False):
    tenant: str | None
    project: str | None
    actor: str | None
    labels: Mapping[str, str] | None
    timeout: float | None
    deadline: datetime | timedelta | float | None
    store_text: bool


class TurnOptions(TermOptions, total=False):
    max_usd: Amount | None
    ceiling_usd: Amount | None


class Options(TurnOptions, total=False):
    """The fields of `Request` and `Terms` say what each means. None is the default."""

    messages: Sequence[Message | Mapping[str, str]] | None
    system: str | None
    schema: Mapping[str, Any] | None
    preset: Preset | None
    mode: Mode | None
    route: str | None
    effort: str | None
    max_output_tokens: int | None
    criteria: Sequence[str] | None
    steps: Sequence[Step | Mapping[str, Any]] | None
    pins: Mapping[str, str] | None
    cheapest: bool
    escalate: bool
    review: bool
    final_answer: bool
    folder: str | os.PathLike[str] | None
    edit: bool
    billing: Preference | None
    check: Check | None
    answer: Answer | None


_TERMS = frozenset(fields_dict(Terms)) - {"bot", "group", "via", "root"}
_KNOWN = _TERMS | (frozenset(fields_dict(Request)) - {"functions"}) | {"check", "answer"}
_MAX_DEADLINE = timedelta(days=366)


def read(task: str | None, options: Mapping[str, Any], now: datetime) -> tuple[Request, Terms]:
    for name in options:
        if name not in _KNOWN:
            raise BadInput(f"Unknown option {name!r}. {suggest(name, _KNOWN)}")
    asked = {k: v for k, v in options.items() if v is not None and k not in _TERMS}
    if functions := Functions(asked.pop("check", None), asked.pop("answer", None)).names:
        asked["functions"] = functions
    messages = [_message(message) for message in listed(asked, "messages")]
    if task is not None:
        messages.append(("user", task))
    # Chat histories carry the system prompt as their first message.
    if messages and messages[0][0] in ("system", "developer") and "system" not in asked:
        asked["system"] = messages.pop(0)[1]
    asked["messages"] = tuple(Message(*message) for message in messages)
    if "criteria" in asked:
        asked["criteria"] = tuple(listed(asked, "criteria"))
    if "steps" in asked:
        asked["steps"] = tuple(_step(step) for step in listed(asked, "steps"))
    if "folder" in asked:
        asked["folder"] = folder(asked["folder"])
    for name in ("schema", "pins"):
        if name in asked:
            asked[name] = _mapping(asked[name], name)
    return Request(**asked), terms({k: v for k, v in options.items() if k in _TERMS}, now)


def terms(options: Mapping[str, Any], now: datetime) -> Terms:
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name not in _TERMS:
            raise BadInput(f"Unknown option {name!r}. {suggest(name, _TERMS)}")
        if name.endswith("_usd"):
            given[name] = usd(value, name)
        elif name == "labels":
            given[name] = _mapping(value, name)
        elif name == "deadline":
            given[name] = _deadline(value, now)
    return Terms(**given)


def folder(path: str | os.PathLike[str]) -> str:
    """Links are followed now, so that one changed later cannot move the grant."""
    try:
        found = Path(path).expanduser().resolve()
        if path and found.is_dir():
            return str(found)
    except (TypeError, ValueError, RuntimeError, OSError):
        pass
    raise BadInput(f"There is no folder {str(path)!r:.200}. Make it first.")


def listed(asked: Mapping[str, Any], name: str) -> Sequence[Any]:
    value = asked.get(name, ())
    if not isinstance(value, list | tuple):
        raise BadInput(f"{name} must be a list, not {type(value).__name__}.")
    return value


def _mapping(value: object, name: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise BadInput(f"{name} must be a dict, not {type(value).__name__}.")
    return dict(value)


def _message(message: object) -> tuple[Any, Any]:
    match message:
        case Message(role, text):
            return role, text
        case {"role": role, "content": text} | {"role": role, "text": text}:
            return role, text
    raise BadInput('Each message must be like {"role": "user", "content": "Hello"}.')


def _step(step: object) -> Step:
    match step:
        case Step():
            return Step(step.id, step.task, _after(step.after), step.route)
        case {"id": str(id), "task": str(task), **rest} if set(rest) <= {"after", "route"}:
            return _step(Step(id, task, **rest))  # type: ignore[arg-type]
    raise BadInput('Each step must be like {"id": "b", "task": "...", "after": ["a"]}.')


def _after(ids: str | Sequence[str] | None) -> tuple[str, ...]:
    return (ids,) if isinstance(ids, str) else tuple(ids or ())


def _deadline(value: object, now: datetime) -> datetime:
    match value:
        case datetime() if value.tzinfo:
            return value
        case timedelta() if timedelta(0) < value <= _MAX_DEADLINE:
            return now + value
        case int() | float() if 0 < value <= _MAX_DEADLINE.total_seconds():
            return now + timedelta(seconds=value)
    raise BadInput(
        f"deadline must be a time with a zone, or seconds from now up to a year, not {value!r}."
    )


def actor(name: str | None) -> str | None:
    if name is not None:
        check_name(name, "actor")
    return name


def span(since: datetime, until: datetime) -> tuple[datetime, datetime]:
    for instant in (since, until):
        if not isinstance(instant, datetime) or instant.tzinfo is None:
            raise BadInput(f"since and until must be times with a zone, not {instant!r}.")
    return since, until


def budget(
    scope: str, amounts: Mapping[str, Amount | None], timezone: str | None
) -> BudgetSettings:
    check_scope(scope)
    if timezone is not None and scope != GLOBAL:
        raise BadInput("All scopes share one time zone. Set it without a scope.")
    given: dict[str, Any] = {
        name: "none" if str(amount).strip().lower() == "none" else usd(amount, name)
        for name, amount in amounts.items()
        if amount is not None
    }
    return BudgetSettings(timezone=timezone, scopes={scope: LimitSettings(**given)})
