"""Gemini CLI's `--output-format stream-json`."""

from botledger.adapters.clis.readers.base import Json, Reader
from botledger.domain.pricing import Usage


class GeminiReader(Reader):
    greetings = ("init",)

    def event(self, event: Json) -> None:
        match event:
            case {"type": "message", "role": "assistant"}:
                self.say_more(event["content"])
            case {"type": "tool_use"}:
                self.use_tool()
            case {"type": "error", "severity": "error"}:
                self.fail(event["message"])
            case {"type": "result"}:
                self.closed = True
                if event["status"] == "success":
                    self.succeed()
                else:
                    self.fail(event["error"]["message"] if "error" in event else self.error)
                self._count(event["stats"])

    def _count(self, stats: Json) -> None:
        prompt, cached = stats["input_tokens"], stats["cached"]
        # Thoughts are billed as output, but are counted only in the total.
        output = max(stats["output_tokens"], stats["total_tokens"] - prompt)
        self.total(Usage(prompt - cached, output, cached), stats)
        self.models = {name for name, own in stats.get("models", {}).items() if own["total_tokens"]}
