"""`run --format json` of OpenCode, and of MiMo Code, which descends from it."""

from botledger.adapters.clis.readers.base import Json, Reader
from botledger.domain.pricing import Usage


class OpenCodeReader(Reader):
    counts_steps = costs_steps = True

    def event(self, event: Json) -> None:
        match event:
            case {"type": "step_start"}:
                self.finish = None
            case {"type": "text"}:
                self.say(event["part"]["text"])
            case {"type": "tool_use"}:
                self.use_tool()
            case {"type": "error", "error": error}:
                said = error.get("data") or error
                status = said.get("statusCode") or said.get("status") or ""
                self.fail(f"{status} {said.get('message') or error.get('name')}".strip())
            case {"type": "step_finish", "part": part}:
                if part["reason"] in ("stop", "length"):
                    self.succeed(part["reason"])
                elif part["reason"] == "content-filter":
                    self.succeed("refusal")
                tokens, cache = part["tokens"], part["tokens"]["cache"]
                output = tokens["output"] + tokens["reasoning"]
                usage = Usage(tokens["input"], output, cache["read"], cache["write"])
                self.step(usage, part.get("cost"))
