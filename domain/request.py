"""What a caller asks for, and on what terms.

A `Request` is the caller's input: it is what a key compares, and it is stored as erasable text.
`Terms` say who pays and how the work is handled. They hold no free text, and go in the log.
"""

import re
from datetime import datetime
from typing import Any, Literal, get_args

from attrs import field, frozen

from botledger.domain.effort.ladder import check_level
from botledger.domain.errors import BadInput, suggest
from botledger.domain.money import Usd
from botledger.domain.tool import Native, ToolCall

Preset = Literal["economy", "balanced", "quality"]
Mode = Literal["single", "team", "cascade"]
Preference = Literal["subscription-first", "subscription-only", "api-only"]
Function = Literal["check", "answer"]
Role = Literal["user", "assistant", "tool"]

MAX_TEXT_CHARS = 8_000_000
MAX_MESSAGES = 20_000
MAX_OUTPUT_TOKENS = 10_000_000
MAX_LABELS = 32
MAX_NAME_CHARS = 200
MAX_TIMEOUT_S = 7 * 86_400
DEFAULT_TIMEOUT_S = 600.0
AGENT_TIMEOUT_S = 3600.0

_NAME = re.compile(rf"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{{1,{MAX_NAME_CHARS}}}")


def check_name(value: object, what: str) -> None:
    """Names go in the log for good, so they are short and hold no control characters."""
    if not (isinstance(value, str) and _NAME.fullmatch(value) and value == value.strip()):
        raise BadInput(
            f"{what} must be 1 to {MAX_NAME_CHARS} printable characters, with no space at either "
            f"end, not {value!r:.60}."
        )


def check_choice(value: object, choices: tuple[str, ...], what: str) -> None:
    if value not in choices:
        raise BadInput(f"Unknown {what} {value!r:.60}. {suggest(str(value), choices)}")


@frozen
class Message:
    role: Role
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    native: Native | None = None
    call: ToolCall | None = None
    """For a tool's result: the call that it answers, without its arguments."""
    failed: bool = False

    def __attrs_post_init__(self) -> None:
        check_choice(self.role, _ROLES, "message role")
        if (self.role == "tool") != (self.call is not None):
            raise BadInput("Only a Bot's conversation has tool messages. Use user or assistant.")
        if not isinstance(self.text, str):
            raise BadInput(f"A task or message must be text, not {type(self.text).__name__}.")


@frozen
class Step:
    """One package of a graph that the caller wrote for team mode."""

    id: str
    task: str
    after: tuple[str, ...] = ()
    route: str | None = None


