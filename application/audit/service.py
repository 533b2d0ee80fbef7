"""`ledger.audit`."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

import anyio

from botledger.application import intake
from botledger.application.agents.editing import Editing
from botledger.application.audit import explaining, files, forgetting, replaying, source, verifying
from botledger.application.audit.explaining import Explanation
from botledger.application.audit.files import File
from botledger.application.audit.jsonl import Exported
from botledger.application.audit.replaying import Replay
from botledger.application.audit.source import Checkpoint, Stored
from botledger.application.audit.verifying import Verification
from botledger.application.files.library import Library
from botledger.application.log import views
from botledger.application.log.journal import Journal
from botledger.application.ports.browser import Browser
from botledger.domain import book
from botledger.domain.book import BOOK, BOOK_ID
from botledger.domain.errors import BadInput, NotFound
from botledger.domain.files.library import screenshots

T = TypeVar("T")


class Audit:
    """Each reading sees the store at one instant, and delays no writer."""

    def __init__(
        self, journal: Journal, editing: Editing, browser: Browser, library: Library
    ) -> None:
        self._editing = editing
        self._journal = journal
        self._browser = browser
        self._library = library

    async def verify(self, *, checkpoint: Checkpoint | str | None = None) -> Verification:
        """Check the chain, the accounts, the texts and the views. A failure is returned."""
        return await self._examine(lambda log: verifying.verify(log, checkpoint))

    async def checkpoint(self) -> Checkpoint:
        return await self._examine(source.head)

    async def export(self, path: File, *, text: bool = True) -> Exported:
        """Write the log as JSON Lines. Without `text`, it holds no prompt, answer or note."""
        return await self._examine(lambda log: files.export(log, path, text=text))

    async def replay(self, *, at: datetime | None = None, tasks: bool = True) -> Replay:
        """Totals and task states from the records alone, as of `at`."""
        return await self._examine(lambda log: replaying.replay(log, at, tasks=tasks))

    async def explain(self, id: str) -> Explanation:
        """Why this route and not the others, who confirmed what, and which rates applied."""
        return await self._examine(lambda log: explaining.explain(log, id))

    async def forget(
        self, id: str | None = None, *, tenant: str | None = None, actor: str | None = None
    ) -> tuple[str, ...]:
        """Erase for good the text of a task, or of all a tenant's tasks. Returns whose it was."""
        who, journal = intake.actor(actor), self._journal
        if id is not None and tenant is None:
            owners = await journal.read(lambda s: forgetting.owners_of_task(s, id))
        elif tenant is not None and id is None:
            owners = await journal.read(lambda s: forgetting.owners_of_tenant(s, tenant))
        else:
            raise BadInput("Name either a task or a tenant to forget.")
        with anyio.CancelScope(shield=True):  # Once the log says erased, the files must agree.
            erased = await journal.write(lambda s: forgetting.forget(s, owners, who))
            await anyio.to_thread.run_sync(journal.store.scrub)
            await self._editing.erase(erased)
            if tenant is not None:
                await self._forget_browsing(tenant)
        return erased

    async def activate(self, *, actor: str | None = None) -> None:
        """Let a restored ledger spend. Stop the original first: they do not share a cap."""
        who = intake.actor(actor)
        await self._journal.write(lambda s: s.execute(BOOK, BOOK_ID, book.activate, who))

    async def rebuild(self) -> None:
        """Make the views again from the log, unless its chain is broken. Writers wait meanwhile."""
        await self._examine(source.check_chain)
        await self._journal.rebuild()

    async def _forget_browsing(self, tenant: str) -> None:
        for bot in await self._journal.read(lambda s: [id for id, _ in s.scan(views.BOTS)]):
            with suppress(NotFound):
                await self._library.delete(bot, screenshots(tenant), recursive=True)
        await self._browser.forget(tenant)

    async def _examine(self, work: Callable[[Stored], T]) -> T:
        def examine() -> T:
            self._journal.check_open()
            with source.stored(self._journal.store) as log:
                return work(log)

        return await anyio.to_thread.run_sync(examine)
