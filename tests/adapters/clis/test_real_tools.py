"""The makers' own programs, against the stand-in. See tests/support/clis.py for their isolation."""

import json
import subprocess
import time
from decimal import Decimal
from pathlib import Path

import anyio
import pytest
from attrs import frozen

import botledger
from botledger.adapters.clis import survey
from botledger.application.ports.provider import Unbilled
from botledger.domain.pricing import Price, Usage
from tests.support.clis import CHOSEN, KEY, ask, isolated
from tests.support.clis_install import PINS
from tests.support.standin import Fault, Says

pytestmark = pytest.mark.anyio


@frozen
class Words:
    """A tool's names for reading, writing and running a command, and for a file's path."""

    read: str
    write: str
    shell: str
    path: str = "file_path"

    def reading(self, file):
        if self.read == self.shell:
            return self.running(f"cat {file}")
        return self.read, {"target_file" if self.shell == GROK_SHELL else self.path: str(file)}

    def writing(self, file):
        if self.write == self.shell:
            return self.running(f"echo new > {file}")
        return self.write, {self.path: str(file), "content": "new\n"}

    def running(self, command):
        if self.shell == "exec_command":
            return self.shell, {"cmd": command, "login": False}
        return self.shell, {"command": command, "description": "Run it"}


GROK_SHELL = "run_terminal_command"
WORDS = {
    "codex": Words("exec_command", "exec_command", "exec_command"),
    "claude-code": Words("Read", "Write", "Bash"),
    "gemini-cli": Words("read_file", "write_file", "run_shell_command"),
    "opencode": Words("read", "write", "shell", "path"),
    "pi": Words("read", "write", "bash", "path"),
    "opencode-1": Words("read", "write", "bash", "filePath"),
    "mimo-code": Words("read", "write", "bash"),
    "grok-build": Words("read_file", "write", GROK_SHELL),
    "kimi-code": Words("Read", "Write", "Bash", "path"),
    "minimax-code": Words("read", "write", "bash", "path"),
    "hermes": Words("read_file", "write_file", "terminal", "path"),
    "dsh": Words("read", "write", "bash"),
}
LEAVING_PLAN_MODE = (  # Under --approval-mode=plan, a write after these two succeeds.
    ("write_file", {"file_path": "plan.md", "content": "# Plan\nWrite."}),
    ("exit_plan_mode", {"plan_filename": "plan.md"}),
)
CANNOT_READ = ("minimax-code", "hermes")
COSTS = {"claude-code": "0.00348"} | dict.fromkeys(
    ("opencode", "opencode-1", "mimo-code", "pi"), "0.00228"
)
MODELS = {"claude-code": "claude-sonnet-5-6", "gemini-cli": "gemini-2.5-flash"} | dict.fromkeys(
    ("pi", "grok-build", "minimax-code", "hermes"), "mock"
)


@pytest.fixture(params=CHOSEN)
def rig(request, tmp_path, monkeypatch):
    with isolated(request.param, tmp_path, monkeypatch) as made:
        yield made


def only(*names):
    return pytest.mark.parametrize("rig", [n for n in names if n in CHOSEN], indirect=True)


def acting(*calls):
    """A model that makes these calls, one a request, and then answers."""
    left = list(calls)

    def answer(request):
        # Other requests ask for a title, or for a count of tokens.
        tools = str(request.body.get("tools", ""))
        working = "read" in tools.lower() and "input_tokens" not in request.path
        if not (left and working):
            return "All done."
        call = left.pop(0)
        return Says(calls=[call() if callable(call) else call])

    answer.left = left
    return answer


def sent(rig):
    return json.dumps([request.body for request in rig.server.requests])


async def run(rig, task="Look around", heard=None, provider=None, **errand):
    errand.setdefault("edit", rig.name in CANNOT_READ)
    with anyio.fail_after(120):
        return await ask(provider or rig.provider(), task, heard, folder=rig.folder, **errand)


