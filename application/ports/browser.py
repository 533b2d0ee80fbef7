"""The port to the Bots' browsers, for what does not go through their tools."""

from typing import Protocol


class Browser(Protocol):
    async def reset(self, bot: str, *, tenant: str | None = None) -> None:
        """Close a Bot's pages, and delete its cookies, history and storage."""
        ...

    async def forget(self, tenant: str) -> None:
        """The same for all of one tenant's profiles."""
        ...

    async def aclose(self) -> None:
        """End every browser that this process started."""
        ...
