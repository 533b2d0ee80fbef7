"""Group: Bots that share one thread of posts, and whose turn it is to speak.

A round is all that follows from one act of a person. Members speak one at a time, from a queue
that mentions add to. A turn that does not succeed keeps the floor, so the group stands still until
that turn is retried or a person goes on without it. Being a member grants a Bot nothing.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, assert_never, get_args

import attrs
from attrs import field, frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.bots import mentions
from botledger.domain.bots.conversation import Opened
from botledger.domain.errors import BadInput, WrongState, suggest
from botledger.domain.request import check_choice

MAX_MEMBERS = 12
MAX_TURNS = 1000
MAX_WAKES = 2
MAX_UNHEARD = 100
"""A member that was silent for longer hears only the latest posts."""

Mode = Literal["admin", "everyone"]
Cause = Literal["person", "mention", "return", "goal"]
Pause = Literal["owner", "stopped", "disabled", "relays", "turns", "stuck", "goal"]


@frozen(kw_only=True)
class Rules:
    members: tuple[str, ...]
    admins: tuple[str, ...]
    mode: Mode = "admin"
    """Who answers a post that mentions nobody: the first administrator, or everyone in turn."""
    max_relays: int = 6
    """How often in a row the word may be passed on with no work done."""
    max_turns: int = 50
    """In one round, whatever they achieve."""

    def __attrs_post_init__(self) -> None:
        if not 1 <= len(self.members) <= MAX_MEMBERS:
            raise BadInput(f"A group has 1 to {MAX_MEMBERS} members, not {len(self.members)}.")
        if not self.admins:
            raise BadInput("A group needs an administrator. Name one of its members.")
        if stray := [admin for admin in self.admins if admin not in self.members]:
            raise BadInput(f"{stray[0]} is an administrator but no member. Add it to the members.")
        check_choice(self.mode, get_args(Mode), "mode")
        for name in ("max_relays", "max_turns"):
            if type(value := getattr(self, name)) is not int or not 1 <= value <= MAX_TURNS:
                raise BadInput(f"{name} must be from 1 to {MAX_TURNS:,}, not {value!r:.60}.")


@frozen
class Called:
    member: str
    cause: Cause


@frozen
class Formed:
    name: str
    tenant: str | None
    rules: Rules
    actor: str | None


@frozen
class Ruled:
    rules: Rules
    actor: str | None


@frozen
class Posted:
    task: str
    """The owner of the text: a turn, or the group's goal."""
    message: TextRef
    by: str | None
    """None: a person."""
    moves_goal: bool = False


@frozen
class RoundBegan:
    queue: tuple[Called, ...]
    actor: str | None


@frozen
class TurnGiven:
    task: str
    called: Called


@frozen
class TurnEnded:
    queue: tuple[Called, ...]
    relays: int


@frozen
class Paused:
    why: Pause
    actor: str | None = None


@frozen
class Resumed:
    actor: str | None


Event = Formed | Ruled | Posted | RoundBegan | TurnGiven | TurnEnded | Paused | Resumed


@frozen
class Round:
    root: str | None = None
    """Its first turn, to which the others are linked."""
    turns: int = 0
    relays: int = 0
    wakes: int = 0
    chair: str | None = None
    """The administrator that spoke last."""


@frozen
class Group:
    name: str
    tenant: str | None
    rules: Rules
    posts: int = 0
    recent: tuple[Posted, ...] = ()
    heard: dict[str, int] = field(factory=dict)
    """For each Bot that ever spoke here: how many posts there were when its last turn began."""
    round: Round = Round()
    queue: tuple[Called, ...] = ()
    floor: TurnGiven | None = None
    last_turn: str | None = None
    paused: Pause | None = None

    @property
    def id(self) -> str:
        return self.name.lower()

    @property
    def scope(self) -> str:
        return f"group:{self.id}"

    @property
    def chair(self) -> str:
        admins = self.rules.admins
        return self.round.chair if self.round.chair in admins else admins[0]

    def chat_of(self, member: str) -> Opened:
        """No chat that a person names begins with "#", so only the group speaks in this one."""
        return Opened(member, f"#{self.id}", self.tenant)

    def has_floor(self, task: str) -> bool:
        return self.floor is not None and self.floor.task == task

    def unheard_by(self, member: str) -> list[Posted]:
        new = self.posts - self.heard.get(member, 0)
        return [post for post in self.recent[max(0, len(self.recent) - new) :] if post.by != member]


def form(group: Group | None, formed: Formed) -> list[Event]:
    if group:
        raise WrongState(
            f"There is already a group named {group.name}. Update it, or rename yours."
        )
    return [formed]


def rule(group: Group, rules: Rules, actor: str | None) -> list[Event]:
    return [] if rules == group.rules else [Ruled(rules, actor)]


def post(_: Group, posted: Posted) -> list[Event]:
    return [posted]


