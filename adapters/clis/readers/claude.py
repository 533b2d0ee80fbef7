"""Claude Code's `--output-format stream-json`."""

from attrs import evolve

from botledger.adapters.clis.readers.base import Job, Json, Reader, counts, summed
from botledger.domain.pricing import Usage

_NAMES = "input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
_MODEL_NAMES = "inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"


class ClaudeReader(Reader):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._last: tuple[str, Usage] | None = None
        self._earlier = Usage(0, 0)

    def event(self, event: Json) -> None:
        match event:
            case {"type": "assistant", "message": message} if "error" not in event:
                self._message(message, own=not event.get("parent_tool_use_id"))
            case {"type": "system", "subtype": "api_retry"}:
                self._retry(event.get("error_status"), event["attempt"])
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as limit}:
                self.resets_at = float(limit["resetsAt"]) if limit.get("resetsAt") else None
            case {"type": "result"}:
                self._result(event)

    def _message(self, message: Json, own: bool) -> None:
        for block in message["content"] if own else ():
            if block["type"] == "text":
                self.say(block["text"])
            elif block["type"] == "tool_use":
                self.use_tool()
        # A message comes as several rows, each with the counts so far: the last row stands.
        if self._last and self._last[0] != message["id"]:
            self._earlier = summed([self._earlier, self._last[1]])
        self._last = message["id"], counts(message["usage"], *_NAMES)
        self.usage, self.worked = summed([self._earlier, self._last[1]]), True
        self.gaps = True  # Until the result, an output count may be a placeholder.
        self.models.add(message["model"])

    def _retry(self, status: int | None, attempt: int) -> None:
        self.worked |= status not in (401, 429)
        # It would retry a bad key for minutes. One retry is left to it, to renew a login.
        if status == 401 and attempt > 1:
            self.fail("401 authentication failed")
            self.hopeless = True

    def _result(self, result: Json) -> None:
        # Work in the background is followed by a further result.
        self.closed = not result.get("subagent_stats", {}).get("started_in_background")
        if result["subtype"] == "error_max_budget_usd":
            self.fail("It reached its own spending limit.", "ceiling")
        elif result["is_error"] or result["subtype"] != "success":
            words = result.get("result") or " ".join(result.get("errors") or [result["subtype"]])
            self.fail(f"{result.get('api_error_status') or ''} {words}".strip())
        else:
            self.conclude(result["result"])
            reason = result.get("stop_reason")
            self.succeed("refusal" if reason == "refusal" else "stop")
        # `usage` leaves out the requests of subagents, and `modelUsage` does not.
        models: dict[str, Json] = result.get("modelUsage") or {}
        usage = summed(map(_of_model, models.values())) if models else None
        guessed = any(each.get("costBasis") == "unknown" for each in models.values())
        self.models = set(models) or self.models
        cost = None if guessed else result.get("total_cost_usd")
        self.total(usage or counts(result["usage"], *_NAMES), result["usage"], cost)


def _of_model(raw: Json) -> Usage:
    hour = raw.get("cacheCreationEphemeral1hInputTokens") or 0
    return evolve(counts(raw, *_MODEL_NAMES), cache_write_1h=hour)
