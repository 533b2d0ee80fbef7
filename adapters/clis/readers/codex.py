"""Codex's `exec --json`."""

from botledger.adapters.clis import refusals
from botledger.adapters.clis.readers.base import Json, Reader
from botledger.domain.pricing import Usage


class CodexReader(Reader):
    linger_s = 0.2  # With no network, it would stay for five seconds.

    def event(self, event: Json) -> None:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                self.say(text)
            case {"type": "item.started" | "item.completed", "item": {"type": kind}}:
                if kind != "error":  # Such an item is only a warning.
                    self.use_tool()
            case {"type": "error", "message": message}:
                self.worked |= refusals.kind(message) is None  # It retries, perhaps after a cut.
            case {"type": "turn.failed"}:
                self.closed = True
                self.fail(event["error"]["message"])
            case {"type": "turn.completed"}:
                self.closed = True
                self.succeed()
                # These are the session's totals. No session is resumed, so they are the run's.
                raw = event["usage"]
                read = raw.get("cached_input_tokens", 0)
                written = raw.get("cache_write_input_tokens", 0)
                fresh = raw["input_tokens"] - read - written
                self.total(Usage(fresh, raw["output_tokens"], read, written), raw)
