"""What one call cost, and how we know, or why we do not."""

import math
import re
from typing import Any, Literal

from attrs import evolve, frozen

from botledger.domain.call import Reply
from botledger.domain.money import ZERO, Usd, tidy
from botledger.domain.pricing import Price, Rates, Usage
from botledger.domain.route import Route

Known = Literal[
    "reported", "settings", "catalogue", "free", "unbilled", "reconciled", "subscription"
]
Unknown = Literal[
    "no-reply", "usage-missing", "price-missing", "model-unmatched", "model-unverified", "partial"
]


@frozen
class Bill:
    cost_usd: Usd | None
    basis: Known | Unknown
    model: str | None = None
    """The model that answered, if the provider named it."""
    usage: Usage | None = None
    rates: Rates | None = None
    raw_usage: dict[str, Any] | None = None
    partial: bool = False
    """An agent's run broke off, and `usage` is only what was seen until then."""
    at_least_usd: Usd | None = None
    """What that part cost, if that is known."""


UNBILLED = Bill(ZERO, "unbilled")
FREE = Bill(ZERO, "free")
NO_REPLY = Bill(None, "no-reply")


def bill_for(reply: Reply, route: Route | None) -> Bill:
    """The provider's own amount, else the user's price, else the list price of that very model."""
    bill = _as_reported(reply, route)
    if route and route.billing == "subscription":  # What a tool then reports is not a charge.
        return Bill(
            ZERO, "subscription", bill.model, bill.usage, None, bill.raw_usage, reply.partial
        )
    if reply.partial:
        return evolve(
            bill, cost_usd=None, basis="partial", partial=True, at_least_usd=bill.cost_usd
        )
    return bill


def _as_reported(reply: Reply, route: Route | None) -> Bill:
    usage, raw = reply.usage, _figures(reply.raw_usage)
    model = reply.model if reply.model and _MODEL.fullmatch(reply.model) else None
    if reply.reported_usd is not None:
        return Bill(tidy(reply.reported_usd), "reported", model, usage, None, raw)
    if usage is None:
        return Bill(None, "usage-missing", model, None, None, raw)
    price, basis = _price(reply, route)
    if price is None:
        return Bill(None, basis, model, usage, None, raw)
    return Bill(price.cost(usage), basis, model, usage, price.rates_for(usage.prompt), raw)


def _price(reply: Reply, route: Route | None) -> tuple[Price | None, Known | Unknown]:
    if route and route.agent:  # It may use any model, whatever it was asked for.
        if reply.model is None:
            return None, "model-unverified"
        if route.price and not _is_version_of(route.model, reply.model):
            return (
                (reply.price.checked(), "catalogue") if reply.price else (None, "model-unmatched")
            )
    if route and route.price and route.price_source == "settings":
        return route.price, "settings"
    if reply.price:
        return reply.price.checked(), "catalogue"
    if not route or not route.price:
        return None, "price-missing"
    if reply.model not in (None, route.model):
        return None, "model-unmatched"
    return (None, "price-missing") if reply.unlisted else (route.price, "catalogue")


def _is_version_of(priced: str, answered: str) -> bool:
    return bool(re.fullmatch(rf"(.+/)?{re.escape(priced)}(-\d{{4}}-?\d\d-?\d\d)?", answered))


_MODEL = re.compile(r"[\w.:/@+-]{1,200}", re.ASCII)
_CODE = re.compile(r"[\w.-]{1,40}", re.ASCII)
_MAX_DEPTH, _MAX_ITEMS = 4, 32


def _figures(raw: object, depth: int = 0) -> Any:
    """Raw usage goes in the log, which cannot be erased, so only numbers and codes are kept."""
    if isinstance(raw, int):
        return raw if abs(raw) < 2**63 else None
    if isinstance(raw, dict) and depth < _MAX_DEPTH:
        return {
            key: _figures(value, depth + 1)
            for key, value in list(raw.items())[:_MAX_ITEMS]
            if isinstance(key, str) and _CODE.fullmatch(key)
        }
    if isinstance(raw, list) and depth < _MAX_DEPTH:
        return [_figures(value, depth + 1) for value in raw[:_MAX_ITEMS]]
    if isinstance(raw, float):
        return raw if math.isfinite(raw) else None
    return raw if isinstance(raw, str) and _CODE.fullmatch(raw) else None
