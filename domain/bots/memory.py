"""Memory: what a Bot, a group or the whole team keeps between conversations.

A memory is a main note and named topics. Each revision is one page's whole new text. A topic's name
may come from a model, so it is erasable text too, and the events hold only references and numbers.
"""

import re
from collections.abc import Callable
from datetime import datetime
from hashlib import sha256
from typing import Literal

from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.errors import BadInput, Refused
from botledger.domain.files.text import BOM

Kind = Literal["bot", "group", "team"]

MAIN = "main"
ALL_TENANTS = "*"
MAX_MAIN_CHARS = 4000
MAX_TOPIC_CHARS = 32_000
MAX_TOPICS = 50

_NAME = re.compile(r"\w[\w .-]{0,63}")


@frozen
class Address:
    kind: Kind
    name: str = ""
    tenant: str | None = None
    """Only this tenant's conversations have it. None, the owner's own, is a tenant apart."""

    @property
    def of(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind

    @property
    def id(self) -> str:
        whose = f":{sha256(self.tenant.encode()).hexdigest()[:24]}" if self.tenant else ""
        return self.of + whose

    @property
    def owner(self) -> str:
        """Of all its texts, and of the copies that conversations were given."""
        return f"memory-{self.id}"


@frozen
class Author:
    actor: str | None = None
    bot: str | None = None
    task: str | None = None


@frozen
class Revised:
    address: Address
    number: int
    """Its version in the stream."""
    base: int
    """The revision that it replaces, or 0."""
    topic: TextRef
    text: TextRef
    chars: int
    """0 removes the page."""
    by: Author
    restores: int | None
    afresh: bool
    """It is the first, or the first since an erasure."""


@frozen
class Memory:
    began: int
    """The first revision since the last erasure."""
    last: Revised
    pages: tuple[Revised, ...]


@frozen
class Page:
    topic: str
    text: str = ""
    revision: int = 0
    """Pass it as `base` to change the page. It is 0 while the page is empty."""


class StaleEdit(Refused):
    """The page has changed since the revision that the edit was based on."""


def name_of(given: object, what: str = "A topic's name") -> str:
    """Names are the same in any letter case."""
    name = " ".join(given.split()).lower() if isinstance(given, str) else ""
    if not _NAME.fullmatch(name):
        raise BadInput(f"{what} must be 1 to 64 letters, digits, spaces, ., - or _.")
    return name


def tidy(text: object) -> str:
    """The same text, whichever editor saved it."""
    if not isinstance(text, str):
        raise BadInput(f"A memory holds text, not {type(text).__name__}.")
    return re.sub(r"\r\n?", "\n", text.removeprefix(BOM)).rstrip().lstrip("\n")


def amended(text: str, entry: str, replaces: str) -> str:
    """A Bot's edit. Naming the passage that it replaces keeps it from undoing another's."""
    if not replaces:
        return text if f"\n{entry}\n" in f"\n{text}\n" else tidy(f"{text}\n{entry}")
    if (count := text.count(replaces)) != 1:
        raise StaleEdit(f"The page has that passage {count} times, not once. Read it again.")
    if not entry and f"\n{replaces}\n" in f"\n{text}":
        replaces += "\n"
    return tidy(text.replace(replaces, entry))


def check_size(topic: str, text: str) -> None:
    most = MAX_MAIN_CHARS if topic == MAIN else MAX_TOPIC_CHARS
    if len(text) > most:
        raise BadInput(
            f"The page would have {len(text):,} characters, and the most is {most:,}. Shorten it, "
            "or move a part to another topic."
        )


def revise(
    memory: Memory | None,
    address: Address,
    page: Page,
    wanted: Page,
    keep: Callable[[str], TextRef],
    by: Author,
    *,
    topics: int,
    restores: int | None,
    afresh: bool,
) -> list[Revised]:
    """Replace a page as it is now. `topics` counts the pages beside the main note."""
    text, base = wanted.text, wanted.revision
    check_size(page.topic, text)
    if text == page.text:
        return []
    if base != page.revision:
        raise StaleEdit(
            f"The page is at revision {page.revision}, and this edit is based on {base!r:.20}. "
            f"Read it again, and give {page.revision} as the base."
        )
    if not page.text and page.topic != MAIN and topics >= MAX_TOPICS:
        raise BadInput(f"A memory may have at most {MAX_TOPICS} topics. Remove one, or merge two.")
    number, texts = memory.last.number + 1 if memory else 1, (keep(page.topic), keep(text))
    return [Revised(address, number, base, *texts, len(text), by, restores, afresh)]


def evolve(memory: Memory | None, event: Revised, at: datetime) -> Memory:
    if memory is None or event.afresh:
        return Memory(event.number, event, (event,))
    others = tuple(page for page in memory.pages if page.number != event.base)
    pages = (*others, event) if event.chars else others
    return Memory(memory.began, event, pages)


MEMORY = Aggregate("memory", Memory, evolve, {"memory.revised.v1": Revised})
