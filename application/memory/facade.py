"""`ledger.memory`. `of` is "team", "bot:NAME" or "group:NAME"."""

from collections.abc import Callable
from itertools import islice
from typing import TypeVar

import anyio
from attrs import frozen

from botledger.application import history, intake
from botledger.application.audit import forgetting
from botledger.application.bots import roster
from botledger.application.groups import roster as groups
from botledger.application.log import views
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.memory import pages, proposals
from botledger.application.memory.pages import Revision
from botledger.application.memory.proposals import Proposal
from botledger.application.routes import Routes
from botledger.domain.bots import memory
from botledger.domain.bots.memory import MAIN, Address, Author, Page
from botledger.domain.errors import BadInput, NotFound
from botledger.domain.request import check_name

T = TypeVar("T")


@frozen(kw_only=True)
class Entry:
    """One page, without its text."""

    of: str
    tenant: str | None
    topic: str
    revision: int
    chars: int


class Memories:
    def __init__(self, journal: Journal, routes: Routes) -> None:
        self._journal = journal
        self._routes = routes

    # Pages

    async def all(self, of: str | None = None, *, tenant: str | None = None) -> tuple[Entry, ...]:
        """The pages of one memory. Without `of`, those of all memories, or of all a tenant's."""

        def look(session: Session) -> tuple[Entry, ...]:
            known = (found.last.address for _, found in session.scan(views.MEMORIES))
            wanted = (address for address in known if tenant in (None, address.tenant))
            return tuple(
                Entry(of=a.of, tenant=a.tenant, topic=topic, revision=last.number, chars=last.chars)
                for a in (wanted if of is None else [_address(session, of, tenant)])
                for topic, last in sorted(pages.index(session, a).items())
            )

        return await self._journal.read(look)

    async def read(
        self, of: str, *, topic: str = MAIN, tenant: str | None = None, revision: int | None = None
    ) -> Page:
        """A page as it is now, which may be empty, or the page that a revision wrote."""
        if revision is None:
            return await self._at(of, tenant, lambda s, a: pages.read(s, a, memory.name_of(topic)))
        return await self._at(
            of, tenant, lambda s, a: pages.page_of(s, a, pages.revision(s, a, revision))
        )

    async def write(
        self,
        of: str,
        text: str,
        *,
        base: int = 0,
        topic: str = MAIN,
        tenant: str | None = None,
        actor: str | None = None,
    ) -> Page:
        """Replace a page that is still at revision `base`. Empty text removes it."""
        if type(base) is not int:
            raise BadInput(f"base is the revision that you read, not {base!r:.20}.")
        wanted = Page(memory.name_of(topic), memory.tidy(text), base)
        memory.check_size(wanted.topic, wanted.text)
        pages.check_secrets(await self._routes.table(), topic, wanted.text)
        by = Author(intake.actor(actor))
        return await self._journal.write(
            lambda s: pages.write(s, _address(s, of, tenant), wanted, by)
        )

    async def history(
        self,
        of: str,
        *,
        topic: str | None = None,
        tenant: str | None = None,
        limit: int = 50,
        before: int | None = None,
    ) -> tuple[Revision, ...]:
        """Newest first, of all its pages or of one."""
        if type(limit) is not int or not 1 <= limit <= history.MAX_PAGE:
            raise BadInput(f"limit must be from 1 to {history.MAX_PAGE}, not {limit!r}.")
        name = None if topic is None else memory.name_of(topic)

        def look(session: Session, address: Address) -> tuple[Revision, ...]:
            found = pages.history(session, address, before)
            return tuple(islice((each for each in found if name in (None, each.topic)), limit))

        return await self._at(of, tenant, look)

    async def diff(
        self, of: str, revision: int, *, against: int | None = None, tenant: str | None = None
    ) -> str:
        """What a revision changed, or how it differs from another, as a unified diff."""
        return await self._at(of, tenant, lambda s, a: pages.diff(s, a, revision, against))

    async def restore(
        self,
        of: str,
        revision: int,
        *,
        base: int | None = None,
        tenant: str | None = None,
        actor: str | None = None,
    ) -> Page:
        """Write a revision's text again, as a new one. With `base`, only if the page is at that."""
        table, by = await self._routes.table(), Author(intake.actor(actor))

        def restore(session: Session) -> Page:
            address = _address(session, of, tenant)
            old = pages.page_of(session, address, pages.revision(session, address, revision))
            pages.check_secrets(table, old.text)  # It may have become one since.
            now = pages.read(session, address, old.topic).revision if base is None else base
            return pages.write(session, address, Page(old.topic, old.text, now), by, revision)

        return await self._journal.write(restore)

    async def erase(self, of: str, *, tenant: str | None = None, actor: str | None = None) -> None:
        """Erase for good all its pages and revisions, and the copies that chats were given."""
        who = intake.actor(actor)

        def erase(session: Session) -> None:
            address = _address(session, of, tenant)
            if session.get(views.MEMORIES, address.id) is None:
                raise NotFound("That memory was never written. `botledger memory list` has all.")
            forgetting.forget(session, [address.owner], who)

        with anyio.CancelScope(shield=True):  # Once the log says erased, the files must agree.
            await self._journal.write(erase)
            await anyio.to_thread.run_sync(self._journal.store.scrub)

    # Skills and rules

    async def proposals(self, bot: str | None = None) -> tuple[Proposal, ...]:
        """Those that are pending or accepted, of any tenant."""

        def look(session: Session) -> tuple[Proposal, ...]:
            prefix = "" if bot is None else f"{roster.named(session, bot).id}/"
            return tuple(proposals.shown(*each) for each in proposals.standing(session, prefix))

        return await self._journal.read(look)

    async def proposal(self, id: str) -> Proposal:
        return await self._journal.read(lambda s: proposals.shown(id, *proposals.named(s, id)))

    async def accept(self, id: str, code: str, *, actor: str | None = None) -> Proposal:
        """`code` came with the text that you read. It applies from the Bot's next turn."""
        who = intake.actor(actor)
        return await self._journal.write(lambda s: proposals.accept(s, id, code, who))

    async def reject(self, id: str, *, actor: str | None = None) -> Proposal:
        """Turn a proposal down, or withdraw one that was accepted."""
        who = intake.actor(actor)
        return await self._journal.write(lambda s: proposals.reject(s, id, who))

    async def _at(self, of: str, tenant: str | None, look: Callable[[Session, Address], T]) -> T:
        return await self._journal.read(lambda s: look(s, _address(s, of, tenant)))


def _address(session: Session, of: str, tenant: str | None) -> Address:
    if tenant is not None:
        check_name(tenant, "tenant")
    match of.lower().partition(":") if isinstance(of, str) else None:
        case "team", "", _:
            return Address("team", "", tenant)
        case "bot", ":", name:
            return Address("bot", roster.named(session, name).id, tenant)
        case "group", ":", name:
            found = groups.named(session, name)
            if tenant not in (None, found.tenant):
                raise BadInput(f"Group {found.name} is not that tenant's. Leave the tenant out.")
            return Address("group", found.id, found.tenant)
    raise BadInput(f"A memory is that of team, bot:NAME or group:NAME, not {of!r:.70}.")
