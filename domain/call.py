"""One model call and its reply, in no vendor's dialect."""

import json
from collections.abc import Callable
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import Any, Literal

from attrs import field, frozen

from botledger.domain.money import Usd, usd
from botledger.domain.pricing import Price, Usage
from botledger.domain.request import Message
from botledger.domain.tool import ToolCall, ToolSpec

Finish = Literal["stop", "length", "refusal"]
Failure = Literal["error", "quota", "ceiling"]

_TOKENS_PER_MESSAGE = 16
_TOKENS_PER_CALL = 256
_TOKENS_PER_SCHEMA = 512
_TOKENS_FOR_TOOLS = 1024
_TOKENS_PER_TOOL = 64
_TOKENS_PER_ARGUMENT = 16


@frozen(kw_only=True)
class Errand:
    """What a route that is an agent, such as a coding CLI, needs beside the prompt."""

    folder: str | None = None
    """Where it runs. None gives it an empty folder that is then thrown away."""
    edit: bool = False
    """It may change the folder. If not, it is held to reading, or refuses with `Unbilled`."""
    ceiling_usd: Usd | None = None
    """It is stopped on reaching this, as far as it says what it spends. None for a subscription."""
    price: Price | None = None
    """The route's price, to follow the spending of an agent that reports only tokens."""
    on_stopped: "Callable[[Reply], None] | None" = field(default=None, eq=False, repr=False)
    """Gets the evidence of a run that is cancelled, as by a timeout, before `complete` unwinds.

    It is called only once every process of the run is seen to have ended, so it confirms the stop.
    """


@frozen
class Fault:
    """Why an agent's run, which did start and has wholly ended, did not succeed."""

    kind: Failure
    message: str
    retry_after: float | None = None
    """Seconds until a quota is back, if the agent said."""


@frozen(kw_only=True)
class Call:
    model: str
    messages: tuple[Message, ...]
    max_output_tokens: int
    """Must be sent, and must cover reasoning too: the hold is computed from it."""
    system: str | None = None
    schema: dict[str, Any] | None = None
    effort: str | None = None
    """A level that the route declares, or None to send nothing."""
    tools: tuple[ToolSpec, ...] = ()
    ongoing: bool = False
    """The conversation will go on: cache its prompt, and give back what must be sent again."""
    errand: Errand | None = None
    """For an agent, which cannot be held to `max_output_tokens`. Other providers ignore it."""


@frozen
class Reply:
    """A complete reply. Whatever the provider did not say stays None: it is never zero."""

    text: str
    usage: Usage | None = None
    finish: Finish = "stop"
    model: str | None = None
    """The model that answered, as the provider names it."""
    reported_usd: Usd | None = None
    """What the provider says that it billed."""
    price: Price | None = None
    """The list price of the model that answered, at the time of the call."""
    raw_usage: dict[str, Any] | None = None
    unlisted: bool = False
    """No list price fits this call, as on an unusual service tier, so the route's must not."""
    tool_calls: tuple[ToolCall, ...] = ()
    native: str | None = None
    """Reasoning blocks and signatures. They come back, to this model alone, as `Message.native`."""
    fault: Fault | None = None
    """The run failed, whatever `finish` says. The rest is the evidence that it left."""
    partial: bool = False
    """`usage` and `reported_usd` are only what was seen before the run broke off: a floor."""

    def __attrs_post_init__(self) -> None:
        # Replies come from adapters that we did not write, and their figures become money.
        for name, kinds in _REPLY_TYPES:
            if not isinstance(value := getattr(self, name), kinds):
                raise TypeError(f"Reply.{name} cannot be {type(value).__name__}.")
        if self.finish not in ("stop", "length", "refusal"):
            raise ValueError("Reply.finish must be stop, length or refusal.")
        if self.reported_usd is not None:
            usd(self.reported_usd, "Reply.reported_usd")


_REPLY_TYPES = (
    ("text", str),
    ("usage", Usage | None),
    ("model", str | None),
    ("reported_usd", Usd | None),
    ("price", Price | None),
    ("raw_usage", dict | None),
    ("tool_calls", tuple),
    ("native", str | None),
    ("fault", Fault | None),
    ("partial", bool),
)


def prompt_bound(
    messages: tuple[Message, ...],
    system: str | None,
    schema: dict[str, Any] | None,
    tools: tuple[ToolSpec, ...] = (),
) -> int:
    """The most prompt tokens that a provider can count for this input.

    No tokenizer makes more than one token of a byte. The allowances cover the chat template and
    the instructions that providers add for structured output and for tools.
    """
    bound = _TOKENS_PER_CALL + _utf8_size(system or "")
    for message in messages:
        bound += _TOKENS_PER_MESSAGE + _utf8_size(message.text)
        for call in message.tool_calls:
            bound += _TOKENS_PER_TOOL + _utf8_size(call.id + call.name) + _rewritten(call.arguments)
        if message.call:
            bound += _TOKENS_PER_TOOL + _utf8_size(message.call.id + message.call.name)
            # Some templates quote a result as a JSON string.
            bound += len(encode_basestring(message.text)) - len(message.text)
        if message.native:
            bound += max(message.native.tokens, _utf8_size(message.native.data))
    if tools:
        bound += _TOKENS_FOR_TOOLS
        for tool in tools:
            bound += _TOKENS_PER_TOOL + _utf8_size(tool.name + tool.description)
            bound += len(json.dumps(tool.parameters))
    if schema is not None:
        bound += _TOKENS_PER_SCHEMA + len(json.dumps(schema))
    return bound


def _rewritten(arguments: str) -> int:
    """A template may escape arguments, put spaces between them, or wrap each in tags."""
    spaces, names = arguments.count(","), arguments.count('":')
    return len(encode_basestring_ascii(arguments)) + spaces + _TOKENS_PER_ARGUMENT * names


def _utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))
