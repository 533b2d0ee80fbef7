"""The built-in tools. Each is a `botledger.providers` entry point, as anyone's own can be."""

import json

from attrs import evolve

from botledger.adapters.clis.readers import others
from botledger.adapters.clis.readers.claude import ClaudeReader
from botledger.adapters.clis.readers.codex import CodexReader
from botledger.adapters.clis.readers.gemini import GeminiReader
from botledger.adapters.clis.readers.opencode import OpenCodeReader
from botledger.adapters.clis.readers.pi import PiReader, StepReader
from botledger.adapters.clis.spec import Cli, Login, Mode

_MODEL = ("--model={model}",)


def _words(line: str) -> tuple[str, ...]:
    return tuple(line.split())


CLAUDE_CODE = Cli(
    name="claude-code",
    program="claude",
    reader=ClaudeReader,
    args=_words("--print --output-format=stream-json --verbose --no-session-persistence"),
    # A folder's own settings can name hooks, and an MCP server's tools can write.
    read_only=Mode(
        _words(
            "--tools=Read,Glob,Grep --permission-mode=dontAsk --strict-mcp-config"
            " --setting-sources=user"
        )
    ),
    edit=Mode(("--permission-mode=acceptEdits",)),
    model=_MODEL,
    effort=("--effort={effort}",),
    ceiling=("--max-budget-usd={ceiling}",),
    inherits=("CLAUDE_CONFIG_DIR",),
    key_variable="ANTHROPIC_API_KEY",
    url_variable="ANTHROPIC_BASE_URL",
    vendor="anthropic",
    login=Login(
        args=("auth", "status"),
        logged_out=r'"loggedIn": *false',
        api_key=r'(?s)\A(?=.*"loggedIn").*'
        r'("authMethod": *"(api_key|third_party)|"apiKeySource": *"(?!none))',
        logged_in=r'"loggedIn": *true',
    ),
    install="npm install --global @anthropic-ai/claude-code",
    tested=("2.1.358",),
)

CODEX = Cli(
    name="codex",
    program="codex",
    reader=CodexReader,
    args=_words("exec --json --skip-git-repo-check --ephemeral --config=approval_policy=never -"),
    # A command that a rule allows runs outside the sandbox.
    read_only=Mode(("--sandbox=read-only", "--ignore-rules")),
    edit=Mode(("--sandbox=workspace-write",)),
    model=_MODEL,
    effort=("--config=model_reasoning_effort={effort}",),
    effort_names={"off": "none"},
    inherits=("CODEX_HOME",),
    key_variable="CODEX_API_KEY",
    vendor="openai",
    login=Login(
        args=("login", "status"),
        logged_out="Not logged in",
        api_key="API key configured|Logged in .*API key",
        logged_in="Logged in",
    ),
    install="npm install --global @openai/codex",
    tested=("0.177.4",),
)

# Plan mode is not enough: with nobody to ask, the model may leave it.
_GEMINI_READS = """\
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999
"""

GEMINI_CLI = Cli(
    name="gemini-cli",
    program="gemini",
    reader=GeminiReader,
    args=_words("--output-format=stream-json --skip-trust"),
    read_only=Mode(
        _words("--approval-mode=default --policy={scratch}/reads.toml"),
        files={"reads.toml": _GEMINI_READS},
    ),
    edit=Mode(("--approval-mode=auto_edit",)),
    model=_MODEL,
    inherits=("GEMINI_CLI_HOME", "GOOGLE_CLOUD_PROJECT"),
    key_variable="GEMINI_API_KEY",
    url_variable="GOOGLE_GEMINI_BASE_URL",
    vendor="google",
    install="npm install --global @google/gemini-cli",
    tested=("0.72.0",),
)


def _reading_agent(prefix: str, *args: str, **more: str) -> Mode:
    """An agent of our own, since its `plan` agent runs commands and a user's may allow more."""
    reads = {"*": "deny", "read": "allow", "glob": "allow", "grep": "allow", "list": "allow"}
    config = {"permission": reads, "agent": {"botledger": {"mode": "primary", "permission": reads}}}
    env = {f"{prefix}_CONFIG_CONTENT": json.dumps(config), f"{prefix}_DISABLE_PROJECT_CONFIG": "1"}
    return Mode(("--agent=botledger", *args), env | more)


# Given no title, it asks a model for one, and leaves that request out of its usage.
_RUN = _words("run --format=json --title=botledger")

_OPENCODE_1 = Cli(
    name="opencode",
    program="opencode",
    reader=OpenCodeReader,
    args=_RUN,
    read_only=_reading_agent("OPENCODE", "--pure"),
    edit=Mode(),
    model=_MODEL,
    inherits=("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"),
    install="npm install --global @opencode/cli",
    tested=("1.19.5", "2.2.5"),
)

# Version 2 would hand the work to a background service, beyond our settings and our stop.
OPENCODE = evolve(
    _OPENCODE_1,
    args=(*_RUN, "--standalone"),
    read_only=_reading_agent("OPENCODE"),
    majors={"1": _OPENCODE_1},
)

