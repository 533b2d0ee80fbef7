"""The port to paired computers, each of which runs an agent.

A call fails in one of two ways: ComputerRefused, when nothing happened on the computer, and
OutcomeUnknown, when something may have. Nothing is ever sent twice by itself. A call that is
cancelled is as unknown as one that is cut off.
"""

from typing import Any, Literal, Protocol

from attrs import field, frozen

from botledger.domain.computers.computer import Capability
from botledger.domain.computers.computer import Display as Display
from botledger.domain.errors import BotledgerError, Refused

Cause = Literal[
    "unreachable",  # Or the session had ended before the input was sent.
    "certificate",
    "token",
    "revoked",
    "ceiling",  # The agent's owner has not allowed it.
    "path",
    "display",  # Gone, or no longer of that size and DPI.
    "control",  # Someone else has it, or the sender never took it.
    "order",  # A repeated or earlier input id, or an operation id used for something else.
    "limit",  # Of size or rate.
    "invalid",
]


class ComputerRefused(Refused):
    """Nothing happened on the computer."""

    def __init__(self, message: str, cause: Cause = "invalid") -> None:
        super().__init__(message)
        self.cause: Cause = cause


class OutcomeUnknown(BotledgerError):
    """It was sent, and nothing says how it ended."""


@frozen
class Pairing:
    """All of a pairing file but its token. None of it is secret."""

    agent: str
    """An id that the agent keeps for life."""
    name: str
    host: str
    port: int
    fingerprint: str
    """The SHA-256 of the only certificate that is accepted, in hex."""
    capabilities: tuple[Capability, ...]
    folders: tuple[str, ...]
    """As that computer spells them."""


@frozen
class Link:
    pairing: Pairing
    token: str = field(repr=False)


@frozen
class Probe:
    system: str
    capabilities: tuple[Capability, ...]
    folders: tuple[str, ...]
    displays: tuple[Display, ...]
    """The primary one first. Empty without the desktop capability, or with no one signed in."""


@frozen
class Input:
    """`move`, `down`, `up`, `click` and `wheel` happen at x, y. `key` presses and releases."""

    kind: Literal["move", "down", "up", "click", "wheel", "key_down", "key_up", "key", "text"]
    x: int | None = None
    y: int | None = None
    button: Literal["left", "middle", "right"] = "left"
    dx: int = 0
    dy: int = 0
    """Notches of the wheel, up to 40 either way. Positive is right and down."""
    key: str = ""
    """One character or a name: enter, tab, esc, left, f5, ctrl... `key` also takes ctrl+a."""
    text: str = field(default="", repr=False)
    """Any Unicode, up to 8,192 characters. The agent neither stores nor repeats it."""


@frozen
class ListFiles:
    path: str = "."
    """Relative paths start at the first folder."""


@frozen
class ReadFile:
    """Gives `data`, up to 16 MiB."""

    path: str


@frozen
class WriteFile:
    path: str
    data: bytes = field(repr=False)


@frozen
class Command:
    """For the computer's shell, in the first folder. It is not a sandbox."""

    command: str
    timeout_s: int = 120


@frozen
class Browse:
    """A call of one of the browser tools, by its name, in the Bot's profile on that computer."""

    tool: str
    arguments: dict[str, Any]


@frozen
class Screenshot:
    """Gives a JPEG as `data`."""

    display: str | None = None


@frozen
class Act:
    """A Bot's inputs, all checked before the first is made. Whatever they hold is released."""

    display: Display
    inputs: tuple[Input, ...]


Operation = ListFiles | ReadFile | WriteFile | Command | Browse | Screenshot | Act


@frozen
class Outcome:
    state: Literal["succeeded", "failed", "running", "unknown", "absent"]
    """`unknown`: the agent stopped while it ran. `absent`: it never ran, and now never will."""
    text: str = ""
    data: bytes = field(default=b"", repr=False)


@frozen
class Patch:
    x: int
    y: int
    width: int
    height: int
    jpeg: bytes = field(repr=False)


@frozen
class Frame:
    """What changed since the last frame. The first covers the whole display."""

    number: int
    patches: tuple[Patch, ...]


class Desktop(Protocol):
    """A session on one display. It starts by watching, and belongs to no task or event loop."""

    @property
    def display(self) -> Display: ...

    @property
    def fps(self) -> float:
        """Frames taken in each of the last two seconds."""
        ...

    async def frame(self) -> Frame:
        """Wait for a change. The agent captures only as fast as this is called, if at all."""
        ...

    async def glance(self, x: int, y: int, width: int, height: int) -> bytes:
        """A region as 32 rows of 32 grey levels, to tell whether it still looks the same."""
        ...

    async def take_control(self, *, human: bool) -> None:
        """A person takes it from a Bot. Nobody takes it from a person, nor a Bot from a Bot."""
        ...

    async def give_back(self) -> None:
        """Returns once held keys and buttons are released. Closing releases them as well."""
        ...

    async def send(self, id: int, input: Input) -> None:
        """Returns on the acknowledgement. Ids start above 0 and rise. An unknown outcome ends
        the session."""
        ...

    async def aclose(self) -> None: ...


class Computers(Protocol):
    def read_pairing(self, path: str) -> Link:
        """BadInput if it is not a pairing file."""
        ...

    async def probe(self, link: Link) -> Probe: ...

    async def operate(
        self, link: Link, id: str, operation: Operation, *, bot: str, folders: tuple[str, ...] = ()
    ) -> Outcome:
        """Run it, unless that id has run: then the answer is the remembered outcome.

        `folders` narrows the approved ones. ListFiles, ReadFile and Screenshot change nothing, so
        they are not remembered, and their outcome is never unknown.
        """
        ...

    async def outcome(self, link: Link, id: str, *, stop: bool = False) -> Outcome:
        """What the agent remembers. `stop` first ends the operation, if it is running."""
        ...

    async def rotate(self, link: Link, token: str) -> None:
        """Replace the token with one of 32 characters or more, and end every session.

        Store the new one first. After an unknown outcome, the same call is safe to repeat.
        """
        ...

    async def revoke(self, link: Link) -> None:
        """End every session, and refuse everything until the agent's owner pairs it anew."""
        ...

    async def desktop(self, link: Link, display: str | None = None) -> Desktop:
        """Open a session, which the caller must close. None is the primary display."""
        ...
