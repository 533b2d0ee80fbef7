"""How much a built-in tool may say, and for how long it may work."""

from time import monotonic

from anyio import from_thread

MAX_OUTPUT_CHARS = 20_000
MAX_FILE_BYTES = 16 * 2**20
MAX_SECONDS = 20.0


class Cut(Exception):
    """A bound was reached. The text says which, for the model."""


class Deadline:
    """For a worker thread, which must also notice that its call was cancelled."""

    def __init__(self) -> None:
        self._end = monotonic() + MAX_SECONDS

    def check(self) -> None:
        from_thread.check_cancelled()
        if monotonic() >= self._end:
            raise Cut(f"Stopped after {MAX_SECONDS:g} s.")


class Lines:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._room = MAX_OUTPUT_CHARS

    def add(self, line: str) -> None:
        self._room -= len(line) + 1
        if self._room < 0:
            raise Cut(f"Cut after {len(self._lines)} results.")
        self._lines.append(line)

    def text(self, if_none: str, notes: list[str]) -> str:
        whole = "\n".join([*(self._lines or [if_none]), *(f"[{note}]" for note in notes)])
        return whole.encode(errors="replace").decode()  # A file's name can be any bytes.
