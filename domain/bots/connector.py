"""Connectors: other programs' tools, and what an owner commits by granting one.

All that a server says of a tool is a claim. A grant therefore fixes the very words that the owner
saw and the server that said them, and only the owner says whether the tool merely reads.
"""

import json
import re
from hashlib import sha256
from typing import Any

from attrs import field, frozen

from botledger.domain.aggregate import TextRef
from botledger.domain.errors import BadInput

SEPARATOR = "__"
MAX_NAME_CHARS = 24
MAX_DEFINITION_CHARS = 100_000
SHORTEST_CREDENTIAL = 4
LONGEST_CREDENTIAL = 16_384

_NAME = re.compile(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*")
_LONGEST_TOOL_NAME = 64
_UNPORTABLE = re.compile(r"[^A-Za-z0-9_-]")


@frozen
class Definition:
    """A tool, as its server describes it."""

    name: str
    description: str
    parameters: dict[str, Any]
    output: dict[str, Any] | None = None
    hints: dict[str, Any] = field(factory=dict)

    @property
    def parts(self) -> dict[str, str]:
        named = ("name", "description", "parameters", "output", "hints")
        return {part: json.dumps(getattr(self, part), sort_keys=True) for part in named}

    @property
    def digest(self) -> str:
        return digest_of(self.parts)


@frozen(kw_only=True)
class Grant:
    name: str
    """What the model calls it, and what stands in the Bot's tools."""
    connector: str
    server: str
    """A digest of the settings that say which program or address the connector is."""
    digest: str
    definition: TextRef
    read_only: bool = False


def digest_of(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def check_name(name: str, what: str) -> None:
    if len(name) > MAX_NAME_CHARS or not _NAME.fullmatch(name):
        raise BadInput(
            f"{what} must be up to {MAX_NAME_CHARS} small letters and digits, beginning with a "
            f"letter, with single - or _ between them, not {name!r:.40}."
        )


def tool_name(connector: str, tool: str) -> str:
    """One that every vendor accepts. A name that had to change ends in a digest of the original."""
    whole = f"{connector}{SEPARATOR}{tool}"
    if len(whole) <= _LONGEST_TOOL_NAME and not _UNPORTABLE.search(whole):
        return whole
    return f"{_UNPORTABLE.sub('_', whole)[: _LONGEST_TOOL_NAME - 9]}_{digest_of(tool)[:8]}"


def change(granted: Definition, now: Definition) -> str:
    """How a definition came to have another digest, for its owner."""
    before = granted.parts
    parts = [part for part, text in now.parts.items() if text != before[part]]
    return f"its {' and '.join(parts) or 'definition'} changed"


def check_size(definition: Definition) -> None:
    if sum(map(len, definition.parts.values())) > MAX_DEFINITION_CHARS:
        raise BadInput(f"Its definition is over {MAX_DEFINITION_CHARS:,} characters.")


def credential(value: object, *, in_header: bool) -> str:
    """Without the space that pasting leaves around it. No message shows any of it."""
    text = value.strip() if isinstance(value, str) else ""
    if not SHORTEST_CREDENTIAL <= len(text) <= LONGEST_CREDENTIAL:
        raise BadInput(
            f"A credential is text of {SHORTEST_CREDENTIAL} to {LONGEST_CREDENTIAL:,} characters. "
            "Enter it again."
        )
    if in_header and not (text.isascii() and text.isprintable()):
        raise BadInput("A credential for a header is one line of ASCII. Enter it again.")
    if not re.sub(r"[\t\r\n]", "", text).isprintable():
        raise BadInput("The credential has a control or invisible character. Enter it again.")
    return text
