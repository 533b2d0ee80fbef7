"""The port through which a Bot acts."""

from typing import Any, Protocol

from attrs import frozen

from botledger.domain.tool import ToolSpec


class ToolError(Exception):
    """The call was wrong, or did not work. The model is told so, and the turn goes on."""


class CutOff(ToolError):
    """The call was sent, and nothing says how it ended. A write is then `unknown`."""


@frozen
class ToolContext:
    """What the Bot's owner has committed. A tool must take its authority from nowhere else."""

    bot: str
    task: str
    folders: tuple[str, ...]
    """Absolute paths. Relative paths start at the first, which is the work folder."""
    hosts: tuple[str, ...] = ()
    """The local and private hosts that were granted, each as HOST or HOST:PORT."""
    tenant: str | None = None
    """Whose chat it is. What a tool keeps for one tenant must not reach another."""
    attempt: str | None = None
    """While a tool that writes runs: an id that no other call has, to use as an idempotency key."""


class Tool(Protocol):
    """Subclass it, or wrap a typed function with `botledger.tool`."""

    spec: ToolSpec
    writes: bool
    """It may change the outside world. Each call is then an Attempt, and asks for approval."""

    def check(self, arguments: dict[str, Any], context: ToolContext) -> None:
        """Raise ToolError for a call that cannot be allowed, before a person is asked about it."""
        return None

    def fingerprint(self, arguments: dict[str, Any], context: ToolContext) -> str | None:
        """For a tool that only reads: a quick proof, which differs whenever its output would.

        While it stays the same, a repeated call is not run. None: there is no such proof.
        """
        return None

    def is_elsewhere(self, context: ToolContext) -> bool:
        """Another process holds what it acts on, so a turn that stands at a call is left to it."""
        return False

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> str:
        """The arguments fit the schema. Cancellation must end the work."""
        ...