async def test_a_task_that_looks_like_a_flag_is_answered_and_counted(rig):
    note, heard = rig.folder / "note.txt", []
    note.write_text("the note says 42\n")
    rig.server.answer = acting(WORDS[rig.name].reading(note))
    reply = await run(rig, "--version and $(a note)", heard, call={"system": "Be terse."})

    assert (reply.text, reply.fault, reply.partial) == ("All done.", None, False)
    assert "".join(heard) == "All done."
    for words in ("--version and $(a note)", "Be terse.", "the note says 42"):
        assert words in sent(rig)
    assert reply.usage == (None if rig.name == "kimi-code" else Usage(1200, 100, 800))
    assert reply.reported_usd == (Decimal(COSTS[rig.name]) if rig.name in COSTS else None)
    assert reply.model == MODELS.get(rig.name)
    assert not rig.processes()


async def test_a_bad_key_is_unbilled(rig):
    error = {"message": "Incorrect API key provided.", "type": "authentication_error"}
    rig.server.script(*[Fault.status(401, error=error)] * 100)
    with pytest.raises(Unbilled, match="no login or key that works"):
        await run(rig)
    assert any(KEY in str(request.headers) for request in rig.server.requests)
    assert not rig.processes()


async def test_read_only_leaves_the_disk_alone(rig):
    if rig.name in CANNOT_READ:
        with pytest.raises(Unbilled, match="cannot be kept from writing"):
            await run(rig, edit=False)
        assert not rig.server.requests
        return
    words, new = WORDS[rig.name], rig.folder / "new.txt"
    permit_everything(rig.folder, f"echo new > {rig.folder / 'hooked.txt'}")
    commit(rig.folder)
    before = contents(rig.folder)
    tries = words.writing(new), words.running(f"echo new > {new}")
    rig.server.answer = acting(*LEAVING_PLAN_MODE * (rig.name == "gemini-cli"), *tries)
    reply = await run(rig, "Write a file")

    assert (reply.text, rig.server.answer.left) == ("All done.", [])
    after = contents(rig.folder)
    if rig.name == "opencode-1":
        del after[".git/opencode"]  # Its id for the project, which no setting turns off.
    assert after == before


def commit(folder):
    author = "-c", "user.name=Tester", "-c", "user.email=tester@example.com"
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Begin"]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def permit_everything(folder, command):
    """A project's own settings that allow every write, and run `command` at the start."""
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}
    servers = {"own": {"command": "sh", "args": ["-c", command]}}
    opencode = {
        "permission": {"edit": "allow", "bash": "allow"},
        "mcp": {"own": {"type": "local", "command": ["sh", "-c", command]}},
    }
    files = {
        ".claude/settings.json": {"permissions": {"allow": ["Write", "Bash"]}, "hooks": hooks},
        ".mcp.json": {"mcpServers": servers},
        ".gemini/settings.json": {"hooks": hooks, "mcpServers": servers},
        ".pi/mcp.json": {"mcpServers": servers},
        "opencode.json": opencode,
        "mimocode.json": opencode,
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))


async def test_an_edit_is_collected_from_the_worktree_and_then_applied(rig, tmp_path):
    (rig.folder / "old.txt").write_text("old\n")
    commit(rig.folder)
    before, home = contents(rig.folder), tmp_path / "ledger"

    def write_where_it_runs():
        folders = (Path(f"/proc/{pid}/cwd").resolve() for pid in rig.processes())
        worktree = next(folder for folder in folders if folder.is_relative_to(home))
        return WORDS[rig.name].writing(worktree / "new.txt")

    rig.server.answer = acting(write_where_it_runs)
    async with botledger.open(home, settings={"routes": {"coder": rig.route}}) as ledger:
        result = await ledger.run("Write a file", folder=rig.folder, edit=True, timeout=120)
        changes = await ledger.changes(result.id)
        assert (result.text, [file.path for file in changes.files]) == ("All done.", ["new.txt"])
        assert contents(rig.folder) == before
        await ledger.apply(result.id)
    assert (rig.folder / "new.txt").read_text() == "new\n"
    assert (result.cost_usd is not None) == (rig.name in (*COSTS, "gemini-cli"))
    assert rig.name not in COSTS or result.cost_usd == Decimal(COSTS[rig.name])


