"""A route at a vendor: a preset, with the route's settings laid over it."""

import os
import re
import time
from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from urllib.parse import urlsplit

from attrs import evolve, frozen

from botledger.adapters.providers.dialects.base import Dialect, Json
from botledger.adapters.providers.dialects.chat import Chat
from botledger.adapters.providers.dialects.history import is_claude
from botledger.adapters.providers.efforts import known_efforts
from botledger.adapters.providers.http import HttpProvider, is_sendable
from botledger.application.ports.provider import ModelFacts, OnText, Provider, Unbilled
from botledger.application.settings import RouteSettings
from botledger.domain.call import Call, Reply
from botledger.domain.errors import BadInput, suggest
from botledger.domain.pricing import FREE, Price
from botledger.domain.request import check_choice

_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_PAID_HOSTS = re.compile(r"(.*\.)?ollama\.com\.?")

ASSUMED_REASONING_TOKENS = 256_000
"""What is held for reasoning that neither the output limit nor a known context window bounds."""

CLAUDE_CACHE_WRITE = Decimal("1.25")
"""Times the input rate, for the five-minute cache that a conversation asks for."""


@frozen(kw_only=True)
class Preset:
    dialect: Dialect
    base_url: str
    key_env: str | None = None
    catalogue: str | None = None
    """The vendor's id in the price catalogue."""
    models: tuple[str, ...] = ()
    """Suggestions, cheapest first."""
    elsewhere: Dialect | None = None
    """A generic preset's dialect at any other address, where nothing is known about the model."""
    unbounded: str | None = None
    """Matches the models whose reasoning the output limit does not cover."""
    free_unless: str | None = None
    """Its models run on the user's own machines, but for those that this matches."""
    api_path: str = ""
    """What the vendor's own SDK leaves out of its base URL."""
    takes_max_price: bool = False
    """It picks among upstream providers with their own prices, and can be told the most to pay."""


class VendorProvider(Provider):
    def __init__(self, preset: Preset, settings: RouteSettings) -> None:
        if not settings.model:
            raise BadInput(f'The route names no model. Add one, as model = "{preset.models[0]}".')
        self._preset, self._model, self._own_price = preset, settings.model, settings.price
        self._own_context = settings.context_tokens
        url = preset.base_url if settings.base_url is None else settings.base_url.strip()
        origin = _origin(url)
        self._base_url = url.rstrip("/").removesuffix(preset.api_path) + preset.api_path

        # The vendor's key goes to the vendor alone, unless the route names its variable.
        at_home = origin == _origin(preset.base_url)
        key_env = settings.api_key_env or (preset.key_env if at_home else None)
        self._key, self._unavailable = _read_key(key_env) if key_env else (None, None)

        generic = None if at_home else preset.elsewhere
        self._dialect = _with_options(generic or preset.dialect, settings.options)
        self._vendor = None if generic else preset.catalogue
        self._is_free = preset.free_unless is not None and not (
            re.search(preset.free_unless, self._model.lower()) or _PAID_HOSTS.fullmatch(origin[1])
        )

    def describe(self) -> ModelFacts:
        return self._facts

    async def prepare(self) -> None:
        await self._http.prepare()

    async def complete(self, call: Call, on_text: OnText) -> Reply:
        if self._unavailable:
            raise Unbilled(self._unavailable)
        return await self._http.complete(call, on_text)

    async def aclose(self) -> None:
        if "_http" in vars(self):
            await self._http.aclose()

    @cached_property
    def _facts(self) -> ModelFacts:
        price, context = FREE if self._is_free else None, None
        unbounded = self._preset.unbounded and re.search(self._preset.unbounded, self._model)
        if self._vendor and (self._own_price is None or unbounded):
            from botledger.adapters.providers import catalogue

            context = catalogue.context_tokens(self._vendor, self._model)
            price = catalogue.dearest_price(self._vendor, self._model, time.time())
        # Reasoning must fit the model's real window, which a smaller setting does not shrink.
        window = max(context or 0, self._own_context or 0) or ASSUMED_REASONING_TOKENS
        return ModelFacts(
            price=price,
            context_tokens=context,
            extra_output_tokens=window if unbounded else 0,
            cache_write_factor=CLAUDE_CACHE_WRITE if is_claude(self._model) else None,
            efforts=known_efforts(self._model) if self._vendor else None,
            unavailable=self._unavailable,
            secrets=(self._key,) if self._key else (),
        )

    @cached_property
    def _http(self) -> HttpProvider:
        dialect = self._dialect
        if self._preset.takes_max_price and isinstance(dialect, Chat):
            rules = _upstream_rules(self._own_price or self._facts.price)
            dialect = evolve(dialect, extra={"provider": rules})
        list_price = self._list_price if self._own_price is None else None
        return HttpProvider(dialect, self._base_url, self._key, list_price=list_price)

    def _list_price(self, model: str, at: float, terms: Mapping[str, str]) -> Price | None:
        if self._vendor is None:
            return FREE if self._is_free else None
        from botledger.adapters.providers import catalogue

        return catalogue.list_price(self._vendor, model, at, terms)


def _origin(url: str) -> tuple[str, str, int]:
    """The message never quotes the address, which may hold a password."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme, 0)
        plain = url.isprintable() and not re.search(r"[ ?#]", url) and "@" not in parts.netloc
        if plain and parts.hostname and parts.scheme in ("http", "https"):
            return parts.scheme, parts.hostname, port
    except ValueError:
        pass
    raise BadInput(
        "base_url must be an address such as https://example.com/v1, with no password or query. "
        "A key goes in the variable that api_key_env names."
    )


def _read_key(name: str) -> tuple[str | None, str | None]:
    """The key, and why it cannot be used."""
    # People paste the key itself here, and that must not be echoed as a variable's name.
    if name not in os.environ and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+\d{0,2}", name):
        return None, "api_key_env names no variable. Give the name of one, not the key itself."
    key = os.environ.get(name, "").strip()
    if not key:
        return None, f"{name} is not set. Put the key in that environment variable."
    if not is_sendable(key):
        return key, f"{name} holds a space, a line break or a non-ASCII character. Set it again."
    return key, None


def _with_options(dialect: Dialect, options: Json) -> Dialect:
    known = ("limit_field",) if isinstance(dialect, Chat) else ()
    for name in options:
        if name not in known:
            raise BadInput(f"Unknown option {name!r:.60}. {suggest(name, known)}")
    if isinstance(dialect, Chat) and options:
        check_choice(options["limit_field"], _LIMIT_FIELDS, "limit_field")
        return evolve(dialect, limit_field=options["limit_field"])
    return dialect


def _upstream_rules(price: Price | None) -> Json:
    """Only an upstream provider that honours the output limit, at the rates that were held."""
    rules: Json = {"require_parameters": True}
    if price is not None:
        rules["max_price"] = {"prompt": float(price.input), "completion": float(price.output)}
    return rules