MIMO_CODE = Cli(
    name="mimo-code",
    program="mimo",
    reader=OpenCodeReader,
    args=_RUN,
    # It would leave its scheduler's lock in the folder, and its id for the project in .git.
    read_only=_reading_agent(
        "MIMOCODE", "--pure", MIMOCODE_EXPERIMENTAL_CRON="0", MIMOCODE_DISABLE_GIT="1"
    ),
    edit=Mode(env={"MIMOCODE_EXPERIMENTAL_CRON": "0"}),
    model=_MODEL,
    inherits=("MIMOCODE_CONFIG", "MIMOCODE_HOME"),
    install="npm install --global @mimo-ai/cli",
    tested=("0.1.15",),
)

PI = Cli(
    name="pi",
    program="pi",
    reader=PiReader,
    args=_words("--print --mode json --no-session"),
    read_only=Mode(_words("--tools read,grep,find,ls --no-mcp --no-approve")),
    edit=Mode(),
    model=("--model", "{model}"),
    effort=("--thinking", "{effort}"),
    inherits=("PI_CODING_AGENT_DIR",),
    login=Login(
        args=("--offline", "--list-models"),
        logged_out="No models available",
        logged_in=r"provider +model",
    ),
    install="npm install --global @earendil-works/pi-coding-agent",
    tested=("1.11.0",),
)

GROK_BUILD = Cli(
    name="grok-build",
    program="grok",
    reader=others.GrokReader,
    args=_words("--prompt-file={prompt_file} --verbatim --output-format=streaming-json"),
    read_only=Mode(
        _words(
            "--tools=read_file,list_dir,grep --disallowed-tools=use_tool,search_tool"
            " --permission-mode=dontAsk"
        )
    ),
    edit=Mode(_words("--allow=Edit --allow=Write --permission-mode=dontAsk")),
    model=_MODEL,
    effort=("--reasoning-effort={effort}",),
    inherits=("GROK_HOME",),
    key_variable="XAI_API_KEY",
    vendor="x-ai",
    login=Login(args=("models",), logged_out="not authenticated"),
    install="npm install --global @xai-official/grok",
    tested=("1.0.41",),
)

_KIMI_READS = """\
---
name: botledger
description: Reads, and changes nothing.
tools: [Read, Grep, Glob]
---
You can read the files in the working folder, and cannot change them.
"""

KIMI_CODE = Cli(
    name="kimi-code",
    program="kimi",
    reader=others.KimiReader,
    args=_words("--prompt --stdin --output-format=stream-json"),
    read_only=Mode(("--agent-file={scratch}/reads.md",), files={"reads.md": _KIMI_READS}),
    edit=Mode(),
    model=_MODEL,
    inherits=("KIMI_CODE_HOME",),
    login=Login(args=("provider", "list"), logged_out="No providers configured"),
    install="npm install --global @moonshot-ai/kimi-code",
    tested=("2.11.1",),
)

MINIMAX_CODE = Cli(
    name="minimax-code",
    program="mcode",
    reader=others.MiniMaxReader,
    args=_words("exec --input=- --output-format=stream-json"),
    edit=Mode(),
    model=_MODEL,
    effort=("--effort={effort}",),
    install="npm install --global @minimax-ai/code",
    tested=("0.5.5",),
)

HERMES = Cli(
    name="hermes",
    program="hermes",
    reader=others.HermesReader,
    args=_words("--oneshot={prompt} --usage-file={scratch}/usage.json"),
    edit=Mode(),
    model=_MODEL,
    inherits=("HERMES_HOME",),
    install="curl -fsSL https://hermes-agent.nousresearch.com/install.sh | bash",
    tested=("0.19.0",),
)

DSH = Cli(
    name="dsh",
    program="dsh",
    reader=others.DshReader,
    args=_words("--profile headless --json -"),
    read_only=Mode(env={"DSH_PERMISSION_MODE": "read-only"}),
    edit=Mode(env={"DSH_PERMISSION_MODE": "workspace-write"}),
    inherits=("DSH_HOME",),
    key_variable="DEEPSEEK_API_KEY",
    url_variable="DEEPSEEK_BASE_URL",
    install="uv tool install --prerelease=allow deepseek-harness-sdk",
    tested=("0.2.1rc2",),
)

# The last two were never run. So nothing shows that StepCode's flags for reading hold.
STEPCODE = Cli(
    name="stepcode",
    program="step",
    reader=StepReader,
    args=_words("--print --mode json --no-session --provider step"),
    edit=Mode(_words("--approval-mode auto --non-interactive-approval allow")),
    model=("--model", "{model}"),
)

ZCODE = Cli(
    name="zcode",
    program="zcode",
    reader=others.ZCodeReader,
    args=_words(
        "--prompt {prompt} --cwd {folder} --workflow-mode disabled --output-format stream-json"
    ),
    edit=Mode(("--mode", "yolo")),
)

BUILT_IN = (
    CLAUDE_CODE, CODEX, GEMINI_CLI, OPENCODE, PI, GROK_BUILD, KIMI_CODE, MIMO_CODE, MINIMAX_CODE,
    HERMES, DSH, STEPCODE, ZCODE,
)  # fmt: skip
