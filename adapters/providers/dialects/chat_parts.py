"""Calls and reasoning from a Chat stream, whose fragments each server cuts in its own way."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from botledger.adapters.providers.dialects.parts import Json, Part, arguments_text

_TEXT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class _Function(Struct):
    name: str | None = None
    arguments: Raw = Raw(b"null")


class Fragment(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None
    """Where Gemini's Chat endpoint puts a signature."""


class Calls:
    """Ids and indexes may be missing, or the same for every call. Names may be repeated."""

    def __init__(self) -> None:
        self._parts: list[Part] = []
        self._latest: dict[int | str | None, Part] = {}
        self._named_again = False

    def add(self, fragment: Fragment, *, whole: bool) -> None:
        function = fragment.function or _Function()
        id, name, text = fragment.id or "", function.name or "", arguments_text(function.arguments)
        key = fragment.index if fragment.index is not None else id if id in self._latest else None
        part = self._latest.get(key)
        self._named_again |= bool(name)
        if whole or part is None or self._begins_another(part, id, name, text):
            name = name or (part.name if part and not whole else "")
            self._parts.append(part := Part("call"))
        self._latest[key] = self._latest[None] = self._latest[id or None] = part
        part.id, part.name = part.id or id, part.name or name
        if fragment.extra_content:
            part.fields["extra_content"] = fragment.extra_content
        if text:
            part.pieces.append(text)
            self._named_again = False

    def parts(self) -> list[Part]:
        """A call that was sent twice, id and all, is one call."""
        distinct: dict[object, Part] = {}
        for i, part in enumerate(self._parts):
            distinct.setdefault((part.id or i, part.name, "".join(part.pieces)), part)
        return list(distinct.values())

    def _begins_another(self, part: Part, id: str, name: str, text: str) -> bool:
        if name and part.name and (name != part.name or (id and part.id and id != part.id)):
            return True
        return self._named_again and text.lstrip().startswith("{") and _is_json(part.pieces)


def _is_json(pieces: list[str]) -> bool:
    try:
        msgspec.json.decode("".join(pieces), type=Raw)
    except msgspec.DecodeError:
        return False
    return True


class Reasoning:
    """It goes back in the field that it came in. OpenRouter's details replace its plain text."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._details: list[tuple[Json, list[str]]] = []

    def add_text(self, field: str, text: object) -> None:
        if isinstance(text, str) and text:
            self._texts.setdefault(field, []).append(text)

    def add_detail(self, fragment: Json) -> None:
        """A signature covers a block's whole text, so the block's fragments must be joined."""
        field = _text_field(fragment)
        last = self._details[-1][0] if self._details else {}
        same = all(last.get(name) == fragment.get(name) for name in ("type", "index"))
        if not (field and same) or (last.get("signature") and fragment.get(field)):
            self._details.append(({}, []))
        detail, pieces = self._details[-1]
        detail |= {name: value for name, value in fragment.items() if not detail.get(name)}
        if field and isinstance(text := fragment.get(field), str):
            pieces.append(text)

    def parts(self) -> list[Part]:
        if self._details:
            details = [
                detail | {_text_field(detail): "".join(pieces)} if pieces else detail
                for detail, pieces in self._details
            ]
            return [Part("reasoning", {"reasoning_details": details})]
        return [Part("reasoning", {name: "".join(text)}) for name, text in self._texts.items()]


def _text_field(detail: Json) -> str:
    return _TEXT_FIELDS.get(str(detail.get("type")), "")
