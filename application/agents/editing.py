"""A task's worktree while its agents run, and the record of what they changed in it.

Until the changes are applied or discarded, the worktree is the truth and the stored diff is a
copy. So whatever cuts a run off, the next look collects what it left.
"""

import logging
from collections.abc import Iterable
from functools import partial

import anyio
from anyio.to_thread import run_sync

from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.workspace import Workspaces
from botledger.application.routes import Routes
from botledger.domain.coding import changes
from botledger.domain.coding.changes import CHANGES, Changes, Collected, Diff
from botledger.domain.errors import BotledgerError
from botledger.domain.task import TASK, Task

MAX_STORED_BYTES = 16 * 2**20


class Editing:
    def __init__(self, journal: Journal, routes: Routes, workspaces: Workspaces) -> None:
        self._journal = journal
        self._routes = routes
        self.workspaces = workspaces

    async def check(self, folder: str) -> None:
        await run_sync(self.workspaces.check, folder)

    def begin(self, session: Session, id: str) -> None:
        """It commits with the hold, so a worktree is never made that the log does not know."""
        found = session.find(CHANGES, id)
        session.execute(CHANGES, id, changes.open, applier(session, found))

    async def enter(self, id: str, folder: str) -> str:
        """The folder's twin in the task's worktree."""
        found, earlier = await self._journal.read(partial(stored, id=id))
        name = changes.worktree_name(id, found)
        return await run_sync(self.workspaces.open, name, folder, earlier)

    async def leave(self, id: str, *, has_stopped: bool) -> None:
        """After a run, however it ended. A failure here must not cost the run its receipt."""
        with anyio.CancelScope(shield=True):
            try:
                found, _ = await self._journal.read(partial(stored, id=id))
                diff = await self.collect(id, found, keep=True)
                if has_stopped and diff and not diff.files:
                    name = changes.worktree_name(id, found)
                    await run_sync(partial(self.workspaces.tidy, name, keep_ignored=True))
            except BotledgerError as error:
                logging.getLogger("botledger").warning("Task %s keeps its worktree. %s", id, error)

    async def collect(self, id: str, found: Changes, *, keep: bool) -> Diff | None:
        """Look at the worktree, if it is on this machine. `keep` records what is new."""
        diff = await run_sync(self.workspaces.collect, changes.worktree_name(id, found))
        if diff is None or not keep:
            return diff
        # Masking a key would corrupt the patch, so such a diff stays in its worktree alone.
        secrets, text = (await self._routes.table()).secrets, diff.patch.decode(errors="replace")
        may_store = len(diff.patch) <= MAX_STORED_BYTES and secrets.mask(text) == text

        def record(session: Session) -> None:
            now = session.load(CHANGES, id)
            if now.state != "pending" or session.is_text(id, _ref(now), diff):
                return
            store = may_store and session.load(TASK, id).terms.store_text
            collected = Collected(session.keep(id, diff, store=store), len(diff.files))
            session.execute(CHANGES, id, changes.collect, found.number, collected)

        await self._journal.write(record)
        return diff

    async def erase(self, ids: Iterable[str]) -> None:
        def remove() -> None:
            for id in ids:
                self.workspaces.remove(f"{id}-")

        await run_sync(remove)


def stored(session: Session, id: str) -> tuple[Changes, Diff | None]:
    found = changes.check_edited(session.find(CHANGES, id), id)
    return found, session.text(id, _ref(found), Diff)


def applier(session: Session, found: Changes | None) -> Task | None:
    return session.load(TASK, found.applying) if found and found.applying else None


def discard(session: Session, id: str, actor: str | None) -> None:
    if found := session.find(CHANGES, id):
        owner = session.load(TASK, id)
        session.execute(CHANGES, id, changes.discard, id, owner, applier(session, found), actor)


def _ref(found: Changes) -> str | None:
    return found.collected.diff if found.collected else None
