"""The export's format: a header, the records, the texts and a checkpoint, one to a line.

Payloads and texts stand in their lines as the very bytes that were hashed. The last line also has
a digest of all the others, because the chain covers neither the header nor which texts there are.
"""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from functools import lru_cache, partial
from hashlib import sha256
from typing import IO

import msgspec
from attrs import frozen

from botledger.application.audit.source import Checkpoint, Source, check_text
from botledger.application.log import chain, codec
from botledger.application.ports.store import Record, Text
from botledger.domain.audit import Broken
from botledger.domain.book import FORMAT
from botledger.domain.errors import BadInput, BotledgerError

MAX_LINE_BYTES = 256 * 2**20
SIGNATURE = b'{"export":"botledger",'

_RECORD, _TEXT = b'{"position":', b'{"owner":'
_NOT_STORED = msgspec.Raw()


class _RecordLine(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    position: int
    time: str
    stream: str
    version: int
    name: str
    at: int
    hash: str
    event: msgspec.Raw


class _TextLine(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    owner: str
    digest: str
    salt: str
    text: msgspec.Raw = _NOT_STORED


@frozen
class Exported:
    checkpoint: Checkpoint
    texts: int


def write(source: Source, out: IO[bytes], *, text: bool) -> Exported:
    """Raises Broken, so that a copy which could never be restored does not pass for a backup."""
    seal, texts = sha256(), 0

    def put(line: bytes) -> None:
        if len(line) > MAX_LINE_BYTES:
            raise BadInput(f"A text is over {MAX_LINE_BYTES:,} bytes. Export without the text.")
        line += b"\n"
        seal.update(line)
        out.write(line)

    put(_header(text))
    for position, stream, version, name, at, hash, payload in source.records():
        event = msgspec.Raw(payload)
        put(
            codec.encode(
                _RecordLine(position, _time(at), stream, version, name, at, hash.hex(), event)
            )
        )
    source.finish()
    for each in source.texts() if text else ():
        check_text(each)
        body = msgspec.Raw(each.body) if each.body else _NOT_STORED
        put(codec.encode(_TextLine(each.owner, each.digest, each.salt.hex(), body)))
        texts += 1
    out.write(_last_line(source.checkpoint, seal.hexdigest()) + b"\n")
    return Exported(source.checkpoint, texts)


class Export(Source):
    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._name = name
        self._seal = sha256()
        self._number = 0
        self._lines = self._read(stream)
        self._line = b""
        """The first line that is not a record."""

    def _read(self, stream: IO[bytes]) -> Iterator[bytes]:
        """The lines that are not blank. Each joins the seal once the next one is asked for."""
        for line in iter(partial(stream.readline, MAX_LINE_BYTES + 2), b""):
            self._number += 1
            if self._number == 1:
                line = line.removeprefix(BOM_UTF8)
            line = line.rstrip(b"\r\n")
            if len(line) > MAX_LINE_BYTES:
                raise self._bad(f"is over the limit of {MAX_LINE_BYTES:,} bytes.")
            if line and not line.isspace():
                yield line
                self._seal.update(line + b"\n")

    def _records(self) -> Iterator[Record]:
        self._read_header()
        decode, unhex, new = msgspec.json.Decoder(_RecordLine).decode, bytes.fromhex, tuple.__new__
        for line in self._lines:
            if not line.startswith(_RECORD):
                self._line = line
                break
            try:
                r = decode(line)
                hash, time = unhex(r.hash), _time(r.at)
            except (ValueError, OverflowError, RecursionError):
                raise self._bad("is not a whole record.", self._next) from None
            if r.time != time:
                raise self._bad("has two times that differ.", self._next)
            yield new(Record, (r.position, r.stream, r.version, r.name, r.at, hash, bytes(r.event)))
        if not self._line:
            raise Broken("The export is cut off: its checkpoint is missing.", self._next)
        if not self._line.startswith((_TEXT, b'{"checkpoint":')):
            raise self._bad("is not a record.", self._next)

    def _read_header(self) -> None:
        header = next(self._lines, b"")
        self.has_text = header == _header(True)
        if header.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise Broken("The file is UTF-16. Save it as UTF-8, or copy the original.")
        if not header.startswith(SIGNATURE):
            raise Broken(
                "The file does not begin as `botledger audit export` begins one. "
                "If it was compressed or reformatted, use the original."
            )
        if b"\r" in header:
            raise Broken("The file's lines end in CR alone. Save it with LF, or copy the original.")
        if not self.has_text and header != _header(False):
            raise Broken(
                f"The header is not that of format {FORMAT}. A newer botledger may read it."
            )

    def texts(self) -> Iterator[Text]:
        line, decode = self._line, msgspec.json.Decoder(_TextLine).decode
        while line.startswith(_TEXT):
            try:
                t = decode(line)
                text = Text(t.owner, t.digest, bytes.fromhex(t.salt), bytes(t.text) or None)
            except (ValueError, RecursionError):
                raise self._bad("is not a whole text.") from None
            yield text
            line = next(self._lines, b"")
        self._check_last(line)

    def _check_last(self, line: bytes) -> None:
        if not line:
            raise Broken("The export is cut off: its checkpoint is missing.")
        if not line.startswith(f'{{"checkpoint":"{self.checkpoint}"'.encode()):
            raise self._bad("should be the checkpoint of the records before it.", self._next)
        if line != _last_line(self.checkpoint, self._seal.hexdigest()):
            raise Broken("A header or text line was removed, added, edited or moved.")
        if next(self._lines, None):
            raise self._bad("comes after the checkpoint.")

    def finish(self) -> None:
        for _ in self.texts():
            pass

    def about(self, id: str) -> tuple[list[Record], list[Text]]:
        records = [record for record in self.records() if record.stream.startswith(id)]
        return records, [text for text in self.texts() if text.owner == id]

    def error(self, problem: str) -> BotledgerError:
        return BadInput(f"{self._name} {problem} Use an intact export.")

    @property
    def _next(self) -> int:
        return self.last.position + 1 if self.last else 1

    def _bad(self, problem: str, position: int | None = None) -> Broken:
        return Broken(f"Line {self._number} {problem}", position)


def _header(text: bool) -> bytes:
    return codec.encode({"export": "botledger", "format": FORMAT, "text": text})


def _last_line(checkpoint: Checkpoint, seal: str) -> bytes:
    return codec.encode({"checkpoint": str(checkpoint), "sha256": seal})


@lru_cache(maxsize=1)  # The records of one commit share their time.
def _time(at: int) -> str:
    return chain.from_micros(at).isoformat(timespec="microseconds")[:-6] + "Z"
