"""The rules for settings, the same for a file, a dictionary and a host's own objects."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

from attrs import asdict, evolve
from cattrs import Converter

from botledger.adapters.files import child, strict_converter, structure
from botledger.adapters.settings.connectors import check_connector
from botledger.application.settings import BudgetSettings, Count, Limit, RouteSettings, Settings
from botledger.domain.attempt import TOOL_ROUTE
from botledger.domain.budget import SCOPE_KINDS, check_scope
from botledger.domain.effort.ladder import EFFORTS, check_level
from botledger.domain.errors import BadInput, suggest
from botledger.domain.pricing import MAX_TOKENS
from botledger.domain.request import MAX_OUTPUT_TOKENS, MAX_TIMEOUT_S, check_name
from botledger.domain.routing.vocabulary import CATEGORIES

SPECIALTIES = (*CATEGORIES, "general", "reasoning")
MAX_OPTION_DEPTH = 16

_STORE_URL = re.compile(r"(?!sqlite:)[a-z][a-z0-9+.-]{0,30}://")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
# Variables are made of words. Keys have a long run that mixes in digits or both letter cases.
_RANDOM_RUN = re.compile(r"(?=[^_]*\d|[^_]*[a-z][^_]*[A-Z])[^_]{20}")
_KEY_ADVICE = "Put the key in an environment variable, and give that variable's name as api_key_env"


def from_mapping(data: Mapping[str, Any]) -> Settings:
    """The settings in a dictionary that is shaped like `botledger.toml`."""
    return _checked(data)


def check(settings: Settings) -> Settings:
    """A host's own objects, validated, with each value converted to its declared type."""
    return _checked(settings)


def _checked(given: object) -> Settings:
    _refuse_written_keys(given)
    settings = structure(given, Settings, converter=_converter())
    store = settings.store
    if store not in (None, "memory") and not _STORE_URL.match(str(store)):
        raise BadInput('store must be a postgresql:// URL or "memory". Leave it out for SQLite.')
    if settings.library is not None and not (
        settings.library.strip() and settings.library.isprintable()
    ):
        raise BadInput("library must be a folder or a URL. Leave it out for the default folder.")
    for name, connector in settings.connectors.items():
        check_connector(name, connector)
    _within(settings.browser.timeout_s, 1, 300, "browser.timeout_s")
    routes = {name: _route(name, route) for name, route in settings.routes.items()}
    for name, route in routes.items():
        try:
            settings.effort.changed(route.effort)
        except BadInput as error:
            raise BadInput(f"{child('routes', name)}.effort: {error}") from None
    return evolve(settings, budget=_budget(settings.budget), routes=routes)


@cache
def _converter() -> Converter:
    converter = strict_converter()

    def limit(kind: type, value: object, _: object) -> object:
        if isinstance(value, str) and value.strip().lower() == "none":
            return "none"
        return None if value is None else converter.structure(value, kind)

    converter.register_structure_hook_func(lambda cls: cls == Limit, partial(limit, Decimal))
    converter.register_structure_hook_func(lambda cls: cls == Count, partial(limit, int))
    return converter


def _refuse_written_keys(given: object) -> None:
    """Say more than "did you mean api_key_env?", which invites pasting the key there."""
    routes = given.get("routes") if isinstance(given, Mapping) else None
    for name, route in routes.items() if isinstance(routes, Mapping) else ():
        if isinstance(route, Mapping) and "api_key" in route:
            at = child("routes", name)
            raise BadInput(f"{at}.api_key is refused: settings hold no keys. {_KEY_ADVICE}.")


def _budget(budget: BudgetSettings) -> BudgetSettings:
    _within(budget.wait_s, 0, MAX_TIMEOUT_S, "budget.wait_s")
    for scope in budget.scopes:
        _scope(scope, child("budget.scopes", scope))
    if budget.timezone is None:
        return budget
    from botledger.application.zones import zone

    try:
        return evolve(budget, timezone=zone(budget.timezone).key)
    except BadInput as error:
        raise BadInput(f"budget.timezone: {error}") from None


