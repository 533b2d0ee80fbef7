"""Trimming for any agent loop. It needs no ledger."""

import os
from collections.abc import Sequence
from typing import Protocol

from botledger.domain.errors import BadInput, NotFound
from botledger.domain.trimming import policy, recall
from botledger.domain.trimming.focus import Focus
from botledger.domain.trimming.output import Arguments, Output, call_key, named
from botledger.domain.trimming.policy import Earlier, Sight
from botledger.domain.trimming.recall import RECALL, Unit
from botledger.domain.trimming.repeats import Repeats

MAX_CALLS = 2000
MAX_KEPT_CHARS = 2**25


class Graph(Protocol):
    def answer(self, output: Output, folders: tuple[str, ...]) -> str | None:
        """What the first rule that applies shows instead. It reads only inside `folders`."""


class Trimmer:
    """One for each conversation. Show the model what `trim` returns, and offer it `recall`."""

    recall_tool = RECALL
    """The name, description and JSON Schema under which to offer `recall`."""

    def __init__(
        self,
        task: str | None = None,
        *,
        graph: Graph | None = None,
        folders: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        if isinstance(folders, str | os.PathLike):
            raise BadInput("folders must be a list of folders. Put the one that you gave in [ ].")
        self._focus = Focus(task or "")
        self._graph = graph
        self._folders = tuple(os.path.abspath(folder) for folder in folders)  # noqa: PTH100
        self._originals: dict[int, str] = {}
        self._kept_chars = self._last_id = 0
        self.compacted()

    def trim(self, tool: str, args: Arguments, output: str, failed: bool = False) -> str:
        """What to show of an output that has just arrived. Pass every result, however short."""
        if not isinstance(output, str):
            raise BadInput(f"output must be text, not {type(output).__name__}. Convert it first.")
        if tool == RECALL.name:
            return output
        try:
            return self._trim(Output(tool, named(args), output, failed))
        except Exception:  # Trimming never stops the caller's loop.
            self.compacted()
            return output

    def recall(self, id: int, start: int = 1, end: int | None = None, unit: Unit = "lines") -> str:
        """Any range of an original, as a mark names it: from 1, with both ends included."""
        if id not in self._originals:
            raise NotFound(f"Output {id!r:.40} is not kept. Make the call again.")
        return recall.recall(self._originals[id], id, start, end, unit)

    def compacted(self) -> None:
        """Call this when earlier results leave the model's context. They can still be recalled."""
        self._earlier: dict[bytes, Earlier] = {}
        self._repeats = Repeats()

    def _trim(self, arrived: Output) -> str:
        output, key = arrived.text, call_key(arrived.tool, arrived.arguments)
        self._focus = self._focus.after(arrived.arguments)
        earlier = self._earlier.pop(key, None)
        shown = policy.trim(
            arrived,
            self._last_id + 1,
            Sight(focus=self._focus, repeats=self._repeats, earlier=earlier),
            lambda: self._graph.answer(arrived, self._folders) if self._graph else None,
        ).text
        self._earlier[key] = Earlier.after(earlier, output, shown)
        if len(self._earlier) > MAX_CALLS:
            del self._earlier[next(iter(self._earlier))]
        if shown != output:
            self._keep(output)
        return shown

    def _keep(self, original: str) -> None:
        self._last_id += 1
        self._originals[self._last_id] = original
        self._kept_chars += len(original)
        while self._kept_chars > MAX_KEPT_CHARS and len(self._originals) > 1:
            self._kept_chars -= len(self._originals.pop(next(iter(self._originals))))
