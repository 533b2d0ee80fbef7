"""From each vendor's counts to four disjoint ones, and to money."""

import json
from decimal import Decimal, localcontext
from pathlib import Path

import pytest

from botledger.adapters.providers.dialects.chat import Chat
from botledger.application.ports.provider import OutcomeUnknown
from botledger.domain.pricing import Price, Tier, Usage
from tests.adapters.providers.calls import anthropic, call, chat, gemini, read

PROVIDERS = {"xai-chat": "xai"}
CASES = [
    case
    for case in json.loads(Path(__file__).with_name("usage-cases.json").read_text())
    if case["dialect"] not in ("codex-exec", "claude-code-jsonl")
]


def price(above=None, **rates):
    tier = above and {k: v if k == "prompt_tokens" else Decimal(v) for k, v in above.items()}
    return Price(**{k: Decimal(v) for k, v in rates.items()}, above=tier and Tier(**tier))


RATES = {"input": "3", "output": "15", "cache_read": "0.3", "cache_write": "3.75"}
PRICE = price(**RATES, cache_write_1h="6")


def reply_with(provider, usage, earlier=(), terminal=True):
    if provider == "anthropic":
        events = anthropic(usage | {"output_tokens": 1}, usage)
    elif provider == "gemini":
        events = [*(gemini("a", usage=u) for u in [*earlier, usage]), gemini("", "STOP", usage)]
    elif provider == "openai-responses":
        events = [{"type": "response.completed", "response": {"usage": usage}}]
    else:
        events = [chat("a", "stop"), {"choices": [], "usage": usage}, "[DONE]"]
    return read(provider, *events if terminal else events[:1])


def counts(prompt, completion, **more):
    return {"prompt_tokens": prompt, "completion_tokens": completion, **more}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_recorded_usage_is_normalised(case):
    provider = PROVIDERS.get(case["dialect"], case["dialect"])
    if not case.get("terminal", True):
        with pytest.raises(OutcomeUnknown, match="ended before"):
            reply_with(provider, case["usage"], terminal=False)
        return
    reply = reply_with(provider, case["usage"], case.get("prior_usage", ()))
    assert json.loads(json.dumps(reply.raw_usage)) == case["usage"]
    if case["expected"] == "incomplete":
        assert reply.usage is None
        return
    expected = dict(case["expected"])
    reported = expected.pop("reported_usd")
    assert reply.usage == Usage(expected.pop("uncached_input"), **expected)
    assert reply.reported_usd == (reported and Decimal(reported))
    if "prices" in case:
        assert price(**case["prices"]).cost(reply.usage) == Decimal(case["computed_usd"])


def test_a_reported_zero_is_distinct_from_absent_usage():
    assert reply_with("openai-chat", counts(0, 0)).usage == Usage(0, 0)
    assert reply_with("openai-chat", None).usage is None


def test_anthropic_cache_counts_are_beside_the_input():
    cache = {"cache_read_input_tokens": 9000, "cache_creation_input_tokens": 1000}
    reply = reply_with("anthropic", {"input_tokens": 20, "output_tokens": 100, **cache})
    assert PRICE.cost(reply.usage) == Decimal("0.00801")


def test_cache_writes_are_charged_once():
    details = {"cached_tokens": 3072, "cache_write_tokens": 1024}
    reply = reply_with("openai-chat", counts(5000, 0, prompt_tokens_details=details))
    assert reply.usage == Usage(904, 0, 3072, 1024)


def test_one_hour_writes_pay_their_own_rate():
    written = {"cache_creation": {"ephemeral_1h_input_tokens": 4000}}
    reply = reply_with("anthropic", {"input_tokens": 0, "output_tokens": 0, **written})
    assert PRICE.cost(reply.usage) == Decimal("0.024")


def test_compaction_is_added_and_another_models_work_is_unknown():
    own = {"input_tokens": 8000, "output_tokens": 0}

    def with_iteration(kind):
        other = {"type": kind, "input_tokens": 60_000, "output_tokens": 0}
        return reply_with("anthropic", own | {"iterations": [other, own | {"type": "message"}]})

    assert with_iteration("compaction").usage.input == 68_000
    assert with_iteration("advisor_message").usage is None


def test_a_deepseek_miss_is_plain_input():
    usage = counts(10_000, 0, prompt_cache_hit_tokens=9600, prompt_cache_miss_tokens=400)
    assert reply_with("deepseek", usage).usage == Usage(400, 0, 9600, 0)


def test_gemini_thoughts_are_output():
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 100, "thoughtsTokenCount": 900}
    assert reply_with("gemini", usage).usage.output == 1000


@pytest.mark.parametrize(("provider", "total"), [("xai", None), ("xai", 851), ("openai-chat", 851)])
def test_xai_reasoning_is_beside_the_completion(provider, total):
    usage = counts(1, 50, total_tokens=total, completion_tokens_details={"reasoning_tokens": 800})
    assert reply_with(provider, usage).usage.output == 850


