"""Waiting for calls in flight to make room: one line for each scope, first come first served."""

import threading
from bisect import insort
from collections.abc import Iterable
from itertools import count

from botledger.application.forks import ForkHooks
from botledger.application.log.bell import Bell
from botledger.application.log.journal import ANY_STREAM, Journal

_NUMBERS = count()


class Ticket:
    """A place in line. It keeps its seniority when it has to move to another scope's line."""

    __slots__ = ("bell", "number", "scope")

    def __init__(self) -> None:
        self.number = next(_NUMBERS)
        self.scope: str | None = None
        self.bell: Bell | None = None


class Lines:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._start_afresh()
        _FORKS.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._lines: dict[str, list[Ticket]] = {}

    def behind(self, ticket: Ticket, scopes: Iterable[str]) -> str | None:
        """A scope in which an earlier ticket still waits. Small holds must not starve large."""
        with self._lock:
            for scope in scopes if self._lines else ():
                if (line := self._lines.get(scope)) and line[0].number < ticket.number:
                    return scope
        return None

    def is_first(self, ticket: Ticket) -> bool:
        with self._lock:
            return ticket.scope is not None and self._lines[ticket.scope][0] is ticket

    def join(self, ticket: Ticket, scope: str) -> None:
        if ticket.scope != scope:
            self.leave(ticket)
            with self._lock:
                if not self._lines:
                    self._journal.watch(ANY_STREAM, self._ring_the_first)
                insort(self._lines.setdefault(scope, []), ticket, key=lambda t: t.number)
                ticket.scope = scope

    def leave(self, ticket: Ticket) -> None:
        with self._lock:
            if ticket.scope is None:
                return
            line = self._lines[ticket.scope]
            line.remove(ticket)
            if not line:
                del self._lines[ticket.scope]
            elif line[0].bell:
                line[0].bell.ring()
            if not self._lines:
                self._journal.unwatch(ANY_STREAM, self._ring_the_first)
            ticket.scope = None

    def _ring_the_first(self, _: object) -> None:
        with self._lock:
            for line in self._lines.values():
                if line[0].bell:
                    line[0].bell.ring()


_FORKS = ForkHooks(child=Lines._start_afresh)
