"""The tools whose output takes only a few lines to read."""

from botledger.adapters.clis import refusals
from botledger.adapters.clis.readers.base import Job, Json, Reader, counts

_CAMEL = "inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"
_SNAKE = "input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"


class GrokReader(Reader):
    counts_steps = True

    def event(self, event: Json) -> None:
        match event:
            case {"type": "text"}:
                self.say_more(event["data"])
            case {"type": "tool_call"}:
                self.use_tool()
            case {"type": "usage"}:
                self.step(counts(event["usage"], *_SNAKE))
            case {"type": "error"}:
                self.fail(event["message"])
            case {"type": "end", "stopReason": reason}:
                self.closed = True
                if reason == "end_turn":
                    self.succeed()
                else:
                    self.fail(f"It stopped early: {reason}.")
                cost = None if event.get("cost_is_partial") else event.get("total_cost_usd")
                self.total(counts(event["usage"], *_SNAKE), event["usage"], cost)
                self.models = set(event.get("modelUsage", ()))


class DshReader(Reader):
    counts_steps = True
    greetings = ("session",)

    def event(self, event: Json) -> None:
        match event:
            case {"type": "text"}:
                self.say(event["text"])
            case {"type": "tool_call"}:
                self.use_tool()
            case {"phase": "step_end", "usage": usage}:
                self.step(counts(usage, *_CAMEL))
            case {"phase": "turn_end", "reason": {"kind": "completed"}}:
                self.succeed()
            case {"phase": "turn_end", "reason": {"error": error}}:
                self.fail(f"{error.get('status') or error['code']} {error['message']}")
            case {"phase": "turn_end"}:
                self.fail(f"It stopped early: {event['reason']['kind']}.")
            case {"type": "final"}:
                self.closed = True
                self.conclude(event["text"])


class KimiReader(Reader):
    """It reports no usage, and has no event for failure: that is only on its stderr."""

    greetings = ("system.version",)

    def event(self, event: Json) -> None:
        if event.get("role") == "assistant":
            self.say(event.get("content") or "")
            if event.get("tool_calls"):
                self.finish = None
                self.use_tool()
            else:
                self.succeed()


class MiniMaxReader(Reader):
    def event(self, event: Json) -> None:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message"} as item}:
                self.say(item["content"])
            case {"type": "item.started"}:
                self.use_tool()
            case {"type": "exec.completed", "result": result}:
                self.closed = True
                if result["status"] == "succeeded":
                    self.conclude(result["output"])
                    self.succeed()
                else:
                    self.fail(result["error"]["message"] if "error" in result else result["status"])
                if "usage" in result:
                    self.total(counts(result["usage"], *_CAMEL), result["usage"])
                    self.gaps = bool(result.get("usageIncomplete"))
                    self.models = {result["model"]["modelId"]}


class ZCodeReader(Reader):
    def event(self, event: Json) -> None:
        match event:
            case {"type": "result", "response": text} | {"result": {"response": text}}:
                self.say(text)
                self.succeed()


class TextReader(Reader):
    """The output is the answer, and only the exit status says whether it is one."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.silent, self.worked = False, True
        self._output = bytearray()

    def feed(self, chunk: bytes) -> None:
        self._output += chunk

    def end(self) -> None:
        self.say(self._text)
        self.succeed()

    @property
    def _text(self) -> str:
        return self._output.decode(errors="replace").strip()


class HermesReader(TextReader):
    """It prints an error as if it were the answer. Only its usage file tells them apart."""

    def end(self) -> None:
        try:
            report = (self.job.scratch / "usage.json").read_bytes()
        except OSError:
            self.fail(self._text or "It wrote no usage file.")
        else:
            self._hear(report)

    def event(self, event: Json) -> None:
        if event["completed"] and not event["failed"]:
            self.say(self._text)
            self.succeed()
        else:
            self.fail(self._text or event.get("failure") or "It did not complete.")
            self.worked = (event["api_calls"] or 0) > 1 or refusals.kind(self._text) is None
        if event["input_tokens"] is not None:
            names = "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"
            usage = counts(event, *names)
            known = event["cost_status"] not in (None, "unknown")
            raw = {name: event.get(name) for name in (*names, "reasoning_tokens", "api_calls")}
            self.total(usage, raw, event["estimated_cost_usd"] if known else None)
            self.models = {event["model"]} if event["model"] else set()
