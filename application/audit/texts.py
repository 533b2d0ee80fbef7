"""The texts that events name. Each must be there, unless the log says why it is not."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, get_args, get_type_hints

import attrs

from botledger.application.audit.source import Source, check_text
from botledger.domain import book
from botledger.domain.aggregate import TextRef
from botledger.domain.audit import Broken
from botledger.domain.bots import (
    bot,
    connector,
    conversation,
    goal,
    group,
    memory,
    memory_proposal,
    savings,
    schedule,
)
from botledger.domain.effort import pace
from botledger.domain.evidence import stock
from botledger.domain.task import root_of

_OWNERS: dict[type, Callable[[str, Any], str]] = {
    bot.Described: lambda id, _: bot.text_owner(id),
    connector.Grant: lambda id, _: bot.text_owner(id),
    conversation.Checkpointed: lambda id, _: conversation.summary_owner(id),
    conversation.Noted: lambda _, noted: noted.owner,
    conversation.Said: lambda _, said: said.task,
    goal.Drafted: lambda id, _: goal.text_owner(id),
    goal.Remark: lambda _, remark: remark.owner,
    goal.Revised: lambda id, _: goal.text_owner(id),
    group.Posted: lambda _, posted: posted.task,
    memory.Revised: lambda _, revised: revised.address.owner,
    memory_proposal.Proposed: lambda id, _: memory_proposal.text_owner(id),
    pace.Chosen: lambda _, chosen: chosen.task,
    savings.Original: lambda _, original: original.task,
    schedule.Added: lambda id, _: schedule.text_owner(id),
    schedule.Skipped: lambda id, _: schedule.text_owner(id),
    stock.Imported: lambda _, imported: imported.owner,
    stock.Listed: lambda _, listed: listed.owner,
}
"""Where a text is kept, if not under its stream's id. A lacking entry fails an honest log."""


class NamedTexts:
    """Show it every event in order, then `check` the texts."""

    def __init__(self) -> None:
        self._owed: dict[str, dict[str, int]] = defaultdict(dict)
        self._gone: set[str] = set()

    def see(self, position: int, id: str, event: object) -> None:
        match event:
            case book.Forgot():
                self._gone.update(self._owed.pop(event.task, ()))
            case book.Restored(text=False):
                self._gone.update(*self._owed.values())
                self._owed.clear()
            case _:
                for owner, digest in _named(id, event):
                    if digest not in self._gone:
                        self._owed[root_of(owner)].setdefault(digest, position)

    def check(self, source: Source) -> None:
        for text in source.texts():
            check_text(text, self._owed[text.owner].pop(text.digest, None))
        missing = [position for owed in self._owed.values() for position in owed.values()]
        if missing and source.has_text:
            raise Broken(
                "A text that the record names is gone, and was never forgotten.", min(missing)
            )


def _named(id: str, part: object) -> Iterator[tuple[str, TextRef]]:
    """The owner and the digest of each text in an event, or in a part of one."""
    kind: type = type(part)
    for name in _text_fields(kind):
        value = getattr(part, name)
        for each in value if isinstance(value, tuple) else (value,):
            if isinstance(each, str):
                owner = _OWNERS.get(kind)
                yield owner(id, part) if owner else id, each
            elif each is not None:
                yield from _named(id, each)


@cache
def _text_fields(kind: Any) -> tuple[str, ...]:
    """Those that hold a TextRef, at any depth."""
    hints = get_type_hints(kind, include_extras=True) if attrs.has(kind) else {}
    return tuple(name for name, hint in hints.items() if _has_text(hint))


def _has_text(hint: Any) -> bool:
    if isinstance(hint, type):
        return bool(_text_fields(hint))
    return hint == TextRef or any(map(_has_text, get_args(hint)))
