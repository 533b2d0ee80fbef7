"""The hash chain over records, and the salted digests that stand for texts."""

import os
import struct
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from botledger.application.ports.store import Text

GENESIS = bytes(32)
"""The hash before the first record."""

SALT_BYTES = 16

_FRAME = struct.Struct(">QQqII").pack
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def link(
    previous: bytes, position: int, stream: str, version: int, name: str, at: int, payload: bytes
) -> bytes:
    """A record's hash. The lengths in the frame leave only one way to read the rest."""
    s, n = stream.encode(), name.encode()
    frame = _FRAME(position, version, at, len(s), len(n))
    return sha256(b"".join((previous, frame, s, n, payload))).digest()


def digest(salt: bytes, body: bytes) -> str:
    return sha256(salt + body).hexdigest()


def seal(owner: str, body: bytes) -> Text:
    """The salt is erased with the text, after which the digest cannot even confirm a guess."""
    salt = os.urandom(SALT_BYTES)
    return Text(owner, digest(salt, body), salt, body)


def to_micros(instant: datetime) -> int:
    return (instant - _EPOCH) // _MICROSECOND


def from_micros(at: int) -> datetime:
    return _EPOCH + _MICROSECOND * at
