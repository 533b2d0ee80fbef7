"""Bot: an identity, a role, and the bindings that its owner committed.

The bindings are the Bot's whole authority. Its role is only text for the model, and so is all that
a model or a tool says: none of it is ever read to decide what the Bot may do.
"""

import re
from collections.abc import Collection
from datetime import datetime
from typing import assert_never

import attrs
from attrs import frozen

from botledger.domain.admission import CROWDED_FOR, Crowded
from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.bots.connector import Grant
from botledger.domain.computers.computer import Access, tool_name
from botledger.domain.errors import BadInput, Refused, WrongState
from botledger.domain.pricing import Price

MAX_ROLE_CHARS = 100_000
MAX_AVATAR_CHARS = 16
MAX_GRANTS = 256

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_RANGES = {"concurrency": (1, 256), "max_steps": (1, 10_000), "patience_s": (1, 30 * 86_400)}


@frozen(kw_only=True)
class Bindings:
    route: str
    price: Price | None = None
    """What this Bot pays for the route, if not what the settings say."""
    tools: tuple[str, ...] = ()
    trusted: tuple[str, ...] = ()
    """Those of its tools that write, and need not ask first."""
    grants: tuple[Grant, ...] = ()
    """For each of its tools that is a connector's, just what was granted."""
    folders: tuple[str, ...] = ()
    """Absolute paths. The first is the work folder."""
    hosts: tuple[str, ...] = ()
    """Local and private hosts that its browser may reach, as HOST or HOST:PORT."""
    computers: tuple[Access, ...] = ()
    """Each brings its own tools, which `tools` does not list."""
    edit: bool = False
    """On a coding CLI, each turn may change the work folder's files, in a worktree."""
    main: bool = False
    """It may delegate to other Bots."""
    enabled: bool = True
    concurrency: int = 4
    """Calls in flight at once."""
    max_steps: int = 50
    """Model calls in one turn."""
    patience_s: int = 3600
    """How long a card waits for a person. Silence denies."""
    trim: bool = True
    """Its tools' output is trimmed, and it can recall what was left out."""
    live_state: bool = True
    """A new chat is told what the same tenant last asked of it."""

    def __attrs_post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if type(value := getattr(self, name)) is not int or not least <= value <= most:
                raise BadInput(f"{name} must be from {least} to {most:,}, not {value!r}.")
        if max(len(self.tools), len(self.folders), len(self.hosts)) > MAX_GRANTS:
            raise BadInput(f"A Bot may have at most {MAX_GRANTS} each of tools, folders and hosts.")
        if self.edit and not self.folders:
            raise BadInput("A Bot that edits needs a work folder. Give it one.")
        if stray := [tool for tool in self.trusted if tool not in self.tools]:
            raise BadInput(f"{stray[0]} is trusted but not granted. Add it to the Bot's tools.")

    def trusts(self, tool: str) -> bool:
        prefixes = tuple(tool_name(each.computer) for each in self.computers if each.trusted)
        return tool in self.trusted or (tool.startswith(prefixes) and tool not in self.tools)

    def on(self, computer: str, access: Access | None) -> "Bindings":
        """With that access to the computer, in place of any that it had."""
        granted = {each.computer: each for each in self.computers} | {computer: access}
        return attrs.evolve(self, computers=tuple(filter(None, granted.values())))

    def without(self, tools: Collection[str]) -> "Bindings":
        return attrs.evolve(
            self,
            tools=tuple(name for name in self.tools if name not in tools),
            trusted=tuple(name for name in self.trusted if name not in tools),
            grants=tuple(grant for grant in self.grants if grant.name not in tools),
        )


@frozen
class Created:
    name: str


@frozen
class Described:
    role: TextRef | None
    avatar: str | None


@frozen
class Bound:
    version: int
    bindings: Bindings
    actor: str | None


Event = Created | Described | Bound


@frozen
class Bot:
    name: str
    role: TextRef | None = None
    avatar: str | None = None
    version: int = 0
    bindings: Bindings = attrs.field(factory=lambda: Bindings(route="", enabled=False))

    @property
    def id(self) -> str:
        return self.name.lower()

    @property
    def scope(self) -> str:
        return f"bot:{self.id}"


class Rebound(Refused):
    """The bindings changed after a step was prepared under them, so it must be prepared again."""


def id_of(name: object, what: str = "A Bot's name") -> str:
    """Names are the same in any letter case."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise BadInput(f"{what} must be 1 to 64 letters, digits, - or _, not {name!r:.70}.")
    return name.lower()


def text_owner(id: str) -> str:
    return f"bot-{id}"


def create(bot: Bot | None, name: str) -> list[Event]:
    if bot:
        raise WrongState(f"There is already a Bot named {bot.name}. Update it, or pick a new name.")
    return [Created(name)]


def describe(bot: Bot, role: TextRef | None, avatar: str | None) -> list[Event]:
    if avatar is not None and not 0 < len(avatar) <= MAX_AVATAR_CHARS:
        raise BadInput(f"An avatar is an emoji or initials, up to {MAX_AVATAR_CHARS} characters.")
    return [] if (role, avatar) == (bot.role, bot.avatar) else [Described(role, avatar)]


def bind(bot: Bot, bindings: Bindings, actor: str | None) -> list[Event]:
    return [] if bindings == bot.bindings else [Bound(bot.version + 1, bindings, actor)]


def check_enabled(bot: Bot) -> None:
    if not bot.bindings.enabled:
        raise WrongState(f"Bot {bot.name} is disabled. Enable it with `botledger bot update`.")


def authorise(bot: Bot, version: int, in_flight: int, now: datetime) -> None:
    """Raise unless an Attempt that was prepared under that version of the bindings may start."""
    check_enabled(bot)
    if version != bot.version:
        raise Rebound(f"The bindings of Bot {bot.name} changed.")
    if in_flight >= bot.bindings.concurrency:
        raise Crowded(
            f"Bot {bot.name} has {in_flight} calls in flight. Raise its concurrency.",
            bot.scope,
            now + CROWDED_FOR,
        )


def evolve(bot: Bot, event: Event, at: datetime) -> Bot:
    match event:
        case Created(name):
            return Bot(name)
        case Described(role, avatar):
            return attrs.evolve(bot, role=role, avatar=avatar)
        case Bound(version, bindings):
            return attrs.evolve(bot, version=version, bindings=bindings)
        case _:
            assert_never(event)


BOT = Aggregate(
    "bot",
    Bot,
    evolve,
    {"bot.created.v1": Created, "bot.described.v1": Described, "bot.bound.v1": Bound},
)
