"""Managed runs, with scripts that misbehave as tools can."""

import os
import sys
from contextlib import nullcontext
from decimal import Decimal
from pathlib import Path

import anyio
import pytest

import botledger
from botledger.adapters.clis import run
from botledger.adapters.clis.readers.pi import PiReader
from botledger.application.ports.provider import Unbilled
from botledger.domain.errors import BadInput
from botledger.domain.request import Message
from tests.support.clis import ask, connect, prints, script

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


def step(reason, cost=0.25, text="Done."):
    usage = {"input": 10, "output": 5, "cost": {"total": cost}}
    message = {"role": "assistant", "content": [{"type": "text", "text": text}], "usage": usage}
    return {"type": "message_end", "message": message | {"stopReason": reason}}


@pytest.fixture
def tool(tmp_path):
    def tool(body, name="pi", **settings):
        return connect(name, command=script(tmp_path / "tool", body), **settings)

    return tool


@pytest.fixture
def echo(tool):
    """A tool given in the settings, whose answer is what it prints."""

    def echo(body, args=(), options=None, **settings):
        own = {"args": list(args), "read_only_args": [], **(options or {})}
        return tool(body, "cli", options=own, **settings)

    return echo


def is_alive(pid_file):
    stat = Path("/proc", pid_file.read_text().strip(), "stat")
    return stat.exists() and stat.read_text().rpartition(") ")[2][0] != "Z"


async def test_the_system_prompt_history_and_schema_arrive_as_one_text(echo):
    said = Message("user", "One?"), Message("assistant", "Uno."), Message("user", "Two?")
    call = {"messages": said, "system": "Be Spanish.", "schema": {"type": "string"}}
    text = (await ask(echo("cat"), call=call)).text
    places = [text.index(part) for part in ("Be Spanish.", "One?", "Uno.", "Two?", '"string"')]
    assert places == sorted(places)


@pytest.mark.parametrize("args", [[], ["{prompt}"], ["{prompt_file}"]], ids=str)
async def test_a_task_is_never_a_flag_a_command_or_a_template(echo, args):
    task = "--yolo {folder} $(id) `id` 你好"
    body = 'printf %s "$1"' if args == ["{prompt}"] else 'cat "$@"'
    assert (await ask(echo(body, args), task)).text == f"Task:\n{task}"


async def test_a_long_task_fits_on_stdin_and_is_refused_as_an_argument(echo):
    assert (await ask(echo("wc -c"), "x" * 5_000_000)).text == "5000000"
    with pytest.raises(Unbilled, match="at most 120,000 bytes"):
        await ask(echo("exit 9", ["{prompt}"]), "x" * 120_001)


async def test_the_tool_gets_the_mode_the_model_the_effort_and_the_ceiling(tool, tmp_path):
    own = {"model": "claude-x", "options": {"model": "opus"}}
    provider = tool('echo "$@" > args', "claude-code", **own)
    await ask(provider, call={"effort": "low"}, folder=tmp_path, ceiling_usd=Decimal("0.50"))
    args = (tmp_path / "args").read_text().split()
    assert {"--tools=Read,Glob,Grep", "--model=opus", "--effort=low"} <= set(args)
    assert Decimal(args[-1].removeprefix("--max-budget-usd=")) == Decimal("0.5")


@pytest.mark.parametrize(
    ("settings", "passed"),
    [
        ({}, set()),
        ({"api_key_env": "MINE"}, {"MINE", "CODEX_API_KEY"}),
        ({"options": {"pass_env": ["OPENAI_API_KEY", "OTHER"]}}, {"OPENAI_API_KEY", "OTHER"}),
        (
            {
                "billing": "subscription",
                "api_key_env": "MINE",
                "options": {"pass_env": ["MINE", "OPENAI_API_KEY", "OTHER"]},
            },
            {"OTHER"},
        ),
    ],
)
async def test_a_key_goes_only_where_an_api_route_names_it(
    tool, tmp_path, monkeypatch, settings, passed
):
    for name in ("MINE", "CODEX_API_KEY", "OPENAI_API_KEY", "OTHER"):
        monkeypatch.setenv(name, "from-the-host")
    await ask(tool('[ "$1" = exec ] && env > seen', "codex", **settings), folder=tmp_path)
    seen = (line.partition("=") for line in (tmp_path / "seen").read_text().splitlines())
    assert {name for name, _, value in seen if value == "from-the-host"} == passed