def addressed(group: Group, text: str) -> list[str]:
    """Whom a person's text mentions. A Bot's slips are ignored, but a person can correct theirs."""
    known, unknown = mentions.find(text, group.rules.members)
    if unknown:
        name = unknown[0][:70]
        raise BadInput(
            f"@{name} is no member of {group.name}. {suggest(name, group.rules.members)} "
            "If it is no mention, put it in `backticks`."
        )
    return known


def open_round(group: Group, text: str, actor: str | None) -> list[Event]:
    """A person's post takes the place of whatever was left to say."""
    rules = group.rules
    first = addressed(group, text) or (rules.admins[:1] if rules.mode == "admin" else rules.members)
    if group.paused == "owner":
        raise WrongState(f"Group {group.name} is paused. Go on with `botledger group resume`.")
    return [RoundBegan(tuple(Called(member, "person") for member in first), actor)]


def reopen(group: Group, actor: str | None) -> list[Event]:
    """A new round, from where the last one stood still."""
    owed = (group.floor.called, *group.queue) if group.floor else group.queue
    return [RoundBegan(_of_members(owed, group.rules), actor)]


def end_turn(group: Group, said: str, *, worked: bool) -> list[Event]:
    assert group.floor
    rules, speaker = group.rules, group.floor.called
    named = mentions.find(said, rules.members)[0] if speaker.member in rules.members else []
    passed = {speaker.member, *(each.member for each in group.queue)}
    added = [Called(member, "mention") for member in named if member not in passed]
    answered_a_bot = speaker.cause == "mention" and speaker.member not in rules.admins
    if rules.mode == "admin" and answered_a_bot and not (group.queue or added):
        added = [Called(group.chair, "return")]
    return [TurnEnded((*group.queue, *added), 0 if worked else group.round.relays + bool(added))]


def whose_turn(group: Group, *, goal_is_active: bool) -> Called | Pause | None:
    """Who speaks next, or why nobody may. None: there is nothing more to say."""
    if not (group.queue or goal_is_active):
        return None
    if group.paused:
        return group.paused
    if group.round.turns >= group.rules.max_turns:
        return "turns"
    if not group.queue:
        return "stuck" if group.round.wakes >= MAX_WAKES else Called(group.chair, "goal")
    return "relays" if group.round.relays >= group.rules.max_relays else group.queue[0]


def give_turn(_: Group, task: str, called: Called) -> list[Event]:
    return [TurnGiven(task, called)]


def pause(group: Group, why: Pause, actor: str | None = None) -> list[Event]:
    """Only the owner ends a pause that the owner made, so no other reason replaces it."""
    return [] if group.paused in (why, "owner") else [Paused(why, actor)]


def resume(group: Group, actor: str | None) -> list[Event]:
    return [Resumed(actor)] if group.paused else []


def check_floor(group: Group, task: str) -> None:
    if not group.has_floor(task):
        raise WrongState(f"Group {group.name} has gone on since this turn. Post to it again.")


def check_member(group: Group, bot: str, *, admin: bool = False) -> None:
    if bot not in (group.rules.admins if admin else group.rules.members):
        raise WrongState(f"Only {'an administrator' if admin else 'a member'} may do this.")


def _of_members(queue: Sequence[Called], rules: Rules) -> tuple[Called, ...]:
    return tuple(each for each in queue if each.member in rules.members)


def evolve(group: Group, event: Event, at: datetime) -> Group:
    match event:
        case Formed(name, tenant, rules):
            return Group(name, tenant, rules)
        case Ruled(rules):
            return attrs.evolve(group, rules=rules, queue=_of_members(group.queue, rules))
        case Posted():
            return attrs.evolve(
                group,
                posts=group.posts + 1,
                recent=(*group.recent, event)[-MAX_UNHEARD:],
                round=attrs.evolve(group.round, relays=0, wakes=0)
                if event.moves_goal
                else group.round,
            )
        case RoundBegan(queue):
            return attrs.evolve(group, round=Round(), queue=queue, floor=None, paused=None)
        case TurnGiven(task, Called(member, cause)):
            was = group.round
            chair = member if member in group.rules.admins else was.chair
            wakes = was.wakes + (cause == "goal")
            return attrs.evolve(
                group,
                heard={**group.heard, member: group.posts},
                round=Round(was.root or task, was.turns + 1, was.relays, wakes, chair),
                queue=group.queue[1:],
                floor=event,
                last_turn=task,
            )
        case TurnEnded(queue, relays):
            counted = attrs.evolve(group.round, relays=relays)
            return attrs.evolve(group, round=counted, queue=queue, floor=None)
        case Paused(why):
            return attrs.evolve(group, paused=why)
        case Resumed():
            return attrs.evolve(group, paused=None)
        case _:
            assert_never(event)


GROUP = Aggregate(
    "group",
    Group,
    evolve,
    {
        "group.formed.v1": Formed,
        "group.ruled.v1": Ruled,
        "group.posted.v1": Posted,
        "group.round-began.v1": RoundBegan,
        "group.turn-given.v1": TurnGiven,
        "group.turn-ended.v1": TurnEnded,
        "group.paused.v1": Paused,
        "group.resumed.v1": Resumed,
    },
)