def test_cache_writes_count_toward_the_long_context_tier_and_pay_it():
    above = {"prompt_tokens": 200_000, "input": "0", "output": "0", "cache_write": "7.5"}
    usage = {"input_tokens": 190_001, "output_tokens": 0, "cache_creation_input_tokens": 10_000}
    assert price(above, **RATES).cost(reply_with("anthropic", usage).usage) == Decimal("0.075")


def test_an_own_key_call_through_openrouter_is_not_free():
    usage = counts(1, 1, cost=0, is_byok=True, cost_details={"upstream_inference_cost": 0.009})
    assert reply_with("openrouter", usage).reported_usd == Decimal("0.009")
    assert reply_with("openrouter", usage | {"is_byok": False, "cost": 2}).reported_usd == 2


def test_money_keeps_digits_that_a_float_would_lose():
    digits = "0.12345678901234567890123"
    with localcontext(prec=3):
        reply = read("openrouter", chat("a", "stop"), f'{{"usage": {{"cost": {digits}}}}}')
    assert reply.reported_usd == Decimal(digits)
    assert json.dumps(reply.raw_usage) == f'{{"cost": "{digits}"}}'


@pytest.mark.parametrize("cost", [-1, "NaN", True, None, {}, 1e300])
def test_a_cost_that_is_no_amount_is_not_reported(cost):
    reply = reply_with("openrouter", counts(1, 1, cost=cost))
    assert (reply.reported_usd, reply.usage) == (None, Usage(1, 1))


def test_a_bare_cost_from_an_unknown_server_is_not_taken_for_dollars():
    assert reply_with("openai-chat", counts(1, 1, cost=0)).reported_usd is None


def test_whole_counts_may_be_floats():
    usage = reply_with("openai-chat", counts(3.0, 4.0, total_tokens=7.0)).usage
    assert repr(usage) == repr(Usage(3, 4))


def test_a_total_of_zero_beside_real_counts_is_no_total():
    assert reply_with("openai-chat", counts(3, 4, total_tokens=0)).usage == Usage(3, 4)


def test_groqs_own_field_stands_in_for_missing_usage():
    first, own = chat("a", x_groq={"id": "req"}), {"usage": counts(9, 2)}
    assert read("openai-chat", first, chat("", "stop", x_groq=own)).usage == Usage(9, 2)
    both = chat("", "stop", x_groq={"usage": {"dram_cached_tokens": 1}}, **own)
    assert read("openai-chat", first, both).usage == Usage(9, 2)


def passed_on(prompt, total, **details):
    """Anthropic's 20 in, 100 out, 9,000 read and 1,000 written, as a gateway gives them."""
    cache = {"cache_read_input_tokens": 9000, "cache_creation_input_tokens": 1000}
    return counts(prompt, 100, total_tokens=total, prompt_tokens_details=details, **cache)


@pytest.mark.parametrize(
    "usage",
    [
        passed_on(10_020, 10_120, cached_tokens=9000, cache_creation_tokens=1000),
        passed_on(10_020, 10_120, cached_tokens=9000, cache_write_tokens=1000),
        passed_on(20, 10_120, cached_tokens=9000),
        passed_on(20, 10_120),
    ],
)
def test_cache_counts_through_a_gateway_cost_what_anthropic_bills(usage):
    assert PRICE.cost(reply_with("openai-chat", usage).usage) == Decimal("0.00801")


@pytest.mark.parametrize(
    "usage",
    [passed_on(9020, 9120, cached_tokens=9000), passed_on(10_020, 10_120), passed_on(20, None)],
)
def test_cache_counts_that_may_be_within_the_prompt_or_beside_it_are_unknown(usage):
    assert reply_with("openai-chat", usage).usage is None


def test_one_hour_writes_through_litellm_keep_their_rate():
    hour = {"cache_creation_token_details": {"ephemeral_1h_input_tokens": 400}}
    usage = passed_on(10_020, 10_120, cached_tokens=9000, cache_creation_tokens=1000, **hour)
    assert reply_with("openai-chat", usage).usage == Usage(20, 100, 9000, 1000, 400)


def test_optional_counts_may_be_null():
    nulls = {"prompt_tokens_details": {"cached_tokens": None}, "completion_tokens_details": None}
    assert reply_with("openai-chat", counts(3, 4, total_tokens=None, **nulls)).usage == Usage(3, 4)
    first = {"input_tokens": 3, "output_tokens": 1, "cache_read_input_tokens": 7}
    last = {"input_tokens": None, "output_tokens": 4, "cache_read_input_tokens": None}
    assert read("anthropic", *anthropic(first, last)).usage == Usage(3, 4, 7)