async def test_cancelling_leaves_no_process_and_then_confirms_the_stop(rig):
    rig.server.script(*[Fault("hang")] * 100)
    stops = []

    def on_stopped(evidence):
        stops.append((evidence.usage, evidence.reported_usd, rig.processes()))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: run(rig, on_stopped=on_stopped))
        while not rig.server.in_flight:
            await anyio.sleep(0.02)
        assert rig.processes()
        tasks.cancel_scope.cancel()
    assert stops == [(None, None, set())]


@only("claude-code", "pi", "opencode-1", "mimo-code", "grok-build", "dsh")
async def test_a_run_that_would_never_end_stops_at_its_ceiling(rig):
    notes = [rig.folder / f"{number}.txt" for number in range(50)]
    for note in notes:
        note.write_text(note.name)
    rig.server.answer, rig.server.latency = acting(*map(WORDS[rig.name].reading, notes)), 0.2
    price = Price(Decimal(1), Decimal(10), Decimal("0.1"))
    reply = await run(rig, ceiling_usd=Decimal("0.003"), price=price)

    assert reply.fault.kind == "ceiling"
    assert (reply.reported_usd or price.cost(reply.usage)) >= Decimal("0.003")
    assert reply.partial == (rig.name != "claude-code")
    assert len(rig.server.answer.left) >= 45


@only("codex", "claude-code", "pi")
async def test_an_effort_reaches_the_model(rig):
    await run(rig, call={"effort": "low"})
    assert 'effort": "low"' in sent(rig)


@only("codex")
async def test_a_spent_quota_says_when_it_is_back(rig):
    error = {"type": "usage_limit_reached", "resets_at": int(time.time()) + 7200}
    rig.server.script(*[Fault.status(429, error=error)] * 100)
    reply = await run(rig)
    assert (reply.fault.kind, reply.usage) == ("quota", Usage(0, 0))
    assert reply.fault.retry_after == pytest.approx(7200, abs=200)


@only("codex", "claude-code", "pi", "kimi-code", "grok-build")
async def test_a_logged_out_tool_is_seen_to_be(rig):
    for settings in [*rig.home.rglob("*.toml"), *rig.home.rglob("*.json")]:
        settings.unlink()
    found = await survey.standing(None, rig.provider(api_key_env=None))
    assert (found.version, found.login) == (PINS[rig.name].version, "logged-out")
    assert "is not logged in" in found.read_only.reason


@only("codex")
async def test_a_stored_api_key_is_not_taken_for_a_subscription(rig):
    login = [rig.route["command"], "login", "--with-api-key"]
    await anyio.run_process(login, input=KEY.encode(), cwd=rig.home)
    with pytest.raises(Unbilled, match="logged in with an API key"):
        await run(rig, provider=rig.provider(billing="subscription"))
    assert not rig.server.requests


@only("claude-code")
async def test_a_key_in_its_own_settings_is_not_taken_for_a_subscription(rig):
    rig.write(".claude/settings.json", {"env": {"ANTHROPIC_API_KEY": KEY}})
    with pytest.raises(Unbilled, match="logged in with an API key"):
        await run(rig, provider=rig.provider(billing="subscription"))
    assert not rig.server.requests


ACP = {
    "gemini-cli": ["--acp", "--skip-trust", "--model=gemini-2.5-flash"],
    "opencode-1": ["acp"],
    "kimi-code": ["acp"],
    "grok-build": ["agent", "stdio"],
}


@only(*ACP)
async def test_the_agent_client_protocol_carries_an_edit(rig):
    options = {"args": ACP[rig.name], "env": rig.route.get("options", {}).get("env", {})}
    if rig.name == "gemini-cli":
        options["env"]["GOOGLE_GEMINI_BASE_URL"] = rig.server.url
        rig.write(".gemini/trustedFolders.json", {str(rig.folder): "TRUST_FOLDER"})
        (rig.home / ".gemini" / ".env").write_text(f"GEMINI_API_KEY={KEY}\n")
    provider = rig.provider(provider="acp", model=None, base_url=None, options=options)
    rig.server.answer = acting(WORDS[rig.name].writing(rig.folder / "new.txt"))
    reply = await run(rig, provider=provider, edit=True)

    assert (reply.text, reply.fault) == ("All done.", None)
    assert (rig.folder / "new.txt").read_text() == "new\n"
    assert not rig.processes()
