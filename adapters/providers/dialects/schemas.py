"""JSON Schemas for APIs that enforce only a subset, and answer 400 to the rest."""

import json

from botledger.adapters.providers.dialects.base import Json
from botledger.domain.call import Call

_ENFORCEABLE = frozenset(
    {"type", "properties", "required", "additionalProperties", "items", "anyOf", "enum", "const"}
    | {"title", "description"}
)


def is_strict(schema: Json) -> bool:
    """Whether both OpenAI's strict mode and Anthropic's structured output take it as it is."""
    return schema.get("type") == "object" and _is_closed(schema)


def _is_closed(node: object) -> bool:
    if not (isinstance(node, dict) and node.keys() <= _ENFORCEABLE):
        return False
    match node:
        case {"anyOf": list(choices)}:
            return all(map(_is_closed, choices))
        case {"type": "object", "properties": dict(fields), "additionalProperties": False}:
            required = node.get("required", ())
            return all(name in required and _is_closed(field) for name, field in fields.items())
        case {"type": "array"}:
            return _is_closed(node.get("items"))
    return node.get("type") in ("string", "number", "integer", "boolean", "null")


def openai_format(schema: Json) -> Json:
    return {"name": "answer", "schema": schema, "strict": is_strict(schema)}


def system_with_schema(call: Call) -> str:
    """Ask in words. `prompt_bound` allows for them, and the ledger checks the answer anyway."""
    ask = f"Answer with JSON alone, with no code fence, in this schema: {json.dumps(call.schema)}"
    return f"{call.system}\n\n{ask}" if call.system else ask
