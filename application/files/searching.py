"""One search of a Bot's library.

Text files and documents whose text is kept are searched in one pass, on a thread. Documents that
are new are converted afterwards, many to a process, so they never hold up the rest.
"""

from collections import deque
from functools import partial
from itertools import islice
from time import monotonic

import anyio
from anyio import from_thread, to_thread

from botledger.application.files.shelf import Shelf
from botledger.application.ports.documents import Converter
from botledger.domain.files.documents import Unreadable, is_document
from botledger.domain.files.library import MAX_FILE_BYTES, Found, Hit, Query, Unsearched

_BATCH_BYTES = 32 * 2**20

_Batch = list[tuple[str, bytes]]


class Search:
    def __init__(
        self, shelf: Shelf, converter: Converter, query: Query, limit: int, timeout: float
    ) -> None:
        self._shelf, self._converter, self._query = shelf, converter, query
        self._limit, self._timeout = limit, timeout
        self._deadline = monotonic() + timeout
        self._hits: list[Hit] = []
        self._unsearched: list[Unsearched] = []
        self._new: deque[str] = deque()
        self._stopped: str | None = None

    async def run(self) -> Found:
        await to_thread.run_sync(self._scan)
        while self._new and self._goes_on(self._new[0]):
            batch = await to_thread.run_sync(self._batch)
            with anyio.CancelScope() as scope:
                await self._converter.convert(batch, partial(self._converted, batch, scope))
        if self._stopped is None and (missed := self._unsearched):
            self._stopped = f"Skipped {len(missed)}. {missed[0].path!r} {missed[0].why}"
        return Found(tuple(self._hits[: self._limit]), self._stopped, tuple(self._unsearched))

    def _scan(self) -> None:
        for path in self._shelf.walk():
            from_thread.check_cancelled()
            if not self._goes_on(path):
                return
            if (data := self._read(path)) is None:
                continue
            if not is_document(path):
                self._match(path, data)
            elif (result := self._shelf.kept(path, data)) is None:
                self._new.append(path)
            else:
                self._take(path, result)

    def _batch(self) -> _Batch:
        batch, size = [], 0
        for path in list(self._new):
            if size >= _BATCH_BYTES:
                break
            if (data := self._read(path)) is None:
                self._new.remove(path)
            else:
                batch.append((path, data))
                size += len(data)
        return batch

    async def _converted(
        self, batch: _Batch, scope: anyio.CancelScope, index: int, result: str | Unreadable
    ) -> None:
        """Time runs out only between documents, or a slow one would be begun anew for ever."""
        path, data = batch[index]
        if isinstance(result, str) or result.lasting:
            await to_thread.run_sync(self._shelf.keep, path, data, result)
        await to_thread.run_sync(self._take, path, result)
        self._new.remove(path)
        if self._new and not self._goes_on(self._new[0]):
            scope.cancel()

    def _goes_on(self, path: str) -> bool:
        if self._stopped is None and monotonic() >= self._deadline:
            self._stopped = f"Stopped after {self._timeout:g} s, before {path!r}."
            if self._new:
                self._stopped += f" Search again to convert {len(self._new)} more documents."
        return self._stopped is None

    def _read(self, path: str) -> bytes | None:
        try:
            if len(data := self._shelf.listed(path)) <= MAX_FILE_BYTES:
                return data
            why = f"is over the limit of {MAX_FILE_BYTES // 2**20} MiB. Split it."
        except FileNotFoundError:
            return None
        except PermissionError:
            why = "is unreadable. Check its permissions."
        self._unsearched.append(Unsearched(path, why))
        return None

    def _take(self, path: str, result: str | Unreadable) -> None:
        if isinstance(result, str):
            self._match(path, result.encode())
        else:
            self._unsearched.append(Unsearched(path, result.why))

    def _match(self, path: str, data: bytes) -> None:
        self._hits += islice(self._query.hits(path, data), self._limit + 1 - len(self._hits))
        if len(self._hits) > self._limit:
            self._stopped = f"Stopped at {self._limit} hits; there are more."
