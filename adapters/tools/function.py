"""Any typed Python function as a tool."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import (
    Annotated,
    Any,
    Generic,
    ParamSpec,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

import msgspec
from anyio import to_thread

from botledger.application.ports.tool import Tool, ToolContext, ToolError
from botledger.domain.errors import BadInput
from botledger.domain.tool import ToolSpec

P = ParamSpec("P")
R = TypeVar("R")
Json = dict[str, Any]

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")  # What all four dialects accept.
_DEFS = "#/$defs/"


class FunctionTool(Tool, Generic[P, R]):
    """Made by `tool`. Calling it calls the function."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        writes: bool = True,
        name: str | None = None,
        description: str | None = None,
    ) -> None:
        inner = _innermost(function)
        name = name or getattr(inner, "__name__", type(inner).__name__)
        if not NAME.fullmatch(name):
            raise BadInput(
                f"{name!r:.80} cannot name a tool. Pass name=, with up to 64 letters, digits, "
                "- and _, beginning with a letter."
            )
        if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
            raise BadInput(f"{name} cannot be a tool: it yields. Return the whole result.")
        self._function: Callable[..., Any] = function
        self._parameters = _parameters(function, name)
        self._asked = {p.name: p for p in self._parameters if not _is_context(p.annotation)}
        self.writes = writes
        described = description or inspect.getdoc(inner) or name.replace("_", " ")
        self.spec = ToolSpec(name, described, _schema(list(self._asked.values()), name))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._function(*args, **kwargs)
        return result

    def check(self, arguments: Json, context: ToolContext) -> None:
        self._bind(arguments, context)

    async def run(self, arguments: Json, context: ToolContext) -> str:
        call = self._bind(arguments, context)
        if inspect.iscoroutinefunction(self._function):
            result = call()
        else:  # A thread cannot be stopped, so a cancelled call is left to finish unheard.
            result = await to_thread.run_sync(call, abandon_on_cancel=True)
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, str):
            return result
        return msgspec.json.encode(result, enc_hook=_plain).decode()

    def _bind(self, arguments: Json, context: ToolContext) -> "partial[Any]":
        if unknown := arguments.keys() - self._asked.keys():
            raise ToolError(f"{self.spec.name} has no argument {min(unknown)!r:.80}.")
        values = {
            p.name: _value(p, arguments) if p.name in self._asked else context
            for p in self._parameters
        }
        leading = [values.pop(p.name) for p in self._parameters if p.kind is p.POSITIONAL_ONLY]
        return partial(self._function, *leading, **values)


@overload
def tool(
    function: Callable[P, R],
    *,
    writes: bool = True,
    name: str | None = None,
    description: str | None = None,
) -> FunctionTool[P, R]: ...
@overload
def tool(
    *, writes: bool = True, name: str | None = None, description: str | None = None
) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(
    function: Callable[..., Any] | None = None,
    *,
    writes: bool = True,
    name: str | None = None,
    description: str | None = None,
) -> Any:
    """Make a tool of a typed function, sync or async. It also works as a decorator.

    The model sees the name, the docstring and the parameters, except one of type `ToolContext`.
    Pass `writes=False` only if it changes nothing: it then runs without approval.
    """
    make = partial(FunctionTool, writes=writes, name=name, description=description)
    return make if function is None else make(function)


def _innermost(function: object) -> Any:
    if not callable(function) or isinstance(function, type):
        raise BadInput(f"{function!r:.80} cannot be a tool. Pass a function.")
    return _innermost(function.func) if isinstance(function, partial) else function


def _parameters(function: Callable[..., Any], name: str) -> list[inspect.Parameter]:
    """With their types resolved. What a `partial` has fixed is not the model's to see or change."""
    inner = _innermost(function)
    fixed = function.keywords if isinstance(function, partial) else {}
    try:
        declared = inspect.signature(function).parameters
        hints = get_type_hints(
            inner if inspect.isroutine(inner) else inner.__call__, include_extras=True
        )
    except (NameError, TypeError, ValueError) as error:
        raise BadInput(
            f"{name} cannot be a tool: {error}. Its types must be importable when it runs."
        ) from None
    parameters = [p for p in declared.values() if p.name not in fixed]
    for p in parameters:
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            raise BadInput(f"{name} cannot be a tool: it takes {p}. Name each parameter.")
        if p.name not in hints:
            raise BadInput(f"{name} cannot be a tool: {p.name} has no type. Annotate it.")
    return [p.replace(annotation=hints[p.name]) for p in parameters]


def _is_context(annotation: object) -> bool:
    if get_origin(annotation) is Annotated:
        return _is_context(get_args(annotation)[0])
    return annotation in (ToolContext, ToolContext | None)


def _value(parameter: inspect.Parameter, arguments: Json) -> object:
    if parameter.name not in arguments:
        if parameter.default is parameter.empty:
            raise ToolError(f"The argument {parameter.name} is missing.")
        return parameter.default
    try:  # Not strict, since to JSON Schema 2.0 is an integer.
        return msgspec.convert(arguments[parameter.name], parameter.annotation, strict=False)
    except msgspec.ValidationError as error:
        raise ToolError(f"The argument {parameter.name} is wrong: {error}.") from None


def _schema(parameters: list[inspect.Parameter], name: str) -> Json:
    try:
        schemas, defs = msgspec.json.schema_components(p.annotation for p in parameters)
    except (TypeError, NameError) as error:
        raise BadInput(
            f"{name} cannot be a tool: {str(error).split('. ')[0].partition(' - ')[0]}. "
            "Use types that JSON can carry, such as str, int, list or a dataclass."
        ) from None
    recursive: set[str] = set()
    properties = {
        p.name: _inline(schema, defs, (), recursive) | _notes(p)
        for p, schema in zip(parameters, schemas, strict=True)
    }
    whole = {
        "type": "object",
        "properties": properties,
        "required": [p.name for p in parameters if p.default is p.empty],
        "additionalProperties": False,
    }
    return whole | {"$defs": defs} if recursive else whole


def _inline(node: Any, defs: Json, within: tuple[str, ...], recursive: set[str]) -> Any:
    """Small models and some APIs follow no `$ref`. Only a type that contains itself keeps one."""
    if isinstance(node, list):
        return [_inline(item, defs, within, recursive) for item in node]
    if not isinstance(node, dict):
        return node
    rest = {key: _inline(value, defs, within, recursive) for key, value in node.items()}
    if "anyOf" in rest:  # It maps tags to references, and the choices carry their tags anyway.
        rest.pop("discriminator", None)
    if (
        not isinstance(ref := rest.get("$ref"), str)
        or (name := ref.removeprefix(_DEFS)) not in defs
    ):
        return rest
    if name in within:
        recursive.add(name)
        return rest
    del rest["$ref"]
    return _inline(defs[name], defs, (*within, name), recursive) | rest


def _notes(parameter: inspect.Parameter) -> Json:
    """The text in `Annotated[int, "text"]`, and a default that is a whole number or a boolean.

    Other defaults stay private: a string may be a key or a path.
    """
    notes: Json = {}
    if get_origin(parameter.annotation) is Annotated:
        for extra in get_args(parameter.annotation)[1:]:
            if isinstance(extra, str):
                notes["description"] = extra
    if type(parameter.default) in (int, bool):
        notes["default"] = parameter.default
    return notes


def _plain(value: Any) -> object:
    """The function has already run, so a result that JSON lacks is described, not refused."""
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
