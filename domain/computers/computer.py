"""Computer: a pairing with an agent, and what a Bot may do through it.

Two people must agree to an operation. The computer's owner sets a ceiling, which the agent enforces
too, and the Bot's owner commits an `Access`. The token is in the vault, and never in an event.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, assert_never, get_args

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate
from botledger.domain.attempt import TOOL_ROUTE
from botledger.domain.bots.connector import SEPARATOR, check_name
from botledger.domain.errors import BadInput, Refused, WrongState
from botledger.domain.request import check_choice

Capability = Literal["files", "command", "browser", "desktop"]

_IN_FOLDERS = frozenset({"files", "command"})
_ROUTE = re.compile(rf"{TOOL_ROUTE}computer_(.+?){SEPARATOR}(.+)")


@frozen
class Ceiling:
    capabilities: tuple[Capability, ...]
    folders: tuple[str, ...]
    """As that computer spells them."""


@frozen
class Display:
    id: str
    width: int
    height: int
    """In physical pixels, as are all coordinates, which start at the display's top left."""
    dpi: int

    def __str__(self) -> str:
        return f"{self.id} ({self.width}x{self.height}, {self.dpi} DPI)"


@frozen
class Access:
    """What a Bot's bindings grant it on one computer."""

    computer: str
    capabilities: tuple[Capability, ...]
    folders: tuple[str, ...] = ()
    trusted: bool = False
    """Its tools there write without asking first."""


@frozen(kw_only=True)
class Paired:
    name: str
    agent: str
    host: str
    port: int
    fingerprint: str
    ceiling: Ceiling
    actor: str | None


@frozen
class CeilingChanged:
    ceiling: Ceiling


@frozen
class Rotated:
    actor: str | None


@frozen
class Revoked:
    actor: str | None


Event = Paired | CeilingChanged | Rotated | Revoked


@frozen
class Computer:
    paired: Paired
    ceiling: Ceiling
    token_since: datetime
    revoked: bool = False

    @property
    def name(self) -> str:
        return self.paired.name


class NotAllowed(Refused):
    """The pairing's ceiling, or the Bot's grant, does not cover it."""


class Blocked(WrongState):
    """Nobody knows what the Bot last did on the computer."""


def id_of(name: object) -> str:
    check_name(id := str(name).lower(), "A computer's name")
    return id


def name_from(hostname: str) -> str:
    """The name that a computer gets if its owner gives none."""
    plain = unicodedata.normalize("NFKD", hostname).encode("ascii", "ignore").decode()
    words = "-".join(re.findall(r"[a-z0-9]+", plain.lower().partition(".")[0]))
    return (words if words[:1].isalpha() else f"pc-{words}")[:24].rstrip("-")


def tool_name(computer: str, operation: str = "") -> str:
    return f"computer_{computer}{SEPARATOR}{operation}"


def route(computer: str, operation: str) -> str:
    """Of its Attempts, whether a Bot's tool or a person made them."""
    return TOOL_ROUTE + tool_name(computer, operation)


def parse_route(text: str) -> tuple[str, str] | None:
    found = _ROUTE.fullmatch(text)
    return (found[1], found[2]) if found else None


def capabilities(names: Iterable[str]) -> tuple[Capability, ...]:
    known, wanted = get_args(Capability), tuple(names)
    for name in wanted:
        check_choice(name, known, "capability")
    return tuple(each for each in known if each in wanted)


def is_within(path: str, folder: str) -> bool:
    parts, base = (each.replace("\\", "/").rstrip("/").split("/") for each in (path, folder))
    return parts[: len(base)] == base and ".." not in parts


def pair(computer: Computer | None, paired: Paired, others: Iterable[Computer]) -> list[Event]:
    """One agent has one name, so that a block on it cannot be walked around."""
    if computer and not computer.revoked and computer.paired.agent != paired.agent:
        raise WrongState(f"Another computer is named {paired.name}. Give this one another name.")
    for each in others:
        if each.paired.agent == paired.agent and each.name != paired.name and not each.revoked:
            raise WrongState(f"That computer is paired as {each.name}. Add it under that name.")
    return [paired]


