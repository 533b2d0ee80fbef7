"""Where an agent edits: a copy of a checkout, apart from it. Every method blocks."""

from typing import Protocol

from botledger.domain.coding.changes import Diff


class Workspaces(Protocol):
    """A method that cannot do its work raises `Refused`, with the cause and the remedy."""

    def check(self, folder: str) -> None:
        """Raise unless a workspace can be made for the folder. Nothing is written."""

    def open(self, name: str, folder: str, earlier: Diff | None) -> str:
        """The folder's twin in the workspace of that name.

        A missing workspace is made from the checkout as it now is, with `earlier` laid over it.
        """

    def place(self, name: str) -> str | None:
        """Where the workspace is, if it is on this machine."""

    def collect(self, name: str) -> Diff | None:
        """All that has changed since it was made. None if it is not on this machine."""

    def fits(self, diff: Diff) -> None:
        """Raise `Conflict` unless the diff could be applied."""

    def remainder(self, diff: Diff) -> Diff | None:
        """The files that an apply which was cut off did not write. None if it wrote them all."""

    def apply(self, diff: Diff) -> None:
        """All of it, or raise `Refused` with the checkout as it was."""

    def tidy(self, name: str, *, keep_ignored: bool) -> None:
        """Remove a workspace whose diff is dealt with, unless it holds what no diff shows."""

    def remove(self, prefix: str) -> None:
        """Delete every workspace whose name begins so, whatever it holds."""
