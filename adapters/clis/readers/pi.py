"""`--mode json` of Pi, and of StepCode, which prints the same events."""

from botledger.adapters.clis.readers.base import Json, Reader, counts


class PiReader(Reader):
    counts_steps = costs_steps = True
    greetings = ("session",)

    def event(self, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": {"role": "assistant"}}:
                self.finish = None
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._message(message)
            case {"type": "compaction_end", "result": {"usage": dict(usage)}}:
                self._count(usage)
            case {"type": "agent_settled"}:
                self.closed = True

    def _message(self, message: Json) -> None:
        self.say("".join(part["text"] for part in message["content"] if part["type"] == "text"))
        match message["stopReason"]:
            case "stop" | "length" as finish:
                self.succeed(finish)
            case "toolUse":
                self.use_tool()
            case other:
                self.fail(message.get("errorMessage") or other)
        self._count(message["usage"])
        if model := message.get("responseModel") or message.get("model"):
            self.models.add(model)

    def _count(self, raw: Json) -> None:
        usage = counts(raw, "input", "output", "cacheRead", "cacheWrite")
        self.step(usage, raw.get("cost", {}).get("total"))


class StepReader(PiReader):
    costs_steps = False