@pytest.mark.parametrize(
    ("name", "said", "is_refused"),
    [
        ("codex", "Logged in using an API key - sk-***", True),
        ("codex", "API key configured - sk-***", True),
        ("codex", "Logged in using ChatGPT", False),
        ("codex", "Unknown command. To use an API key, see the manual.", False),
        ("claude-code", '{\n"loggedIn": true,\n"authMethod": "api_key"\n}', True),
        ("claude-code", '{\n"apiKeySource": "apiKeyHelper",\n"loggedIn": true\n}', True),
        ("claude-code", '{"loggedIn": true, "apiKeySource": "none"}', False),
        ("claude-code", '{"type": "system", "apiKeySource": "ANTHROPIC_API_KEY"}', False),
    ],
)
async def test_only_a_recognised_login_by_key_bars_a_subscription(tool, name, said, is_refused):
    provider = tool(prints(said), name, billing="subscription")
    with pytest.raises(Unbilled, match="with an API key") if is_refused else nullcontext():
        await provider.prepare()


async def test_a_login_question_that_hangs_does_not_block_a_short_task(tmp_path, monkeypatch):
    monkeypatch.setattr("botledger.adapters.clis.provider.ASKING_S", 0.3)
    route = {"provider": "codex", "billing": "subscription"}
    route["command"] = script(tmp_path / "tool", "sleep 600")
    async with botledger.open(tmp_path / "home", settings={"routes": {"coder": route}}) as ledger:
        result = await ledger.run("Explain", timeout=0.1)
    assert (result.state, result.reason, result.receipts[0].usage) == ("failed", "timeout", None)


async def test_what_cannot_start_is_unbilled(tool, tmp_path):
    with pytest.raises(Unbilled, match="is not a program"):
        await ask(connect("codex", command=str(tmp_path / "absent")))
    with pytest.raises(Unbilled, match="cannot be started"):
        await ask(tool("exit 9"), folder=tmp_path / "absent")
    with pytest.raises(Unbilled, match="cannot be kept from writing"):
        await ask(tool("exit 9", "cli"))


async def test_an_unknown_versions_output_is_a_failure_of_unknown_cost(tool):
    reply = await ask(tool(prints({"kind": "new", "text": "Done."})))
    assert "no result that botledger can read" in reply.fault.message
    assert (reply.usage, reply.reported_usd) == (None, None)


async def test_a_key_error_beside_unknown_output_proves_nothing(tool):
    reply = await ask(tool(prints({"kind": "new"}) + "echo 401 Unauthorized >&2; exit 1"))
    assert (reply.fault.message, reply.usage) == ("pi exited with status 1: 401 Unauthorized", None)


async def test_an_answer_is_no_success_if_the_tool_then_crashes(tool):
    reply = await ask(tool(prints(step("stop")) + "kill -9 $$"))
    assert "signal 9" in reply.fault.message
    assert (reply.text, reply.reported_usd, reply.partial) == ("Done.", Decimal("0.25"), True)


async def test_a_tool_that_stays_after_its_last_event_is_ended(tool, monkeypatch):
    monkeypatch.setattr(PiReader, "linger_s", 0.01)
    reply = await ask(tool(prints(step("stop"), {"type": "agent_settled"}) + "sleep 600"))
    assert (reply.text, reply.fault, reply.partial) == ("Done.", None, False)


@pytest.mark.parametrize("flood", ["yes", "yes >&2", "yes {}", "cat /dev/zero"])
async def test_a_flood_is_stopped(tool, monkeypatch, flood):
    monkeypatch.setattr(run, "MAX_OUTPUT_BYTES", 2**20)
    monkeypatch.setattr(run, "MAX_EVENTS", 1000)
    reply = await ask(tool(prints(step("toolUse")) + flood))
    assert "printed over 1 MiB" in reply.fault.message
    assert (reply.reported_usd, reply.partial) == (Decimal("0.25"), True)


@pytest.mark.skipif(sys.platform != "linux", reason="It looks in /proc.")
async def test_a_hang_that_is_cancelled_leaves_partial_evidence_and_no_orphan(tool, tmp_path):
    body = "setsid sleep 600 & echo $! > pid\n" + prints(step("toolUse")) + "sleep 600"
    heard, stops = [], []

    def on_stopped(evidence):
        stops.append((evidence.reported_usd, evidence.partial, is_alive(tmp_path / "pid")))

    async with anyio.create_task_group() as tasks:
        errand = {"folder": tmp_path, "on_stopped": on_stopped}
        tasks.start_soon(lambda: ask(tool(body), "Go", heard, **errand))
        while not heard:
            await anyio.sleep(0.005)
        tasks.cancel_scope.cancel()
    assert stops == [(Decimal("0.25"), True, False)]