def _scope(scope: str, at: str) -> None:
    kind, colon, name = scope.partition(":")
    if scope.lower() == "global":
        raise BadInput(f"{at} is not needed: put the global limits directly under [budget].")
    if not colon:
        raise BadInput(f'{at} must be KIND:NAME, such as "tenant:acme", or "tenant:*" for each.')
    if kind not in SCOPE_KINDS:
        raise BadInput(f"{at} has an unknown kind of scope. {suggest(kind, SCOPE_KINDS)}")
    check_name(name, f"The name in {at}")
    check_scope(scope)
    if "*" in name and name != "*":  # It would match nobody, and so cap nobody.
        raise BadInput(f'{at} cannot be a pattern. Name one {kind}, or use "{kind}:*" for each.')


def _route(name: str, route: RouteSettings) -> RouteSettings:
    check_name(name, "A route's name")
    if name.startswith(TOOL_ROUTE):
        raise BadInput(f"A route's name cannot begin with {TOOL_ROUTE!r}, which marks tools.")
    at = child("routes", name)
    check_name(route.provider, f"{at}.provider")
    if route.model is not None:
        check_name(route.model, f"{at}.model")
    if route.base_url is not None:
        _url(route.base_url, f"{at}.base_url")
    if route.api_key_env is not None:
        _variable(route.api_key_env, f"{at}.api_key_env")
    _within(route.context_tokens, 1, MAX_TOKENS, f"{at}.context_tokens")
    _within(route.max_output_tokens, 1, MAX_OUTPUT_TOKENS, f"{at}.max_output_tokens")
    for score in ("quality", "latency", "risk"):
        _within(getattr(route, score), 0, 1, f"{at}.{score}")
    if route.price and route.price.above:
        _within(route.price.above.prompt_tokens, 1, MAX_TOKENS, f"{at}.price.above.prompt_tokens")
    for unit, most in asdict(route.quota).items():
        if most in (None, "none"):
            continue
        _within(most, 0, MAX_TOKENS, f"{at}.quota.{unit}")
        if route.billing != "subscription":
            raise BadInput(f'{at}.quota is for billing = "subscription". Limit money in [budget].')
    if route.ceiling_usd == 0:  # It would let unknown costs through while holding nothing.
        raise BadInput(f"{at}.ceiling_usd must be above 0. A free model takes a price of 0.")
    return evolve(
        route,
        efforts=route.efforts and _efforts(route.efforts, f"{at}.efforts"),
        specialties=_among(route.specialties, SPECIALTIES, f"{at}.specialties"),
        options=_plain(route.options, f"{at}.options"),
    )


def _within(value: float | None, least: int, most: int, at: str) -> None:
    if value is not None and not least <= value <= most:
        raise BadInput(f"{at} must be from {least} to {most:,}, not {value}.")


def _efforts(names: tuple[str, ...], at: str) -> tuple[str, ...]:
    """The usual names are put in order. With others among them, they must be given least first."""
    levels = tuple(dict.fromkeys(name.strip().lower() for name in names))
    for level in levels:
        check_level(level, f"A level in {at}")
    return _among(levels, EFFORTS, at) if set(levels) <= set(EFFORTS) else levels


def _among(names: tuple[str, ...], known: tuple[str, ...], at: str) -> tuple[str, ...]:
    """The names in the order of `known`, each once, whatever their letter case."""
    lowered = [name.strip().lower() for name in names]
    for name in lowered:
        if name not in known:
            raise BadInput(f"{at} cannot include {name!r:.60}. {suggest(name, known)}")
    return tuple(name for name in known if name in lowered)


def _url(url: str, at: str) -> None:
    """No message shows the URL, which may hold a password or a key."""
    try:
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        whole = False
    if not whole or " " in url or not url.isprintable():
        raise BadInput(f"{at} must be a whole URL, such as http://127.0.0.1:8000/v1.")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise BadInput(f"{at} cannot have a user, a password, a ? or a #. {_KEY_ADVICE}.")


def _variable(name: str, at: str) -> None:
    if not _VARIABLE.fullmatch(name) or _RANDOM_RUN.search(name):
        raise BadInput(
            f"{at} must be the name of an environment variable, such as MY_KEY, with no $. "
            "Put the key itself in that variable."
        )


def _plain(value: Any, at: str, depth: int = 0) -> Any:
    """Options are not money, and may go into JSON: their decimals become floats again."""
    if depth > MAX_OPTION_DEPTH:
        raise BadInput(f"{at} is nested more than {MAX_OPTION_DEPTH} deep. Flatten it.")
    if isinstance(value, Mapping):
        return {key: _plain(item, at, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, at, depth + 1) for item in value]
    return float(value) if isinstance(value, Decimal) else value
