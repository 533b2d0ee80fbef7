"""Server-sent events, from bytes to each event's data.

httpx2's own reader hides the bytes, so it cannot bound a stream of endless comments, and it decodes
text that the JSON decoder wants as bytes.
"""

from codecs import BOM_UTF8

from botledger.application.ports.provider import OutcomeUnknown


class EventSplitter:
    def __init__(self, max_event_bytes: int) -> None:
        self._max_event_bytes = max_event_bytes
        self._buffer = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        buffer = self._buffer
        searched = max(len(buffer) - 1, 0)
        buffer += chunk
        events = []
        if (end := buffer.rfind(b"\n\n", searched)) >= 0:
            events = [data for e in bytes(buffer[:end]).split(b"\n\n") if (data := _data(e))]
            del buffer[: end + 2]
        if len(buffer) > self._max_event_bytes:
            raise OutcomeUnknown(f"An event of the reply passed {self._max_event_bytes:,} bytes.")
        return events

    def flush(self) -> list[bytes]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\n\n\n")


def _data(event: bytes) -> bytes:
    lines = event.removeprefix(BOM_UTF8).split(b"\n")
    return b"\n".join([line[5:] for line in lines if line.startswith(b"data:")]).strip()
