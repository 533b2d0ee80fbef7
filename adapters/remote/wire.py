"""What a ledger and an agent say to each other.

Each WebSocket message is MessagePack: a number, the name of a class, and its fields. A reply has
the number of its request, and 0 marks what needs no reply. The token goes in the handshake, so a
stranger never gets to send a message. A connection carries one request, or one desktop session.
"""

from typing import Any, Self, get_args

from attrs import field, frozen
from msgspec import MsgspecError, Raw, msgpack

from botledger.application.ports.computer import (
    Cause,
    ComputerRefused,
    Display,
    Frame,
    Input,
    Operation,
    Outcome,
    Probe,
)

PATH = "/botledger/1"
CAUSE_HEADER = "Botledger-Cause"
MAX_MESSAGE_BYTES = 17 * 2**20
TOO_LARGE = "The message is over the limit of 17 MiB. Send less at once."


@frozen
class Describe:
    pass


@frozen
class Operate:
    id: str
    bot: str
    folders: tuple[str, ...]
    operation: bytes = field(repr=False)
    """Packed as a message of its own."""


@frozen
class Recall:
    id: str
    stop: bool


@frozen
class Rotate:
    token: str = field(repr=False)


@frozen
class Revoke:
    pass


@frozen
class Open:
    display: str | None


@frozen
class Watch:
    """Start the frames."""


@frozen
class Taken:
    """The viewer has taken one more frame."""


@frozen
class Glance:
    x: int
    y: int
    width: int
    height: int


@frozen
class TakeControl:
    human: bool


@frozen
class GiveBack:
    pass


@frozen
class Send:
    id: int
    input: Input


@frozen
class Done:
    data: bytes = b""


@frozen
class Refusal:
    """With the number 0, it says why no more frames will come."""

    message: str
    cause: Cause

    @classmethod
    def of(cls, error: ComputerRefused) -> Self:
        return cls(str(error), error.cause)

    def error(self) -> ComputerRefused:
        return ComputerRefused(self.message, self.cause)


@frozen
class Unknown:
    message: str


_REQUESTS = (Describe, Operate, Recall, Rotate, Revoke, Open)
_IN_SESSION = (Watch, Taken, Glance, TakeControl, GiveBack, Send)
_REPLIES = (Done, Refusal, Unknown, Probe, Outcome, Display, Frame)
_CLASSES = {c.__name__: c for c in (*_REQUESTS, *_IN_SESSION, *_REPLIES, *get_args(Operation))}
_ENVELOPE = msgpack.Decoder(tuple[int, str, Raw])

TURNED_AWAY: dict[str, Refusal] = {
    "token": Refusal(
        "The agent does not accept this token. If a rotation was cut off, rotate again. "
        "Otherwise pair the computer again.",
        "token",
    ),
    "revoked": Refusal(
        "The pairing was revoked. Run `botledger agent init DIR --new-token` on that computer.",
        "revoked",
    ),
    "limit": Refusal("The agent has too many connections. Try again shortly.", "limit"),
    "ceiling": Refusal("The computer's owner has turned the desktop off.", "ceiling"),
    "invalid": Refusal("The agent is of another version. Install the same on both.", "invalid"),
}
"""By the cause that comes in a handshake's header, or as the reason for closing."""


def pack(message: object, number: int = 0) -> bytes:
    try:
        data = msgpack.encode((number, type(message).__name__, message))
    except UnicodeEncodeError:
        raise ComputerRefused("The text holds half of a Unicode character. Remove it.") from None
    except (TypeError, OverflowError, RecursionError) as error:
        raise ComputerRefused(f"The request cannot be sent: {error}.") from None
    if len(data) > MAX_MESSAGE_BYTES:
        raise ComputerRefused(TOO_LARGE, "limit")
    return data


class Garbled(ComputerRefused):
    def __init__(self, why: object, number: int) -> None:
        super().__init__(f"The message is not understood: {why!s:.200}.")
        self.number = number


def unpack(data: bytes | str) -> tuple[int, Any]:
    number = 0
    try:
        number, name, fields = _ENVELOPE.decode(data.encode() if isinstance(data, str) else data)
        return number, msgpack.decode(fields, type=_CLASSES[name])
    except (MsgspecError, KeyError, ValueError, RecursionError) as error:
        raise Garbled(error, number) from None
