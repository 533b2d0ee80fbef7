"""The browsers of this process, one for each profile in use. It lives on the browser's thread."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from botledger.adapters.browser.notes import Notes
from botledger.adapters.browser.pages import Pages
from botledger.adapters.browser.profiles import Profile
from botledger.adapters.browser.session import Session
from botledger.application.ports.tool import ToolError
from botledger.application.settings import BrowserSettings
from botledger.domain.errors import BotledgerError

T = TypeVar("T")

MAX_BROWSERS = 8


class Pool:
    def __init__(self, settings: BrowserSettings) -> None:
        self._settings = settings
        self._sessions: dict[Profile, Session] = {}
        self._closed = False

    async def use(
        self, profile: Profile, grants: tuple[str, ...], work: Callable[[Pages], Awaitable[T]]
    ) -> T:
        session = await self._session(profile, grants)
        try:
            result = await session.use(grants, work)
        except (ToolError, BotledgerError) as error:
            kind = type(error) if isinstance(error, ToolError) else ToolError
            raise kind(session.notes.after(str(error))) from None
        return session.notes.after(result) if isinstance(result, str) else result  # type: ignore[return-value]

    def find(self, profile: Profile) -> Session | None:
        """Its latest session here, which may have ended. Any thread may ask."""
        return self._sessions.get(profile)

    async def end(self, profile: Profile) -> None:
        if session := self._sessions.get(profile):
            await session.end()
            if self._sessions.get(profile) is session:
                del self._sessions[profile]

    async def aclose(self) -> None:
        self._closed = True
        await asyncio.gather(*map(self.end, list(self._sessions)))

    async def _session(self, profile: Profile, grants: tuple[str, ...]) -> Session:
        """Every wait lets others change the pool, so it is looked at anew after each."""
        notes = Notes()
        while not self._closed:
            if session := self._sessions.get(profile):
                # A revoked host's pages and connections end with the browser.
                if not session.is_ending and set(session.guard.grants) <= set(grants):
                    return session
                notes = session.notes
                await self.end(profile)
            elif len(self._sessions) < MAX_BROWSERS:
                session = self._sessions[profile] = Session(profile, self._settings, notes)
                return session
            elif idle := {p: s for p, s in self._sessions.items() if not s.users}:
                await self.end(min(idle, key=lambda p: (not idle[p].is_ending, idle[p].used_at)))
            else:
                await asyncio.sleep(0.05)
        raise ToolError("The ledger is closed.")
