"""Checking an answer, against the caller's JSON Schema or by the caller's own function."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from inspect import isawaitable, iscoroutinefunction
from typing import TYPE_CHECKING, Any

import anyio
import msgspec
from attrs import frozen

from botledger.domain.errors import BadInput
from botledger.domain.request import Function

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_MAX_FAULT_CHARS = 300

Check = Callable[[str], object]
"""Blocking or async. A true value passes the answer, a false one fails it, and a text says why."""
Answer = Callable[[str], object]
"""Blocking or async. What two replies must have in common to agree. None agrees with nothing."""


@frozen
class Functions:
    """The caller's own. They live only in the process that was given them."""

    check: Check | None = None
    answer: Answer | None = None

    def __attrs_post_init__(self) -> None:
        for name, given in (("check", self.check), ("answer", self.answer)):
            if given is not None and not callable(given):
                raise BadInput(f"{name} must be a function of the reply, not {given!r:.60}.")

    @property
    def names(self) -> tuple[Function, ...]:
        names: tuple[Function, ...] = () if self.check is None else ("check",)
        return names if self.answer is None else (*names, "answer")


NO_FUNCTIONS = Functions()


async def apply(function: Callable[[str], object], reply: str) -> object:
    """A blocking function gets a thread, since it may well run a test suite."""
    if iscoroutinefunction(function):
        return await function(reply)
    value = await anyio.to_thread.run_sync(function, reply, abandon_on_cancel=True)
    return await value if isawaitable(value) else value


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
