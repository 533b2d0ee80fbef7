"""Tools as a model sees them, in no vendor's dialect."""

from typing import Any

from attrs import frozen


@frozen
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema for an object."""


@frozen
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them: meant to be a JSON object, but perhaps not."""


@frozen
class Native:
    """Reasoning blocks and signatures, which go back verbatim to their model and to no other."""

    data: str
    """In the dialect's own form. Nothing but that dialect reads it."""
    route: str = ""
    model: str = ""
    tokens: int = 0
    """What it may unfold to, since reasoning can come encrypted and compressed."""