@frozen(kw_only=True)
class Request:
    messages: tuple[Message, ...]
    system: str | None = None
    schema: dict[str, Any] | None = None
    """A JSON Schema. It is sent to the model, and the answer is checked against it."""
    preset: Preset = "balanced"
    mode: Mode = "single"
    route: str | None = None
    effort: str | None = None
    max_output_tokens: int | None = None
    criteria: tuple[str, ...] = ()
    """Acceptance criteria, given to every package."""
    steps: tuple[Step, ...] = ()
    """Team mode: the caller's own graph, in place of a derived one."""
    pins: dict[str, str] = field(factory=dict)
    """Team mode: the route for a package, by the package's id."""
    cheapest: bool = False
    """Among routes that meet the quality floor, compare cost before utility."""
    escalate: bool = False
    """An answer that fails its check goes to a better route. A cascade always does so."""
    review: bool = False
    """The strongest route judges the answer, in a call of its own."""
    final_answer: bool = False
    """Ask for a last line with the answer alone. A cascade then compares only that line."""
    folder: str | None = None
    """An absolute path for a coding CLI to work in. Other routes cannot see it, so are left out."""
    edit: bool = False
    """A coding CLI may change the folder's files, in a worktree."""
    billing: Preference | None = None
    """None leaves it to the settings."""
    functions: tuple[Function, ...] = ()
    """Which of the caller's own functions came with it. The functions cannot be stored."""

    def __attrs_post_init__(self) -> None:
        if not self.messages or not self.task or self.task.isspace():
            raise BadInput("The task is empty. Say what the model should do.")
        if self.messages[-1].role != "user":
            raise BadInput("The last message must be the user's: it is the task.")
        if len(self.messages) > MAX_MESSAGES:
            raise BadInput(f"A task may have at most {MAX_MESSAGES:,} messages. Drop the oldest.")
        if not isinstance(self.system, str | None):
            raise BadInput(f"system must be text, not {type(self.system).__name__}.")
        size = sum(len(message.text) for message in self.messages) + len(self.system or "")
        size += sum(len(str(text)) for text in (*self.criteria, *(s.task for s in self.steps)))
        if size > MAX_TEXT_CHARS:
            raise BadInput(
                f"The task has {size:,} characters, and the most is {MAX_TEXT_CHARS:,}. Split it."
            )
        check_choice(self.preset, _PRESETS, "preset")
        check_choice(self.mode, _MODES, "mode")
        if self.effort is not None:
            check_level(self.effort, "effort")
        if self.final_answer and self.schema is not None:
            raise BadInput("A schema already fixes the answer's form. Leave out final_answer.")
        if self.billing is not None:
            check_choice(self.billing, get_args(Preference), "billing")
        if self.edit and (self.mode == "cascade" or self.escalate or self.review):
            raise BadInput(
                "A cascade, an escalation or a review judges an answer's text, not its changes. "
                "Leave it out of a task that edits."
            )
        limit = self.max_output_tokens
        if limit is not None and not (type(limit) is int and 1 <= limit <= MAX_OUTPUT_TOKENS):
            raise BadInput(
                f"max_output_tokens must be from 1 to {MAX_OUTPUT_TOKENS:,}, not {limit!r}."
            )

    @property
    def task(self) -> str:
        return self.messages[-1].text

    @property
    def has_one_answer(self) -> bool:
        """The first answer that comes is the task's, so it can be shown while it is coming."""
        return self.mode == "single" and not (self.escalate or self.review)


@frozen(kw_only=True)
class Terms:
    tenant: str | None = None
    project: str | None = None
    actor: str | None = None
    labels: dict[str, str] = field(factory=dict)
    max_usd: Usd | None = None
    """A limit for this task, with all its packages and retries."""
    ceiling_usd: Usd | None = None
    """What the caller accepts to hold for each call to a route with no price, or to an agent."""
    timeout: float | None = None
    """Seconds that one call may take. The default is longer for an agent's run."""
    deadline: datetime | None = None
    """No call starts after it, and one in flight is cut off."""
    store_text: bool = True
    bot: str | None = None
    group: str | None = None
    via: tuple[str, ...] = ()
    """The Bots that delegated it, each of which is charged too."""
    root: str | None = None
    """The task that the delegating began with. Its limit covers them all."""

    def __attrs_post_init__(self) -> None:
        for what in ("tenant", "project", "actor"):
            if (name := getattr(self, what)) is not None:
                check_name(name, what)
        if "*" in (self.tenant, self.project):
            raise BadInput("A tenant or project cannot be named *, which means all of them.")
        if self.ceiling_usd == 0:
            raise BadInput("ceiling_usd must be above 0. Give a free route a price of 0 instead.")
        if len(self.labels) > MAX_LABELS:
            raise BadInput(f"A task may have at most {MAX_LABELS} labels.")
        for label, value in self.labels.items():
            check_name(label, "A label's name")
            check_name(value, f"Label {label}")
        seconds = DEFAULT_TIMEOUT_S if self.timeout is None else self.timeout
        if type(seconds) not in (int, float) or not 0 < seconds <= MAX_TIMEOUT_S:
            raise BadInput(
                f"timeout must be seconds, above 0 and at most a week, not {self.timeout!r}."
            )

    def seconds(self, *, agent: bool = False) -> float:
        return self.timeout or (AGENT_TIMEOUT_S if agent else DEFAULT_TIMEOUT_S)

    @property
    def scopes(self) -> tuple[str, ...]:
        """The budget scopes that the work is charged to."""
        scopes: tuple[str, ...] = ("global",)
        if self.tenant:
            scopes += (f"tenant:{self.tenant}",)
        if self.project:
            scopes += (f"project:{self.project}",)
        if self.group:
            scopes += (f"group:{self.group}",)
        if self.bot:
            scopes += tuple(f"bot:{bot}" for bot in (*self.via, self.bot))
        return scopes


_ROLES, _PRESETS, _MODES = get_args(Role), get_args(Preset), get_args(Mode)
