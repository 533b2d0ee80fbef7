"""List prices, from the data that ships with genai-prices. Nothing is fetched.

Only its data is used. Its own look-up takes any name that merely starts like a model's, and prices
an entry without rates at $0. Here both are unknown.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time
from functools import cache, lru_cache

from attrs import evolve
from genai_prices import types as prices
from genai_prices.data import providers

from botledger.domain.money import Usd, multiply, tidy
from botledger.domain.pricing import Price, Rates, Tier

_RATES = [f"{r}_mtok" for r in ("input", "output", "cache_read", "cache_write", "cache_write_1h")]

# A text call to these pays more than its token rates: by the request, or for calls of its own.
_OTHER_FEES = ("requests_kcount", "output_reasoning_mtok")
_AGENTS = re.compile(r"-search|deep-research|sonar|-online|multi-agent")

_DATED = re.compile(r"[-@]20\d\d-?[01]\d-?[0-3]\d$")
_VERSIONED = re.compile(r"-([01]\d[0-3]\d|00\d|latest)$")

_USUAL_TERMS = frozenset({"auto", "default", "standard", "unspecified", "global", "not_available"})

# DeepSeek has no peak hours at weekends, which the data cannot say. Its peak hours fall on the same
# day in Beijing as in UTC.
_WEEKENDS_OFF_PEAK_SINCE = {"deepseek": date(2026, 8, 23)}

# An Anthropic workspace can default to inference in the US, at a premium that the data lacks.
_US_ONLY, _US_PREMIUM = ("inference_geo", "us"), Usd("1.1")


def context_tokens(vendor: str, model: str) -> int | None:
    entry = _find(vendor, model)
    return entry.context_window if entry else None


def list_price(vendor: str, model: str, at: float, terms: Mapping[str, str]) -> Price | None:
    """The price of a call at that Unix time, on those terms, such as a service tier."""
    special = frozenset(term for term in terms.items() if term[1] not in _USUAL_TERMS)
    return _list_price(vendor, model, int(at // 60), special)


def dearest_price(vendor: str, model: str, since: float) -> Price | None:
    """A price that no call from now on can exceed: at any hour, and after any announced change."""
    if (entry := _find(vendor, model)) is None:
        return None
    moments = _turning_points(entry, datetime.fromtimestamp(since, UTC).date())
    found = {_convert(entry.get_prices(moment), Usd(1)) for moment in moments}
    known = [price for price in found if price is not None]
    if len(known) < len(found):
        return None
    if len(known) == 1:
        return known[0]
    starts = [price.above.prompt_tokens for price in known if price.above]
    long = _highest([*known, *(price.above for price in known if price.above)])
    above = Tier(*long, prompt_tokens=min(starts)) if starts else None
    return Price(*_highest(known), above=above)


@lru_cache(maxsize=256)
def _list_price(
    vendor: str, model: str, minute: int, terms: frozenset[tuple[str, str]]
) -> Price | None:
    if (entry := _find(vendor, model)) is None:
        return None
    moment = datetime.fromtimestamp(minute * 60, UTC)
    if moment.weekday() >= 5 and moment.date() >= _WEEKENDS_OFF_PEAK_SINCE.get(vendor, date.max):
        moment = moment.replace(hour=0)  # An off-peak hour.
    factor, terms = _US_PREMIUM if _US_ONLY in terms else Usd(1), terms - {_US_ONLY}
    if terms and not any(
        variant.when == dict(terms)
        and (not variant.constraint or variant.constraint.active(moment))
        for variant in entry.price_variants or ()
    ):
        return None
    return _convert(entry.get_prices(moment, dict(terms)), factor)


def _find(vendor: str, model: str) -> prices.ModelInfo | None:
    """The entry with that very name, or the one of which it names a snapshot."""
    names, name = _names(vendor), model.lower().removeprefix("models/")
    if _AGENTS.search(name):
        return None
    if entry := names.get(name) or names.get(_DATED.sub("", name)):
        return entry
    # A short suffix may mark a snapshot with a price of its own, so the data must agree.
    entry = names.get(_VERSIONED.sub("", name))
    return entry if entry and entry.match.is_match(name) else None


@cache
def _names(vendor: str) -> dict[str, prices.ModelInfo]:
    [entries] = [provider.models for provider in providers if provider.id == vendor]
    aliases = {name: entry for entry in reversed(entries) for name in _spellings(entry.match)}
    return {name.lower(): entry for name, entry in (aliases | {e.id: e for e in entries}).items()}


def _spellings(clause: prices.MatchLogic) -> Iterator[str]:
    match clause:
        case prices.ClauseOr(clauses):
            for inner in clauses:
                yield from _spellings(inner)
        case prices.ClauseEquals(name) | prices.ClauseStartsWith(name):
            yield name


def _turning_points(entry: prices.ModelInfo, today: date) -> list[datetime]:
    days, hours = {today}, {time(0)}
    for conditional in entry.prices if isinstance(entry.prices, list) else ():
        match conditional.constraint:
            case prices.StartDateConstraint(day) if day > today:
                days.add(day)
            case prices.TimeOfDateConstraint(start, end):
                hours |= {start, end}
    return [datetime.combine(day, hour, hour.tzinfo or UTC) for day in days for hour in hours]


def _convert(listed: prices.ModelPrice, factor: Usd) -> Price | None:
    given = vars(listed)
    rates = [given.get(name) for name in _RATES]
    starts = {t.start for r in rates if isinstance(r, prices.TieredPrices) for t in r.tiers}
    if None in rates[:2] or len(starts) > 1 or any(given.get(fee) for fee in _OTHER_FEES):
        return None
    short, long = zip(*(_short_and_long(rate, factor) for rate in rates), strict=True)
    above = Tier(*long, prompt_tokens=starts.pop()) if starts else None
    return evolve(Price(*short), above=above)


def _short_and_long(
    rate: Usd | prices.TieredPrices | None, factor: Usd
) -> tuple[Usd | None, Usd | None]:
    if rate is None:
        return None, None
    short, tiers = (rate.base, rate.tiers) if isinstance(rate, prices.TieredPrices) else (rate, [])
    long = tiers[0].price if tiers else short
    return tidy(multiply(short, factor)), tidy(multiply(long, factor))


def _highest(candidates: Sequence[Rates]) -> tuple[Usd, Usd, Usd, Usd, Usd]:
    rows = [(rates.input, rates.output, *rates.cache_rates()) for rates in candidates]
    given, made, read, write, write_1h = map(max, zip(*rows, strict=True))
    return given, made, read, write, write_1h
