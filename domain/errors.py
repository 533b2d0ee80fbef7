"""Every error that botledger raises on purpose. Each message gives the cause and the remedy."""

from collections.abc import Iterable
from datetime import datetime
from difflib import get_close_matches


class BotledgerError(Exception):
    """The base of all errors that are botledger's answer, rather than a bug."""


class BadInput(BotledgerError, ValueError):
    """A setting, an argument or a file is wrong. Nothing was changed."""


class NotFound(BadInput):
    """No task has that id or key."""


class Refused(BotledgerError):
    """The input is well formed, but the ledger will not act on it. Nothing was sent."""

    def __init__(
        self, message: str, scope: str | None = None, retry_at: datetime | None = None
    ) -> None:
        super().__init__(message)
        self.scope = scope
        """Whose limit or pause it is, such as "tenant:acme" or "route:main"."""
        self.retry_at = retry_at
        """When time alone may lift the refusal."""


class BudgetExceeded(Refused):
    """The call's worst-case cost does not fit within a limit."""


class UnknownPrice(Refused):
    """A limit applies, and nothing bounds what the call may cost."""


class NoRoute(Refused):
    """No configured route can take the task."""


class RoutePaused(Refused):
    """The route's last calls all ended unknown, so it rests before the next probe."""


class KeyConflict(Refused):
    """The key already belongs to a task with other input."""


class StalePreview(Refused):
    """Routes or prices are no longer those that the preview showed."""


class WrongState(Refused):
    """The task, or the ledger, is not in a state that allows this."""


class StoreError(BotledgerError):
    """The store cannot be read or written. Nothing is sent without a commit."""


class TaskFailed(BotledgerError):
    """The answer of a task that did not succeed was asked for."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Finish an "unknown name" message with the nearest known name, or else with the list."""
    names = sorted(known)
    if nearest := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Known: {', '.join(names[:20]) or 'none'}{', ...' if len(names) > 20 else '.'}"
