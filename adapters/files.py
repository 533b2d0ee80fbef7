"""Files that people write: reading their text, and giving what they hold a type."""

import os
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from io import BytesIO, TextIOWrapper
from pathlib import Path
from types import GenericAlias
from typing import IO, Any, Literal, TypeVar, get_args, get_origin

import attrs
from cattrs import (
    BaseValidationError,
    ClassValidationError,
    Converter,
    IterableValidationError,
)
from cattrs.gen import make_dict_structure_fn

from botledger.domain.errors import BadInput, suggest
from botledger.domain.money import usd

T = TypeVar("T")
Hook = Callable[[Any, Any], Any]

MAX_BYTES = 32 * 2**20


def read_text(path: str | os.PathLike[str], *, max_bytes: int = MAX_BYTES) -> str:
    """A UTF-8 file's text, without a byte order mark and with every line end as "\\n"."""
    try:
        with Path(path).expanduser().open("rb") as stream:
            return read_stream(stream, str(path), max_bytes=max_bytes)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_stream(stream: IO[bytes], name: str, *, max_bytes: int = MAX_BYTES) -> str:
    """As `read_text`, for what has no path, such as standard input."""
    data = stream.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise BadInput(f"{name} is over the limit of {max_bytes:,} bytes. Shorten it.")
    try:
        text = TextIOWrapper(BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:  # UTF-16 without its mark decodes, but is half zeros.
        raise BadInput(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return text


class Misfit(Exception):
    """What is wrong with a value, worded to follow its path: "must be text, not a list."."""


def structure(data: object, cls: type[T], at: str = "", converter: Converter | None = None) -> T:
    """Build an attrs class from parsed TOML or JSON, guessing nothing.

    The first fault is raised as `BadInput` with its path, which begins with `at`.
    """
    try:
        return (converter or _default_converter()).structure(data, cls)
    except (BaseValidationError, Misfit, _UnknownKey) as error:
        raise BadInput(_explain(error, at)) from None


def strict_converter() -> Converter:
    """A converter to which a caller can add hooks, which raise `Misfit`."""
    converter = Converter()
    converter.register_structure_hook(str, _exactly(str, "text"))
    converter.register_structure_hook(int, _exactly(int, "a whole number"))
    converter.register_structure_hook(bool, _exactly(bool, "true or false"))
    converter.register_structure_hook(float, _number)
    converter.register_structure_hook(Decimal, _amount)
    converter.register_structure_hook_func(_generic(Literal), _choice)
    converter.register_structure_hook_factory(_generic(tuple))(_tuple_hook)
    converter.register_structure_hook_factory(_generic(dict))(_dict_hook)
    converter.register_structure_hook_factory(attrs.has)(_class_hook)
    return converter


_default_converter = cache(strict_converter)


def child(at: str, key: object) -> str:
    """The path of a table's key, quoted as TOML would need it."""
    name = str(key)
    if not (name.isascii() and name.replace("-", "").replace("_", "").isalnum()):
        name = f'"{repr(name)[1:-1]:.200}"'
    return f"{at}.{name}" if at else name


class _UnknownKey(Exception):
    """Its arguments are the key and the advice."""


def _explain(error: BaseException, at: str) -> str:
    match error:
        case ClassValidationError() | IterableValidationError():
            placed, others = error.group_exceptions()
            if not placed:
                return _explain(others[0], at)
            cause, note = placed[0]
            step = getattr(note, "name", None) or getattr(note, "index", "")
            inner = f"{at}[{step}]" if isinstance(step, int) else child(at, step)
            return _explain(cause, inner)
        case _UnknownKey(args=(key, advice)):
            return f"Unknown setting {child(at, key)}. {advice}"
        case KeyError():
            return f"{at} is missing. Add it."
        case Misfit():
            return f"{at or 'The top level'} {error}"
    return f"{at}: {error}" if at else str(error)


_KINDS = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number with a decimal point",
    Decimal: "a number with a decimal point",
    list: "a list",
    dict: "a table",
    type(None): "nothing",
}


def _wrong_kind(value: object, wanted: str) -> Misfit:
    # The value itself is not shown: it may be a key that was pasted in the wrong place.
    kind = _KINDS.get(type(value), f"a {type(value).__name__}")
    return Misfit(f"must be {wanted}, not {kind}.")


def _generic(origin: object) -> Callable[[Any], bool]:
    return lambda cls: get_origin(cls) is origin


def _exactly(kind: type, wanted: str) -> Hook:
    def hook(value: object, _: object) -> object:
        if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
            raise _wrong_kind(value, wanted)
        return value

    return hook


def _number(value: object, _: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise _wrong_kind(value, "a number")
    return float(value)


def _amount(value: object, _: object) -> Decimal:
    try:
        return usd(value, "")
    except BadInput as error:
        raise Misfit(str(error).lstrip()) from None


def _choice(value: object, cls: object) -> object:
    choices = get_args(cls)
    if value not in choices:
        raise Misfit(f"cannot be {value!r:.60}. {suggest(str(value), map(str, choices))}")
    return value


def _tuple_hook(cls: Any, converter: Converter) -> Hook:
    """For `tuple[X, ...]`. Left to itself, cattrs would take "low" for three letters."""
    as_list = GenericAlias(list, get_args(cls)[0])

    def hook(value: object, _: object) -> object:
        if not isinstance(value, list | tuple):
            raise _wrong_kind(value, "a list")
        return tuple(converter.get_structure_hook(as_list)(value, as_list))

    return hook


def _dict_hook(cls: Any, converter: Converter) -> Hook:
    entries = converter.gen_structure_mapping(cls)

    def hook(value: object, _: object) -> object:
        if not isinstance(value, Mapping):
            raise _wrong_kind(value, "a table")
        return entries(value, cls)

    return hook


def _class_hook(cls: Any, converter: Converter) -> Hook:
    build = make_dict_structure_fn(cls, converter)
    known = attrs.fields_dict(cls)

    def hook(value: Any, _: object) -> object:
        if attrs.has(type(value)):  # attrs checks no types, so an instance is read like a table.
            value = attrs.asdict(value, recurse=False)
        if not isinstance(value, Mapping):
            raise _wrong_kind(value, "a table")
        for key in value:
            if key not in known:
                raise _UnknownKey(key, suggest(str(key), known))
        return build(value, cls)

    return hook
