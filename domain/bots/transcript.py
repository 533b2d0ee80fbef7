"""The messages of a conversation's current segment, and the prompt that they make."""

from collections.abc import Iterable
from itertools import dropwhile, takewhile

from attrs import evolve

from botledger.domain.request import Message
from botledger.domain.route import Route
from botledger.domain.routing.reading import estimate_tokens
from botledger.domain.tool import ToolCall

ASSUMED_CONTEXT_TOKENS = 128_000
"""For a route whose window is not known."""
FULL_AT = 0.75
SUMMARY_TOKENS = 2000

SUMMARY_SYSTEM = (
    "Summarise the conversation below for the assistant that will continue it. Keep the user's "
    "goals, decisions, facts, names, paths and figures, what has been done, and what is left to "
    "do. Write only the summary."
)
NO_RESULT = "The turn ended before this call had a result. It may or may not have run."
ATTACHMENT = "<attachment name="

_TOKENS_PER_MESSAGE = 8


def result_of(call: ToolCall, text: str, *, failed: bool = False) -> Message:
    return Message("tool", text or "(no output)", call=evolve(call, arguments=""), failed=failed)


def own_words(task: str) -> tuple[str, int]:
    """What the person wrote, and how many files came after it."""
    words, *files = task.split(f"\n\n{ATTACHMENT}")
    return words, len(files)


def heard(by: str, post: Message) -> Message:
    """Another member's post. Only its words are passed on, never the reasoning behind them."""
    return Message("user", f"@{by} wrote:\n{post.text}")


class Transcript:
    """Built once for a turn and then only added to, so that a step costs nothing for its past."""

    def __init__(self, summary: str | None, said: Iterable[tuple[Message, int | None]]) -> None:
        self._messages: list[Message] = []
        self._calls: tuple[ToolCall, ...] = ()
        self._results: dict[int, Message] = {}
        self._notes: set[int] = set()
        self.tokens = 0
        if summary:
            self.add(Message("user", f"Summary of this conversation so far:\n\n{summary}"))
        self._first = self._inherited = len(self._messages)
        for message, call in said:
            self.add(message, call)

    def add(self, message: Message, call: int | None = None) -> None:
        self.tokens += _TOKENS_PER_MESSAGE + estimate_tokens(message.text)
        self.tokens += sum(estimate_tokens(each.arguments) for each in message.tool_calls)
        if call is not None:
            self._results[call] = message
            return
        if message.role == "assistant" and self._ends_in_a_cut_answer():
            self._messages.pop()
        self._messages += self._in_order()
        self._messages.append(message)
        self._calls, self._results = message.tool_calls, {}

    def add_note(self, text: str) -> None:
        """It stays out of summaries, so that erasing it leaves no copy."""
        self.add(Message("user", text))
        self._notes.add(len(self._messages) - 1)
        self._inherited += 1

    def put_note_before_task(self, text: str) -> None:
        """For a turn that has only its first message so far."""
        self.add_note(text)
        last = len(self._messages) - 1
        self._messages.insert(last - 1, self._messages.pop())
        self._notes ^= {last - 1, last}

    def results_of(self, tool: str) -> list[tuple[ToolCall, str]]:
        """Each call of that tool which has a result, with the result as it was shown."""
        calls = (call for message in self._messages for call in message.tool_calls)
        results = (message for message in self._messages if message.role == "tool")
        pairs = [*zip(calls, results, strict=False)]
        pairs += ((self._calls[i], result) for i, result in sorted(self._results.items()))
        return [(call, result.text) for call, result in pairs if call.name == tool]

    @property
    def unanswered(self) -> list[tuple[int, ToolCall]]:
        """The calls of the last answer that have no result yet."""
        return [(i, call) for i, call in enumerate(self._calls) if i not in self._results]

    @property
    def asked(self) -> list[str]:
        said = (message for i, message in enumerate(self._messages) if i not in self._notes)
        return [message.text for message in said if message.role == "user"]

    @property
    def task(self) -> str | None:
        """The message that began the turn, after any that came with it, such as a group's posts."""
        places = range(len(self._messages) - 1, self._first - 1, -1)
        newest = (self._messages[at] for at in places if at not in self._notes)
        asked = takewhile(_is_users, dropwhile(lambda message: not _is_users(message), newest))
        return "\n\n".join(reversed([message.text for message in asked])) or None

    @property
    def last_round(self) -> list[tuple[ToolCall, bool]]:
        """The calls of the last answer, and whether each failed."""
        return [(c, r.failed) for c, r in zip(self._calls, self._in_order(), strict=True)]

    @property
    def can_be_summarised(self) -> bool:
        """There is more than a summary and the one message that a checkpoint would keep."""
        return len(self._messages) > self._inherited + 1

    def is_full(self, route: Route, other_tokens: int) -> bool:
        return self.tokens + other_tokens > FULL_AT * window(route)

    def prompt(self, route: Route) -> tuple[Message, ...]:
        """Reasoning and signatures go back only to the model that made them."""
        made_by = route.name, route.model
        messages = self._messages[:-1] if self._ends_in_a_cut_answer() else self._messages
        return tuple(
            evolve(message, native=None)
            if message.native and (message.native.route, message.native.model) != made_by
            else message
            for message in (*messages, *self._in_order())
        )

    def as_text(self, route: Route) -> str:
        """For the summary. What would overflow the window is cut from the middle."""
        lines = []
        said = (message for i, message in enumerate(self._messages) if i not in self._notes)
        for message in (*said, *self._in_order()):
            lines.append(f"{message.role}: {message.text}")
            lines += (f"(calls {call.name} {call.arguments})" for call in message.tool_calls)
        return clip("\n\n".join(lines), int(0.6 * window(route)))

    def _ends_in_a_cut_answer(self) -> bool:
        """The model is asked again after its own answer only in a retry, which replaces it."""
        return bool(self._messages) and self._messages[-1].role == "assistant" and not self._calls

    def _in_order(self) -> list[Message]:
        """Every call gets a result, since providers refuse a history in which one has none."""
        return [
            self._results.get(i) or result_of(call, NO_RESULT, failed=True)
            for i, call in enumerate(self._calls)
        ]


def _is_users(message: Message) -> bool:
    return message.role == "user"


def window(route: Route | None) -> int:
    return (route.context_tokens if route else None) or ASSUMED_CONTEXT_TOKENS


def clip(text: str, tokens: int) -> str:
    """The start and the end of a text that is longer than that."""
    if len(text) <= tokens or (has := estimate_tokens(text)) <= tokens:
        return text
    half = len(text) * tokens // has // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters cut ...]\n{text[-half:]}"
