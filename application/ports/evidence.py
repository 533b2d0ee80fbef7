"""The port through which files of evidence are read."""

import os
from collections.abc import Collection
from typing import Protocol

from attrs import frozen

from botledger.domain.evidence import Leaderboard, Row
from botledger.domain.evidence.leaderboard import Qualities, index

File = str | os.PathLike[str]


@frozen
class Outcomes:
    rows: tuple[Row, ...]
    """Those with an outcome of a configured model."""
    skipped: dict[str, int]
    """The number of outcomes of each other model."""


@frozen
class Release:
    entries: dict[str, Qualities]
    """By LiveBench's own name for each."""
    skipped: tuple[str, ...]
    """Entries with cells missing, as in LiveBench's own files. Which cells, nothing says."""

    @property
    def leaderboard(self) -> Leaderboard:
        return index(self.entries)


class Reader(Protocol):
    """Both block, and either read the whole file or raise `BadInput` with its first fault."""

    def read_outcomes(self, path: File, models: Collection[str]) -> Outcomes: ...

    def read_livebench(self, table: File, categories: File | None = None) -> Release: ...
