"""Keys, addresses and prices, as a route's settings decide them."""

import subprocess
import sys
from decimal import Decimal

import pytest

import botledger
from botledger.adapters.providers.presets import PRESETS, connect
from botledger.application.ports.provider import Unbilled
from botledger.application.settings import RouteSettings
from botledger.domain.errors import BadInput
from botledger.domain.pricing import FREE, Price
from tests.adapters.providers.calls import ask
from tests.support.standin import Fault
from tests.support.standin_wire import sse

pytestmark = pytest.mark.anyio


def facts(provider, model="m", **settings):
    return connect(RouteSettings(provider=provider, model=model, **settings)).describe()


@pytest.mark.parametrize("name", PRESETS)
def test_every_suggested_model_has_a_price_and_the_cheapest_is_first(name):
    outputs = [facts(name, model).price.output for model in PRESETS[name].models]
    assert outputs == sorted(outputs)


@pytest.mark.parametrize("name", [name for name in PRESETS if PRESETS[name].key_env])
async def test_a_vendors_key_goes_elsewhere_only_if_the_route_names_it(server, monkeypatch, name):
    variable = PRESETS[name].key_env
    monkeypatch.setenv(variable, "s3cret\n")
    assert facts(name).secrets == ("s3cret",)
    assert facts(name, base_url=PRESETS[name].base_url + "/").secrets == ("s3cret",)
    assert facts(name, base_url=PRESETS[name].base_url.replace("https", "http")).secrets == ()
    await ask(server, name)
    await ask(server, name, settings={"api_key_env": variable})
    unnamed, named = server.requests
    assert "s3cret" not in str(unnamed)
    header = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(name)
    assert named.headers[header or "authorization"] == ("s3cret" if header else "Bearer s3cret")


@pytest.mark.parametrize("key", [None, "", " \n", "s3cret\nmore", "s3cret more", "s3creté"])
async def test_a_missing_or_broken_key_is_named_but_never_shown(server, monkeypatch, key):
    if key is not None:
        monkeypatch.setenv("MY_KEY", key)
    reason = facts("openai", api_key_env="MY_KEY").unavailable
    assert "MY_KEY" in reason
    assert "s3cret" not in reason
    with pytest.raises(Unbilled, match="MY_KEY"):
        await ask(server, settings={"api_key_env": "MY_KEY"})
    assert server.calls == 0


@pytest.mark.parametrize("pasted", ["sk-s3cret", "AIzaSys3cret"])
def test_a_key_pasted_in_place_of_its_variable_is_not_shown(pasted):
    assert "s3cret" not in facts("gemini", api_key_env=pasted).unavailable


@pytest.mark.parametrize(
    "url",
    ["", "a.test/v1", "ftp://a.test", "http://", "http://a.test:x", "http://[", "http://a .test",
     "https://me:s3cret@a.test", "https://a.test?key=s3cret"],
)  # fmt: skip
def test_a_bad_address_is_refused_without_being_shown(url):
    with pytest.raises(BadInput, match="base_url") as caught:
        facts("openai-chat", base_url=url)
    assert "s3cret" not in str(caught.value)


def test_a_missing_model_and_an_unknown_option_are_refused():
    with pytest.raises(BadInput, match='model = "deepseek-flash"'):
        facts("deepseek", None)
    with pytest.raises(BadInput, match="Did you mean 'limit_field'"):
        facts("openai-chat", options={"limit_feld": "max_tokens"})
    with pytest.raises(BadInput, match="Unknown limit_field"):
        facts("openai-chat", options={"limit_field": "ignored"})


async def test_an_unknown_server_gets_the_limit_that_none_ignores_unless_told(server):
    await ask(server)
    await ask(server, settings={"options": {"limit_field": "max_completion_tokens"}})
    limits = [[name for name in r.body if name.startswith("max_")] for r in server.requests]
    assert limits == [["max_tokens"], ["max_completion_tokens"]]


async def test_only_a_vendors_preset_keeps_its_catalogue_at_another_address(server):
    for name, priced in (("openai", True), ("openai-chat", False), ("openai-responses", False)):
        assert facts(name, "gpt-5").price
        assert bool(facts(name, "gpt-5", base_url=server.url).price) is priced
        assert bool((await ask(server, name, "gpt-5")).price) is priced


async def test_the_price_is_that_of_the_model_that_answered(server):
    server.model = "gpt-5-mini-2025-08-07"
    assert (await ask(server, "openai", "gpt-5")).price == facts("openai", "gpt-5-mini").price
    server.model = "gpt-5-of-my-own"
    assert (await ask(server, "openai", "gpt-5")).price is None


