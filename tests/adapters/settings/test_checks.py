import decimal
import json
import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger.adapters.settings import check, from_mapping
from botledger.application.settings import BudgetSettings, LimitSettings, RouteSettings, Settings
from botledger.domain.errors import BadInput
from botledger.domain.pricing import Price, Tier


def route(**fields):
    return {"routes": {"a": {"provider": "openai-chat", **fields}}}


def budget(**fields):
    return {"budget": fields}


def refusal(data):
    with pytest.raises(BadInput) as caught:
        from_mapping(data)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({"budgets": {}}, "Unknown setting budgets. Did you mean 'budget'?"),
        (budget(Daily_USD=1), "budget.Daily_USD. Did you mean 'daily_usd'?"),
        (route(modle="x"), "routes.a.modle. Did you mean 'model'?"),
        (route(price={"input": 1, "ouput": 1}), "routes.a.price.ouput. Did you mean 'output'?"),
        (route(price={"input": 1}), "routes.a.price.output is missing"),
        ({"routes": {"a.b": {}}}, 'routes."a.b".provider is missing'),
        ({"routes": [{"provider": "x"}]}, "routes must be a table, not a list"),
        ({"routes": {" a": {"provider": "x"}}}, "A route's name must be"),
        (route(price={"input": -1, "output": 1}), "routes.a.price.input must be between 0"),
        (route(price={"input": 1, "output": float("nan")}), "price.output must be between 0"),
        (route(price=2), "routes.a.price must be a table"),
        (route(ceiling_usd=0), "ceiling_usd must be above 0"),
        (route(quality=80), "routes.a.quality must be from 0 to 1"),
        (route(risk=float("nan")), "routes.a.risk must be from 0 to 1"),
        (route(quality="0.8"), "must be a number, not text"),
        (route(max_output_tokens=0), "max_output_tokens must be from 1"),
        (route(context_tokens=True), "must be a whole number, not true or false"),
        (route(context_tokens=1.5), "must be a whole number"),
        (route(model=4), "routes.a.model must be text"),
        (route(efforts="low"), "efforts must be a list, not text"),
        (route(efforts=["low", 2]), "routes.a.efforts[1] must be text"),
        (route(efforts=["hihg"]), "Did you mean 'high'?"),
        (route(specialties=["coding"]), "Did you mean 'code'?"),
        (route(base_url="localhost:8000/v1"), "base_url must be a whole URL"),
        (route(base_url="http://localhost:port"), "base_url must be a whole URL"),
        (route(api_key_env="$MY_KEY"), "with no $"),
        (budget(daily_usd="5,50"), "budget.daily_usd must be a number"),
        (budget(daily_usd=True), "budget.daily_usd must be a number"),
        (budget(monthly_usd=float("inf")), "budget.monthly_usd must be between 0"),
        (budget(wait_s=-1), "budget.wait_s must be from 0"),
        (budget(timezone="Tokyo"), "Did you mean 'Asia/Tokyo'?"),
        (budget(timezone="../../etc/passwd"), "Use an IANA name"),
        (budget(scopes={"global": {}}), "directly under [budget]"),
        (budget(scopes={"acme": {}}), "must be KIND:NAME"),
        (budget(scopes={"tennant:acme": {}}), "Did you mean 'tenant'?"),
        (budget(scopes={"tenant: acme": {}}), "no space at either end"),
        (budget(scopes={"tenant:a*": {}}), "cannot be a pattern"),
        (budget(scopes={"bot:*": {"timezone": "UTC"}}), 'setting budget.scopes."bot:*".timezone'),
        ({"store": "ledger.db"}, "store must be a postgresql:// URL"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_path_and_the_cause(data, said):
    assert said in refusal(data)


@pytest.mark.parametrize(
    "secret",
    ["sk-made-up-0123", "gsk_madeUp0123456789madeUp", "AIzaMadeUpMadeUpMadeUpMadeUp", "ab12" * 8],
)
def test_a_key_in_the_settings_is_refused_and_never_echoed(secret):
    for data in (
        route(api_key=secret),
        route(api_key_env=secret),
        route(api_key_env=[secret]),
        route(base_url=f"https://me:{secret}@example.org/v1"),
        route(base_url=f"https://example.org/v1?key={secret}"),
        {"store": f"me:{secret}@example.org"},
    ):
        assert secret not in refusal(data)


@pytest.mark.parametrize("name", ["K", "my_key", "ACME_PRODUCTION_EU_WEST_1_OPENAI_API_KEY_2027"])
def test_ordinary_variable_names_are_not_taken_for_keys(name):
    assert from_mapping(route(api_key_env=name)).routes["a"].api_key_env == name


def test_names_are_read_in_any_letter_case():
    settings = from_mapping(
        budget(timezone="america/new york", daily_usd="None") | route(efforts=["MAX", "Low", "low"])
    )
    assert settings.budget == BudgetSettings(timezone="America/New_York", daily_usd="none")
    assert settings.routes["a"].efforts == ("low", "max")


def test_no_efforts_is_not_the_same_as_unknown_efforts():
    assert from_mapping(route(efforts=[])).routes["a"].efforts == ()
    assert from_mapping(route()).routes["a"].efforts is None


def test_a_hosts_objects_are_converted_like_the_file():
    tier = {"input": 2, "output": "3", "prompt_tokens": 9}
    settings = check(
        Settings(
            budget=BudgetSettings(daily_usd=0.1, scopes={"tenant:*": LimitSettings(task_usd="2")}),
            routes={
                "a": RouteSettings(provider="x", price=Price(0.1, 1, above=tier), efforts=["low"]),
                "b": {"provider": "x", "price": {"input": "0.1", "output": 1, "above": tier}},
            },
        )
    )
    assert settings.budget.daily_usd == Decimal("0.1")
    assert settings.budget.scopes == {"tenant:*": LimitSettings(task_usd=Decimal(2))}
    price = Price(Decimal("0.1"), Decimal(1), above=Tier(Decimal(2), Decimal(3), prompt_tokens=9))
    assert settings.routes["a"] == RouteSettings(provider="x", price=price, efforts=("low",))
    assert settings.routes["b"].price == price
    assert check(settings) == settings


def test_a_hosts_objects_are_refused_like_the_file():
    with pytest.raises(BadInput, match=re.escape("routes.a.price.input must be between 0")):
        check(Settings(routes={"a": RouteSettings(provider="x", price=Price(-1, 1))}))


def test_options_stay_fit_for_json():
    options = from_mapping(route(options={"body": {"t": [Decimal("0.2")]}})).routes["a"].options
    assert json.dumps(options) == '{"body": {"t": [0.2]}}'


@given(st.decimals(0, 10**6, places=12))
def test_amounts_are_exact_whatever_the_decimal_context(amount):
    with decimal.localcontext(prec=2):
        assert from_mapping(budget(daily_usd=amount)).budget.daily_usd == amount


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.decimals() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=8), inner),
    max_leaves=3,
)
PLACES = [(route, name) for name in RouteSettings.__annotations__] + [
    (budget, name) for name in ("daily_usd", *BudgetSettings.__annotations__)
]


@given(st.sampled_from(PLACES), VALUES)
def test_any_value_anywhere_is_accepted_or_refused_in_one_line(place, value):
    table, name = place
    try:
        outcome = repr(check(from_mapping(table(**{name: value}))))
    except BadInput as error:
        outcome = str(error)
    assert name in outcome
    assert "\n" not in outcome
