"""The port to the servers whose tools Bots are granted."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from attrs import field, frozen

from botledger.application.settings import ConnectorSettings
from botledger.domain.bots.connector import Definition


@frozen
class Server:
    name: str
    settings: ConnectorSettings
    credentials: Mapping[str, str] = field(repr=False)
    """Those of its own that are set, by name."""
    mask: Callable[[str], str] = field(eq=False, repr=False)
    """To be applied before the server's text is cut, since half a secret is not recognised."""


class Servers(Protocol):
    """A failure is a ToolError, and a CutOff if a call was sent and nothing says how it ended."""

    async def tools(self, server: Server) -> Sequence[Definition]: ...

    async def call(
        self, server: Server, choose: Callable[[Sequence[Definition]], str], given: dict[str, Any]
    ) -> str:
        """Call the tool that `choose` names among those offered at this moment, at most once."""
        ...

    async def aclose(self) -> None: ...