@pytest.mark.parametrize(
    "usage",
    [
        counts(-1, 1),
        counts(True, 1),
        counts("1", 1),
        counts(1.5, 1),
        counts(1e300, 1),
        counts(1, 1, total_tokens=0, completion_tokens_details={"reasoning_tokens": 5}),
        counts(10**30, 1),
        counts(1, None),
        counts(1, 1, total_tokens=900),
        counts(1, 1, total_tokens=2, completion_tokens_details={"reasoning_tokens": 5}),
        counts(1, 1, prompt_tokens_details=3),
    ],
)
def test_counts_that_make_no_sense_are_unknown_and_kept(usage):
    reply = reply_with("openai-chat", usage)
    assert (reply.usage, reply.raw_usage) == (None, usage)


def test_running_totals_are_not_added_up():
    events = [chat("a", usage=counts(9, 1)), chat("b", "stop", usage=counts(9, 2)), {"usage": None}]
    assert read("openai-chat", *events).usage == Usage(9, 2)


def test_a_count_from_before_the_end_is_not_the_bill():
    assert read("openai-chat", chat("a", usage=counts(9, 1)), chat("b", "stop")).usage is None
    placeholder = {"input_tokens": 500, "output_tokens": 1}
    assert read("anthropic", *anthropic(placeholder, {})).usage is None


def test_gemini_omits_a_zero_but_delivered_text_is_never_zero():
    usage = {"promptTokenCount": 5, "thoughtsTokenCount": 9, "totalTokenCount": 14}
    assert read("gemini", gemini("", "MAX_TOKENS", usage)).usage == Usage(5, 9)
    assert read("gemini", gemini("text", "STOP", usage)).usage is None


def test_zeros_that_a_gateway_fills_in_never_replace_a_count():
    zeros = {"choices": [], "usage": counts(0, 0, prompt_tokens_details={"cached_tokens": 0})}
    assert read("openai-chat", chat("a", "stop", usage=counts(9, 2)), zeros).usage == Usage(9, 2)
    early = chat("a", usage=counts(9, 1))
    assert read("openai-chat", early, chat("b", "stop"), zeros).usage is None

    first = {"input_tokens": 20, "output_tokens": 1, "cache_read_input_tokens": 9000}
    last = {"input_tokens": 0, "output_tokens": 100, "cache_read_input_tokens": 0}
    assert read("anthropic", *anthropic(first, last)).usage == Usage(20, 100, 9000)
    all_cached = last | {"cache_read_input_tokens": 9020}
    assert read("anthropic", *anthropic(first, all_cached)).usage == Usage(0, 100, 9020)


def test_usage_on_its_own_after_the_last_text_is_the_bill():
    summary = {"choices": [], "usage": counts(9, 1)}
    assert read("openai-chat", chat("a"), summary, chat("", "stop")).usage == Usage(9, 1)
    assert read("openai-chat", chat("a"), summary, chat("b", "stop")).usage is None
    assert read("openai-chat", summary, chat("", "length")).usage is None


def test_the_only_usage_is_the_bill_if_it_comes_with_the_last_text():
    last, end = chat("b", usage=counts(9, 2)), chat("", "stop")
    assert read("openai-chat", chat("a"), last, end).usage == Usage(9, 2)
    assert read("openai-chat", chat("a", usage=counts(0, 0)), last, end).usage == Usage(9, 2)
    for before in (
        [last, chat("c")],
        [chat("a", usage=counts(9, 1)), last],
        [chat("a", usage=counts(9, 0))],
        [chat("", usage=counts(9, 1))],
    ):
        assert read("openai-chat", *before, end).usage is None


def test_without_a_finish_reason_only_usage_and_the_end_marker_complete_a_stream():
    summary = {"choices": [], "usage": counts(9, 1)}
    reply = read("openai-chat", chat("a"), summary, "[DONE]")
    assert (reply.finish, reply.usage) == ("stop", Usage(9, 1))
    for events in ([chat("a"), summary], [chat("a", usage=counts(9, 1)), "[DONE]"]):
        with pytest.raises(OutcomeUnknown):
            read("openai-chat", *events)


def test_moonshots_usage_is_in_the_choice_with_cache_reads_at_its_top():
    last = {"finish_reason": "stop", "usage": counts(19, 13, cached_tokens=12)}
    assert read("openai-chat", chat("a"), {"choices": [last]}).usage == Usage(7, 13, 12)


def test_one_json_body_is_whole_without_a_finish_reason():
    reader = Chat().reader(call())
    body = {"choices": [{"message": {"content": "a"}}], "usage": counts(9, 1)}
    reader.feed(json.dumps(body).encode(), whole=True)
    assert (reader.reply().finish, reader.reply().usage) == ("stop", Usage(9, 1))
    assert reader.hides_cuts