async def test_a_run_is_stopped_at_its_ceiling_unless_it_has_just_answered(tool):
    ceiling = {"ceiling_usd": Decimal("0.5")}
    going = await ask(tool(prints(step("toolUse"), step("toolUse")) + "sleep 600"), **ceiling)
    done = await ask(tool(prints(step("toolUse"), step("stop")) + "sleep 0.05"), **ceiling)
    assert (going.fault.kind, going.reported_usd, going.partial) == ("ceiling", 0.5, True)
    assert (done.fault, done.reported_usd, done.partial) == (None, 0.5, False)


@pytest.mark.parametrize(
    ("version", "standalone"), [("1.19.5", False), ("opencode v2.2.5", True), ("?", True)]
)
async def test_opencode_is_driven_by_its_major_version(tool, tmp_path, version, standalone):
    body = f'[ "$1" = --version ] && echo "{version}" || echo "$@" > args'
    await ask(tool(body, "opencode"), folder=tmp_path)
    assert ("--standalone" in (tmp_path / "args").read_text()) == standalone


def test_describing_starts_no_program(tool, tmp_path):
    facts = tool(f"touch {tmp_path}/ran", "hermes", billing="subscription").describe()
    assert (facts.unavailable, facts.agent.billing) == (None, "subscription")
    assert (bool(facts.agent.cannot_read), facts.agent.cannot_edit) == (True, None)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("codex", {"options": {"pass_evn": []}}, "pass_env"),
        ("codex", {"base_url": "http://127.0.0.1:1"}, "takes no base_url"),
        ("codex", {"options": {"env": {"MY_KEY": "sk-1"}}}, "settings hold no keys"),
        ("pi", {"model": "--yolo"}, "cannot begin with a dash"),
        ("kimi-code", {"efforts": ("low",)}, "cannot be told an effort"),
        ("dsh", {"options": {"env": {"DSH_PERMISSION_MODE": "x"}}}, "what dsh may write"),
        ("cli", {}, "names no program"),
        ("cli", {"command": "x", "options": {"output": "codx"}}, "Did you mean 'codex'"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(name, settings, message):
    with pytest.raises(BadInput, match=message):
        connect(name, **settings)


AGENT = """
import asyncio, acp
from acp import schema

class Agent:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, **_):
        if cwd.endswith("logged-out"):
            raise acp.RequestError.auth_required()
        return schema.NewSessionResponse(session_id="s")

    async def prompt(self, session_id, prompt, **_):
        options = [
            schema.PermissionOption(option_id=kind, name=kind, kind=kind)
            for kind in ("allow_always", "allow_once", "reject_once")
        ]
        for kind in prompt[0].text.split():
            call = schema.ToolCallUpdate(tool_call_id=kind, kind=kind)
            answer = await self.client.request_permission(
                session_id="s", tool_call=call, options=options
            )
            text = schema.TextContentBlock(type="text", text=answer.outcome.option_id + " ")
            await self.update(schema.AgentMessageChunk(content=text))
        for amount in (0.1, 0.3):
            cost = schema.Cost(amount=amount, currency="USD")
            await self.update(schema.UsageUpdate(used=1, size=9, cost=cost))
        return schema.PromptResponse(stop_reason="end_turn")

    async def update(self, update):
        await self.client.session_update(session_id="s", update=update)

asyncio.run(acp.run_agent(Agent()))
"""


@pytest.fixture
def agent(tmp_path):
    """Written with the official package's own agent side."""
    (tmp_path / "agent.py").write_text(AGENT)
    options = {"args": [os.fspath(tmp_path / "agent.py")], "read_only_args": []}
    return connect("acp", command=sys.executable, options=options)


@pytest.mark.parametrize(("edit", "writing"), [(False, "reject_once"), (True, "allow_once")])
async def test_an_acp_agent_is_allowed_only_what_the_mode_allows(agent, edit, writing):
    reply = await ask(agent, "read edit execute", edit=edit)
    assert reply.text.split() == ["allow_once", writing, "reject_once"]
    assert (reply.fault, reply.usage, reply.reported_usd) == (None, None, Decimal("0.3"))


async def test_an_acp_agent_that_wants_a_login_is_unbilled(agent, tmp_path):
    (tmp_path / "logged-out").mkdir()
    with pytest.raises(Unbilled, match="no login"):
        await ask(agent, folder=tmp_path / "logged-out")
