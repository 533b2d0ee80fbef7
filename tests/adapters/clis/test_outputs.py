"""What each tool printed, cut down to what is read, played back by a script."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import botledger
from botledger.adapters.clis import refusals
from botledger.adapters.clis.readers.base import Job
from botledger.adapters.clis.registry import BUILT_IN
from botledger.application.ports.provider import Unbilled
from botledger.domain.call import Reply
from botledger.domain.pricing import Usage
from tests.support.clis import ask, connect, prints, script

pytestmark = pytest.mark.anyio

OUTPUTS = json.loads((Path(__file__).parent / "outputs.json").read_text())
READERS = {cli.name: cli.reader for cli in BUILT_IN}
JOB = Job(prompt="Hello", folder="/", edit=False, scratch=Path("/"))
USED = Usage(1200, 100, 800)
RECORDED = [  # The provider, the recording, and the cost and the model that it shows.
    ("claude-code", "claude-2.1.358", "0.00348", "claude-sonnet-5-6"),
    ("codex", "codex-0.177.4", None, None),
    ("gemini-cli", "gemini-0.72.0", None, "gemini-2.5-flash"),
    ("opencode", "opencode-1.19.5", "0.00228", None),
    ("opencode", "opencode-2.2.5", "0.00228", None),
    ("pi", "pi-1.11.0", "0.00228", "mock-model"),
    ("stepcode", "pi-1.11.0", "0.00228", "mock-model"),
    ("grok-build", "grok-1.0.41", None, "mock-model"),
    ("kimi-code", "kimi-2.11.1", None, None),
    ("minimax-code", "minimax-0.5.5", None, "mock-model"),
    ("hermes", "hermes-0.19.0", None, "mock-model"),
    ("dsh", "dsh-0.2.1rc2", None, None),
]


@pytest.fixture
def play(tmp_path):
    async def play(name, events, then="", **settings):
        body = prints(*events)
        if name == "hermes":
            body = f'{body.strip()} > "${{2#--usage-file=}}"\n'
        provider = connect(name, command=script(tmp_path / "tool", body + then), **settings)
        return await ask(provider, edit=True)

    return play


def changed(recording, old, new):
    text = json.dumps(OUTPUTS[recording])
    assert old in text
    return json.loads(text.replace(old, new))


@pytest.mark.parametrize(("name", "recording", "cost", "model"), RECORDED)
async def test_usage_is_the_same_four_counts_in_every_tool(play, name, recording, cost, model):
    reply = await play(name, OUTPUTS[f"{recording}-tool"], "echo Hello from mock.")
    assert (reply.text, reply.fault, reply.partial) == ("Hello from mock.", None, False)
    assert reply.usage == (None if name == "kimi-code" else USED)
    assert (reply.reported_usd, reply.model) == (cost and Decimal(cost), model)


@pytest.mark.parametrize(("name", "recording"), [row[:2] for row in RECORDED])
async def test_a_bad_key_is_unbilled_whatever_the_exit_status(play, name, recording):
    then = {
        "kimi-code": "echo 'error: provider.auth_error: Incorrect API key provided.' >&2; exit 1",
        "hermes": "echo 'HTTP 401: Incorrect API key provided.'",
    }
    with pytest.raises(Unbilled, match="no login or key"):
        await play(name, OUTPUTS[f"{recording}-authfail"], then.get(name, ""))


async def test_a_key_that_fails_after_some_work_leaves_a_bill(play):
    events = [*OUTPUTS["opencode-1.19.5-tool"][:3], *OUTPUTS["opencode-1.19.5-authfail"]]
    reply = await play("opencode", events)
    assert (reply.fault.kind, reply.reported_usd) == ("error", Decimal("0.00114"))


async def test_a_key_error_after_a_cut_stream_proves_nothing(play):
    cut = {"type": "error", "message": "Reconnecting... 1/5 (stream disconnected)"}
    reply = await play("codex", [cut, *OUTPUTS["codex-0.177.4-authfail"]])
    assert (reply.fault.kind, reply.usage) == ("error", None)


async def test_the_zeros_of_a_failed_run_are_unknown(play):
    events = changed("gemini-0.72.0-authfail", "API key not valid", "Connection reset")
    reply = await play("gemini-cli", events)
    assert (reply.fault.kind, reply.usage, reply.reported_usd) == ("error", None, None)


async def test_the_totals_of_a_failed_run_are_kept_whole(play):
    events = changed("claude-2.1.358-tool", '"is_error": false', '"is_error": true')
    reply = await play("claude-code", events, "exit 1")
    assert (reply.fault.kind, reply.partial) == ("error", False)
    assert (reply.usage, reply.reported_usd) == (USED, Decimal("0.00348"))


async def test_the_last_of_a_messages_rows_counts(play):
    def row(output):
        usage = {"input_tokens": 6, "output_tokens": output, "cache_read_input_tokens": 14000}
        message = {"id": "one", "model": "m", "content": [], "usage": usage}
        return {"type": "assistant", "message": message}

    reply = await play("claude-code", [row(4), row(4), row(240)], "exit 1")
    assert (reply.usage, reply.partial) == (Usage(6, 240, 14000), True)


async def test_a_sessions_running_total_is_not_added_up(play):
    def turn(*counts):
        names = "input_tokens", "cached_input_tokens", "output_tokens"
        return {"type": "turn.completed", "usage": dict(zip(names, counts, strict=True))}

    reply = await play("codex", [turn(20000, 10000, 500), turn(45000, 30000, 700)])
    assert reply.usage == Usage(15000, 700, 30000)


async def test_impossible_counts_are_unknown_and_the_answer_is_kept(play):
    reply = await play("codex", changed("codex-0.177.4-tool", ": 800", ": 9000"))
    assert (reply.text, reply.fault, reply.usage) == ("Hello from mock.", None, None)


async def test_a_reported_zero_is_an_amount(play):
    reply = await play("opencode", changed("opencode-2.2.5-tool", "0.00114", "0"))
    assert reply.reported_usd == 0


@pytest.mark.parametrize(
    ("name", "recording", "rate", "cost", "held"),
    [
        ("pi", "pi-1.11.0", 10, "0.021", 0),
        ("pi", "pi-1.11.0", 0, "0", 0),
        ("opencode", "opencode-2.2.5", 10, None, 2),  # It does not say which model worked.
    ],
)
async def test_a_zero_for_real_tokens_yields_to_the_routes_price(
    tmp_path, name, recording, rate, cost, held
):
    command = script(tmp_path / "tool", prints(*changed(f"{recording}-tool", "0.00114", "0")))
    route = {"provider": name, "command": command, "model": "mock-model"}
    route["price"] = {"input": rate, "output": rate}
    async with botledger.open(tmp_path / "home", settings={"routes": {"coder": route}}) as ledger:
        result = await ledger.run("Explain")
    assert (result.cost_usd, result.held_usd) == (cost and Decimal(cost), held)


async def test_a_subscription_run_reports_tokens_and_no_dollars(play):
    reply = await play("pi", OUTPUTS["pi-1.11.0-tool"], billing="subscription")
    assert (reply.usage, reply.reported_usd, reply.price) == (USED, None, None)


async def test_only_the_one_model_that_the_tool_names_has_a_list_price(play):
    named = await play("gemini-cli", OUTPUTS["gemini-0.72.0-tool"])
    two = changed("gemini-0.72.0-tool", '"models": {', '"models": {"b": {"total_tokens": 1}, ')
    mixed = await play("gemini-cli", two, model="gemini-2.5-flash")
    assert named.price.cost(named.usage) > 0
    assert (mixed.model, mixed.price, mixed.unlisted) == (None, None, True)


async def test_zcode_answers_without_usage(play):
    reply = await play("zcode", [{"type": "result", "response": "Done."}])
    assert (reply.text, reply.fault, reply.usage) == ("Done.", None, None)


@given(size=st.integers(1, 200), noise=st.text(st.characters(exclude_categories=["C"])))
def test_neither_chunking_nor_noise_changes_the_reading(size, noise):
    lines = (json.dumps(event) for event in OUTPUTS["pi-1.11.0-tool"])
    output, reader = f"\r\n#{noise}\n".join(lines).encode(), READERS["pi"](JOB)
    for at in range(0, len(output), size):
        reader.feed(output[at : at + size])
    reader.end()
    assert (reader.answer, reader.usage, reader.gaps) == (["Hello from mock."], USED, False)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


@settings(max_examples=500)
@given(st.sampled_from(RECORDED), st.sampled_from(["tool", "authfail"]), st.data())
def test_an_event_of_another_shape_never_raises(row, case, data):
    events = json.loads(json.dumps(OUTPUTS[f"{row[1]}-{case}"]))
    holder, key = data.draw(st.sampled_from(list(_places(events))))
    holder[key] = data.draw(st.sampled_from([None, -1, 1.5, 1e300, "x", [], {}, [{}], True]))
    reader = READERS[row[0]](JOB)
    reader.feed("\n".join(map(json.dumps, events)).encode())
    reader.end()
    reply = Reply(
        "".join(reader.answer), reader.usage, model=reader.model, raw_usage=reader.raw_usage
    )
    assert reply.text in ("", "x", "Hello from mock.") or row[0] == "hermes"


@pytest.mark.parametrize(
    ("words", "kind", "seconds"),
    [
        ("You've hit your limit · resets 9:30pm (Asia/Tokyo)", "quota", 1800),
        ("5-hour limit reached ∙ resets 2am", "quota", 14 * 3600),
        ("Weekly limit reached · resets Jan 4, 12pm (UTC)", "quota", 2 * 86400),
        ("Claude AI usage limit reached|1798894800", "quota", 3600),
        ("You've hit your usage limit. Try again at Jan 3rd, 2027 1:00 PM.", "quota", 25 * 3600),
        ("You've hit your usage limit. Try again in 2 days 1 hour 5 minutes.", "quota", 176700),
        ("You have exhausted your capacity. Your quota will reset after 2h3m4s.", "quota", 7384),
        ("You've hit your limit · resets 2am (Mars/Olympus)", "quota", None),
        ("You exceeded your current quota", "quota", None),
        ("429 Too Many Requests", "rate", 60),
        ("Cannot reach http://127.0.0.1:401/v1/429", None, None),
    ],
)
def test_a_limit_is_recognised_with_its_reset(words, kind, seconds):
    noon = datetime(2027, 1, 2, 12, tzinfo=UTC)
    assert (refusals.kind(words), refusals.wait_s(words, noon)) == (kind, seconds)
