"""The port through which documents become text."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from botledger.domain.files.documents import Unreadable

OnConverted = Callable[[int, str | Unreadable], Awaitable[None]]


class Converter(Protocol):
    async def convert(self, files: Sequence[tuple[str, bytes]], each: OnConverted) -> None:
        """Given names and contents, call `each` with every file's index and what came of it.

        It takes many, since starting costs more than most files do. Each file is bounded in time
        and memory, and cancellation ends the work.
        """
        ...
