"""Checking an answer against the caller's JSON Schema."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from botledger.domain.errors import BadInput

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_MAX_FAULT_CHARS = 300


def check_schema(schema: Mapping[str, Any]) -> None:
    _validator(msgspec.json.encode(schema))


def schema_fault(schema: Mapping[str, Any], answer: str, what: str = "The answer") -> str | None:
    """What is wrong with the answer, or None if it is one JSON value that fits."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        value = msgspec.json.decode(answer)
        fault = best_match(_validator(msgspec.json.encode(schema)).iter_errors(value))
    except (msgspec.DecodeError, RecursionError) as error:
        return f"{what} is not JSON: {error}."
    except Unresolvable as error:
        return f"The schema refers to {error.ref!r}, which is not in it. Put it under $defs."
    if fault is None:
        return None
    message = fault.message[:_MAX_FAULT_CHARS]
    return f"{what} does not fit the schema at {fault.json_path}: {message}."


@lru_cache(maxsize=64)
def _validator(encoded: bytes) -> "Validator":
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry

    schema = msgspec.json.decode(encoded)
    kind = validator_for(schema, Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise BadInput(f"The schema is wrong at {error.json_path}: {error.message}.") from None
    validator: Validator = kind(schema, registry=Registry())  # Empty, so nothing is ever fetched.
    return validator
