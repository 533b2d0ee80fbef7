"""Reading and revising the pages of a memory. Each function is a job, or part of one."""

from collections.abc import Iterator
from datetime import datetime
from difflib import unified_diff
from functools import partial

from attrs import frozen

from botledger.application.log import chain, codec, views
from botledger.application.log.session import Session
from botledger.application.routes import RouteTable
from botledger.application.secrets import MASK
from botledger.domain.bots import memory
from botledger.domain.bots.memory import MAIN, MEMORY, Address, Author, Memory, Page, Revised
from botledger.domain.errors import BadInput, NotFound

_PAGE = 200
_NEWEST = 2**62


@frozen(kw_only=True)
class Revision:
    number: int
    topic: str
    at: datetime
    chars: int
    """0 if it removed the page."""
    by: Author
    restores: int | None


def check_secrets(table: RouteTable, *texts: str, of_model: bool = False) -> None:
    """Masking would quietly keep something else. A model's text has already been masked."""
    if any(table.clean(text) != text or (of_model and MASK in text) for text in texts):
        raise BadInput("The text holds a key or a credential, so it was not kept. Leave that out.")


def current(session: Session, address: Address) -> Memory | None:
    """None if it was never written, or has been erased since."""
    found = session.get(views.MEMORIES, address.id)
    is_there = found and session.text(address.owner, found.last.topic, str)
    return found if is_there else None


def index(session: Session, address: Address) -> dict[str, Revised]:
    """The latest revision of each page, by topic."""
    found = current(session, address)
    pages = found.pages if found else ()
    return {session.text(address.owner, page.topic, str) or "": page for page in pages}


def read(session: Session, address: Address, topic: str) -> Page:
    revised = index(session, address).get(topic)
    return page_of(session, address, revised) if revised else Page(topic)


def page_of(session: Session, address: Address, revised: Revised) -> Page:
    topic, text = (session.text(address.owner, ref, str) for ref in (revised.topic, revised.text))
    return Page(topic or "", text or "", revised.number)


def write(
    session: Session, address: Address, wanted: Page, by: Author, restores: int | None = None
) -> Page:
    """`wanted.revision` is the one that the edit is based on."""
    page, topics = read(session, address, wanted.topic), index(session, address).keys() - {MAIN}
    afresh = current(session, address) is None
    revise = partial(memory.revise, topics=len(topics), restores=restores, afresh=afresh)
    keep = partial(session.keep, address.owner)
    session.execute(MEMORY, address.id, revise, address, page, wanted, keep, by)
    return read(session, address, wanted.topic)


def history(session: Session, address: Address, before: int | None) -> Iterator[Revision]:
    """Newest first, and none from before an erasure."""
    for event, at in _revisions(session, address, before):
        yield Revision(
            number=event.number,
            topic=session.text(address.owner, event.topic, str) or "",
            at=at,
            chars=event.chars,
            by=event.by,
            restores=event.restores,
        )


def revision(session: Session, address: Address, number: int) -> Revised:
    if type(number) is int and 0 < number < _NEWEST:
        found = next(_revisions(session, address, number + 1), None)
        if found and found[0].number == number:
            return found[0]
    raise NotFound(f"This memory has no revision {number!r:.20}. See its history.")


def diff(session: Session, address: Address, number: int, against: int | None) -> str:
    new = revision(session, address, number)
    base = new.base if against is None else against
    after = page_of(session, address, new)
    before = page_of(session, address, revision(session, address, base)) if base else Page("")
    old_name, new_name = (f"{p.topic or after.topic}@{p.revision}" for p in (before, after))
    lines = (page.text.split("\n") if page.text else [] for page in (before, after))
    return "\n".join(unified_diff(next(lines), next(lines), old_name, new_name, lineterm=""))


def _revisions(
    session: Session, address: Address, before: int | None
) -> Iterator[tuple[Revised, datetime]]:
    if (found := current(session, address)) is None:
        return
    before = min(found.last.number + 1, _NEWEST if before is None else before)
    while (left := before - found.began) > 0:
        records = session.reader.stream(MEMORY.stream(address.id), before, min(left, _PAGE))
        for record in reversed(records):
            yield codec.decode_event(record.name, record.payload), chain.from_micros(record.at)
        before = records[0].version