async def test_the_price_is_that_of_the_tier_that_served(server):
    served = {"model": "gpt-5.5", "service_tier": "priority"}
    server.script(Fault("raw", body=sse({"type": "response.completed", "response": served})))
    reply = await ask(server, "openai", "gpt-5.5")
    assert reply.price.output > facts("openai", "gpt-5.5").price.output


async def test_a_request_cannot_be_served_at_dearer_rates_than_were_held(server):
    await ask(server, "openai", "gpt-5")
    await ask(server, "openrouter", settings={"price": Price(Decimal("0.1"), Decimal(5))})
    openai, openrouter = (request.body for request in server.requests)
    assert openai["service_tier"] == "default"
    ceiling = {"prompt": 0.1, "completion": 5}
    assert openrouter["provider"] == {"require_parameters": True, "max_price": ceiling}


def opened(server, home, provider, model, **route):
    route |= {"provider": provider, "model": model, "base_url": server.base_url()}
    return botledger.open(home, settings={"budget": {"daily_usd": 5}, "routes": {"main": route}})


async def test_a_tier_with_no_listed_price_costs_unknown_not_the_usual_rates(server, tmp_path):
    usage = {"input_tokens": 10, "output_tokens": 5}
    for tier in ("default", "unheard-of"):
        served = {"model": "gpt-5", "service_tier": tier, "usage": usage}
        server.script(Fault("raw", body=sse({"type": "response.completed", "response": served})))
    async with opened(server, tmp_path, "openai", "gpt-5") as ledger:
        assert (await ledger.run("Go")).receipts[0].basis == "catalogue"
        result = await ledger.run("Go")
        assert (result.cost_usd, result.receipts[0].basis) == (None, "price-missing")


OWN = {"price": {"input": 0, "output": 1}, "max_output_tokens": 1000}


@pytest.mark.parametrize(
    ("provider", "model", "route", "hold"),
    [
        ("xai", "grok-4.7", OWN, "0.501"),
        ("xai", "grok-4.7", OWN | {"context_tokens": 8000}, "0.501"),
        ("xai", "grok-4.7", OWN | {"ceiling_usd": "0.05"}, "0.05"),
        ("xai", "grok-4.7", OWN | {"ceiling_usd": "0.0001"}, "0.001"),
        ("xai", "grok-unlisted", OWN, "0.257"),
        ("xai", "grok-unlisted", OWN | {"context_tokens": 900_000}, "0.901"),
        ("xai", "grok-4-fast-non-reasoning", OWN, "0.001"),
        ("openrouter", "x-ai/grok-unlisted", OWN, "0.257"),
    ],
)
async def test_reasoning_that_no_limit_covers_is_held_up_to_the_context_window(
    server, tmp_path, provider, model, route, hold
):
    async with opened(server, tmp_path, provider, model, **route) as ledger:
        preview = await ledger.preview("Go")
        assert preview.packages[0].choices[0].hold_usd == Decimal(hold)
        assert (await ledger.confirm(preview)).text == server.answer


async def test_a_listed_reasoning_model_runs_under_a_limit_with_no_settings(server, tmp_path):
    async with opened(server, tmp_path, "xai", "grok-4.7") as ledger:
        assert (await ledger.run("Go")).receipts[0].basis == "catalogue"
    assert facts("xai", "grok-4.20-multi-agent-0309").price is None  # Each agent has a window.


async def test_ollama_is_free_but_its_cloud_is_not(server):
    assert facts("ollama", "qwen3").price == (await ask(server, "ollama")).price == FREE
    assert server.requests[0].path == "/v1/chat/completions"
    assert facts("ollama", "gpt-oss:120b-cloud").price is None
    assert facts("ollama", "glm-5:cloud").price is None
    assert facts("ollama", "qwen3", base_url="https://ollama.com").price is None


def test_context_and_efforts_are_given_only_where_known():
    known, unknown = facts("openai", "gpt-5-2025-08-07"), facts("openai", "gpt-5-of-my-own")
    assert (known.context_tokens, known.efforts) == (400_000, ("minimal", "low", "medium", "high"))
    assert (unknown.context_tokens, unknown.efforts) == (None, None)


LIGHT = """
import sys
from botledger.adapters.providers.presets import RouteSettings, connect
from botledger.domain.pricing import FREE

connect(RouteSettings(provider="openai", model="gpt-5"))
connect(RouteSettings(provider="openai", model="gpt-5", price=FREE)).describe()
assert not {"httpx2", "genai_prices"} & set(sys.modules)
"""


def test_connecting_loads_neither_the_http_library_nor_the_catalogue():
    assert subprocess.run([sys.executable, "-c", LIGHT], timeout=30).returncode == 0
