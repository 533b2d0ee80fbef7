from datetime import datetime
from decimal import Decimal

import pytest
from genai_prices import Usage as TheirUsage
from genai_prices import calc_price
from genai_prices.data import providers

from botledger.adapters.providers.catalogue import dearest_price, list_price
from botledger.adapters.providers.presets import PRESETS
from botledger.domain.pricing import Usage

MONDAY = "2026-11-02T12:00Z"
VENDORS = sorted({preset.catalogue for preset in PRESETS.values() if preset.catalogue})


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def price(vendor, model, at=MONDAY, **terms):
    return list_price(vendor, model, moment(at), terms)


def models_of(vendor):
    return [m.id for provider in providers if provider.id == vendor for m in provider.models]


@pytest.mark.parametrize(
    ("vendor", "model"),
    [
        ("anthropic", "claude-sonnet-4-5-my-finetune"),
        ("anthropic", "claude-sonnet-4-55"),
        ("anthropic", "gpt-5"),
        ("deepseek", "deepseek-v4-flash-mine"),
        ("openai", "gpt-5-0101"),
        ("openrouter", "allenai/molmo-7b-d:free"),  # Listed without rates.
        ("openai", "gpt-4o-search-preview"),  # Each call pays for a search too.
        ("openrouter", "perplexity/sonar"),
    ],
)
def test_a_loose_match_or_an_incomplete_price_is_unknown(vendor, model):
    assert price(vendor, model) is None
    assert dearest_price(vendor, model, moment(MONDAY)) is None


@pytest.mark.parametrize(
    ("vendor", "snapshot", "alias"),
    [
        ("anthropic", "claude-sonnet-4-5-20250929", "claude-sonnet-4-5"),
        ("anthropic", "claude-3-5-haiku-20241022", "claude-3-5-haiku-latest"),
        ("openai", "gpt-4o-2024-08-06", "gpt-4o"),
        ("google", "models/gemini-2.0-flash-001", "gemini-2.0-flash"),
    ],
)
def test_a_snapshot_has_its_aliass_price(vendor, snapshot, alias):
    assert price(vendor, snapshot) == price(vendor, alias) is not None


def test_a_snapshot_with_a_price_of_its_own_keeps_it():
    assert price("openai", "gpt-4o-2024-05-13").input > price("openai", "gpt-4o").input


def test_deepseeks_peak_hours_are_on_weekdays_only_and_the_hold_assumes_them():
    def rate(at):
        return price("deepseek", "deepseek-v4-flash", at).output

    assert rate("2026-11-02T02:00Z") == Decimal("1.2")
    assert rate("2026-11-02T04:00Z") == rate("2026-11-07T02:00Z") == Decimal("0.6")
    held = dearest_price("deepseek", "deepseek-v4-flash", moment("2026-11-07T12:00Z"))
    assert held.output == Decimal("1.2")


def test_a_hold_covers_an_announced_rise_but_not_a_price_that_is_over():
    assert price("openai", "gpt-5.6-sol").output == 20
    assert dearest_price("openai", "gpt-5.6-sol", moment(MONDAY)).output == 30
    assert dearest_price("openai", "o3", moment(MONDAY)).output == 8


def test_special_terms_have_their_own_price_or_none():
    usual = price("openai", "gpt-5.5")
    assert price("openai", "gpt-5.5", service_tier="default") == usual
    assert price("openai", "gpt-5.5", service_tier="priority").output > usual.output
    assert price("openai", "gpt-5.5", service_tier="scale") is None
    assert price("anthropic", "claude-opus-5", inference_geo="us").output == Decimal("27.5")


@pytest.mark.parametrize("vendor", VENDORS)
def test_no_later_call_costs_more_than_was_held(vendor):
    times = [MONDAY, "2026-11-03T02:00Z", "2026-12-15T07:00Z", "2027-06-01T20:00Z"]
    held = {m: p for m in models_of(vendor) if (p := dearest_price(vendor, m, moment(MONDAY)))}
    assert held
    for model, dearest in held.items():
        for listed in {price(vendor, model, at) for at in times}:
            for prompt in (1000, 150_000, 500_000):
                assert listed.worst_case(prompt, 999) <= dearest.worst_case(prompt, 999), model


@pytest.mark.parametrize("name", [name for name in PRESETS if PRESETS[name].catalogue])
@pytest.mark.parametrize("prompt", [2000, 100_000, 199_999, 200_000, 272_000, 272_001])
def test_costs_agree_with_the_catalogues_own_calculator(name, prompt):
    vendor, at = PRESETS[name].catalogue, datetime.fromisoformat(MONDAY)
    usage = TheirUsage(input_tokens=prompt, output_tokens=500, cache_read_tokens=1000)
    for model in PRESETS[name].models:
        theirs = calc_price(usage, model, provider_id=vendor, genai_request_timestamp=at)
        assert price(vendor, model).cost(Usage(prompt - 1000, 500, 1000)) == theirs.total_price