def observe(computer: Computer, ceiling: Ceiling) -> list[Event]:
    return [] if ceiling == computer.ceiling else [CeilingChanged(ceiling)]


def rotate(computer: Computer, actor: str | None) -> list[Event]:
    return [Rotated(actor)]


def revoke(computer: Computer, actor: str | None) -> list[Event]:
    return [] if computer.revoked else [Revoked(actor)]


def check_paired(computer: Computer) -> None:
    if computer.revoked:
        raise NotAllowed(
            f"The pairing with {computer.name} was revoked. Add it again with a new pairing file."
        )


def check_ceiling(computer: Computer, wanted: Iterable[Capability]) -> None:
    check_paired(computer)
    if beyond := [each for each in wanted if each not in computer.ceiling.capabilities]:
        raise NotAllowed(
            f"Computer {computer.name} does not allow {', '.join(beyond)}. Allow it there with "
            f"`botledger agent init`, then run `botledger computer probe {computer.name}`."
        )


def grant(
    computer: Computer, wanted: tuple[Capability, ...], folders: Sequence[str], *, trusted: bool
) -> Access:
    """With no folders named, those approved today: a ceiling that rises later widens no grant."""
    if not wanted:
        raise BadInput(f"Name what to grant: {', '.join(get_args(Capability))}.")
    check_ceiling(computer, wanted)
    for folder in folders:
        if not _approved(computer, [folder]):
            raise NotAllowed(
                f"{folder!r:.200} is outside the folders that {computer.name} approves. Name a "
                f"whole path within: {', '.join(computer.ceiling.folders) or 'none'}."
            )
    within = tuple(dict.fromkeys(folders or computer.ceiling.folders))
    return Access(computer.name, wanted, within, trusted)


def authorise(
    computer: Computer, bot: str, granted: Iterable[Access], wanted: Sequence[Capability]
) -> tuple[str, ...]:
    """Raise unless both the ceiling and the grant cover it. Returns the folders that both do."""
    check_ceiling(computer, wanted)
    access = next((each for each in granted if each.computer == computer.name), None)
    missing = [each for each in wanted if not access or each not in access.capabilities]
    if access is None or missing:
        raise NotAllowed(
            f"Bot {bot} is not granted {', '.join(missing) or 'anything'} on {computer.name}. "
            "Grant it with `botledger computer grant`."
        )
    folders = _approved(computer, access.folders)
    if not folders and _IN_FOLDERS.intersection(wanted):
        raise NotAllowed(f"{computer.name} approves none of Bot {bot}'s folders. Grant it again.")
    return folders


def check_unblocked(computer: str, bot: str, unknown_tasks: Iterable[str]) -> None:
    for id in unknown_tasks:
        raise Blocked(
            f"Bot {bot} is blocked on {computer}: the outcome of task {id} is unknown. Look at the "
            f"computer, then say what happened with `botledger reconcile {id}`."
        )


def _approved(computer: Computer, folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(f for f in folders if any(is_within(f, top) for top in computer.ceiling.folders))


def evolve(computer: Computer, event: Event, at: datetime) -> Computer:
    match event:
        case Paired():
            return Computer(event, event.ceiling, at)
        case CeilingChanged(ceiling):
            return attrs.evolve(computer, ceiling=ceiling)
        case Rotated():
            return attrs.evolve(computer, token_since=at)
        case Revoked():
            return attrs.evolve(computer, revoked=True)
        case _:
            assert_never(event)


COMPUTER = Aggregate(
    "computer",
    Computer,
    evolve,
    {
        "computer.paired.v1": Paired,
        "computer.ceiling-changed.v1": CeilingChanged,
        "computer.rotated.v1": Rotated,
        "computer.revoked.v1": Revoked,
    },
)
