"""A client of the Agent Client Protocol: initialise, open a session, and send one prompt.

The official package builds and checks every message. Its connection is not used, since that needs
asyncio and we also run on trio.
"""

import acp
import msgspec
from acp import schema
from pydantic import BaseModel

from botledger.adapters.clis.readers.base import Job, Json, Reader, read_usd
from botledger.domain.pricing import Usage

_INITIALIZE, _NEW, _PROMPT = "initialize", "session/new", "session/prompt"
_READING = ("read", "search", "think")
_EDITING = (*_READING, "edit", "delete", "move")
_AUTH_REQUIRED, _NO_SUCH_METHOD = -32000, -32601


class AcpReader(Reader):
    converses = True
    linger_s = 0.0

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._asked: list[str] = []
        self._kinds: dict[str, str | None] = {}
        self._ask(_INITIALIZE, schema.InitializeRequest(protocol_version=acp.PROTOCOL_VERSION))

    def event(self, event: Json) -> None:
        match event:
            case {"method": "session/update", "params": params}:
                self._update(params)
            case {"method": "session/request_permission", "id": id}:
                # If it cannot be read, it is answered all the same, or the agent would wait.
                answer: Json = {"outcome": {"outcome": "cancelled"}}
                try:
                    answer = self._permit(event["params"]) or answer
                finally:
                    self._send({"id": id, "result": answer})
            case {"method": _, "id": id}:
                self._send({"id": id, "error": {"code": _NO_SUCH_METHOD, "message": "Not offered"}})
            case {"id": int(id), "error": error} if id == len(self._asked):
                self.closed = True
                before = error["code"] == _AUTH_REQUIRED and self._asked[-1] != _PROMPT
                self.fail(f"{'Not logged in: ' * before}{error['message']} {error.get('data', '')}")
            case {"id": int(id), "result": result} if id == len(self._asked):
                self.closed = True  # Unless the result can be read, and leads on.
                self._answered(self._asked[-1], result)

    def _answered(self, method: str, result: Json) -> None:
        if method == _INITIALIZE:
            self._ask(_NEW, schema.NewSessionRequest(cwd=self.job.folder, mcp_servers=[]))
        elif method == _NEW:
            text = schema.TextContentBlock(type="text", text=self.job.prompt)
            self._ask(_PROMPT, schema.PromptRequest(session_id=result["sessionId"], prompt=[text]))
            self.worked = True  # The protocol cannot show that a failed prompt cost nothing.
        else:
            match schema.PromptResponse.model_validate(result).stop_reason:
                case "end_turn":
                    self.succeed()
                case "max_tokens":
                    self.succeed("length")
                case "refusal":
                    self.succeed("refusal")
                case reason:
                    self.fail(f"It stopped early: {reason}.")

    def _update(self, params: Json) -> None:
        match params["update"]:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}:
                self.say_more(text)
            case {"sessionUpdate": "tool_call", "toolCallId": id} as call:
                self._kinds[id] = call.get("kind")
                self.use_tool()
            case {"sessionUpdate": "usage_update"} as update:
                self._count(schema.UsageUpdate.model_validate(update))

    def _count(self, update: schema.UsageUpdate) -> None:
        """Both figures are the session's totals so far."""
        self.steps += 1
        if update.cost and update.cost.currency == "USD":
            self.cost = read_usd(update.cost.amount)
            self.zero_rated = self.cost == 0
        used = update.cumulative_usage
        if used and used.input_tokens is not None and used.output_tokens is not None:
            read, written = used.cached_read_tokens or 0, used.cached_write_tokens or 0
            fresh = used.input_tokens - read - written
            self.usage = Usage(fresh, used.output_tokens, read, written)

    def _permit(self, params: Json) -> Json | None:
        request = schema.RequestPermissionRequest.model_validate(params)
        kind = request.tool_call.kind or self._kinds.get(request.tool_call.tool_call_id)
        wanted = (
            "allow_once" if kind in (_EDITING if self.job.edit else _READING) else "reject_once"
        )
        for option in request.options:
            if option.kind == wanted:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return _wire(schema.RequestPermissionResponse(outcome=chosen))
        return None

    def _ask(self, method: str, params: BaseModel) -> None:
        self._asked.append(method)
        self._send({"id": len(self._asked), "method": method, "params": _wire(params)})
        self.closed = False

    def _send(self, message: Json) -> None:
        self.outbox.append(msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n")


def _wire(message: BaseModel) -> Json:
    return message.model_dump(mode="json", by_alias=True, exclude_none=True)
