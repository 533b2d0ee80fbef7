"""Giving the floor to one member after another. Each function is a job, or part of one."""

from attrs import evolve

from botledger.application import submissions
from botledger.application.bots.beginning import begin
from botledger.application.groups import goals, roster
from botledger.application.ids import new_id
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain import task
from botledger.domain.bots import conversation, group
from botledger.domain.bots.bot import BOT
from botledger.domain.bots.conversation import CONVERSATION, Conversation, Said
from botledger.domain.bots.goal import GOAL
from botledger.domain.bots.group import GROUP, Called, Group, Posted
from botledger.domain.errors import BadInput, WrongState
from botledger.domain.request import Message, Request, Terms
from botledger.domain.task import TASK, Task

STATUS_TOOL = "goal_status"


class Busy(WrongState):
    """A member's turn has not ended."""


def post(
    session: Session, id: str, name: str, request: Request, terms: Terms, key: str | None = None
) -> None:
    """Post as a person, and queue the round's first turn as the task `id`.

    `key` is a digest. Raises Duplicate if it was used before, and Busy during another round.
    """
    found = roster.named(session, name)
    terms = terms_in(found, terms)
    if key and (earlier := session.get(views.KEYS, key)):
        created = session.load(TASK, earlier).created  # Another member may be first by now.
        where = created.conversation if created.terms.group == found.id else ""
        submissions.check_key(session, key, request, where)
    if is_busy(session, found):
        raise Busy(
            f"Group {found.name} is still at its last post. Let it finish, as with "
            f"`botledger group resume`, or cancel task {found.round.root}."
        )
    found = session.execute(GROUP, found.id, group.open_round, request.task, terms.actor)
    chat = _begin(session, found, id, found.queue[0], request, terms, key)
    session.execute(GROUP, found.id, group.post, Posted(id, chat.segment[-1].message, None))
    session.execute(GROUP, found.id, group.give_turn, id, found.queue[0])


def go_on(session: Session, found: Group, terms: Terms | None, actor: str | None) -> None:
    """Begin a round from where the group stands still, by default on the terms of the last."""
    if found.paused == "owner":
        return
    # A call that may have been made is made again only by a retry that names its task.
    if is_busy(session, found) or (
        found.floor and session.load(TASK, found.floor.task).state == "unknown"
    ):
        session.execute(GROUP, found.id, group.resume, actor)
        return
    if terms is None:
        last = session.load(TASK, found.last_turn).terms if found.last_turn else Terms()
        terms = evolve(last, actor=actor, deadline=None)
    terms = terms_in(found, terms)
    if found.floor or found.queue or _goal_is_active(session, found):
        _call_next(session, session.execute(GROUP, found.id, group.reopen, actor), terms)
    else:
        session.execute(GROUP, found.id, group.resume, actor)


def pass_on(session: Session, id: str, turn: Task) -> None:
    """In the commit that ends a turn: post its answer, and queue the next member's turn."""
    assert turn.terms.group and turn.ended
    found = session.load(GROUP, turn.terms.group)
    if not found.has_floor(id) or turn.state != "succeeded" or turn.ended.reason == "reconciled":
        return
    assert turn.created.conversation
    segment = session.load(CONVERSATION, turn.created.conversation).segment
    answer = session.text(id, turn.ended.answer, str) or ""
    if answer.strip():
        posted = Posted(id, segment[-1].message, turn.terms.bot)
        session.execute(GROUP, found.id, group.post, posted)
    results = (said for said in segment if said.task == id and said.call is not None)
    worked = any(_is_work(session.text(id, said.message, Message)) for said in results)
    found = session.execute(GROUP, found.id, group.end_turn, answer, worked=worked)
    if turn.round.stop_requested:  # The answer came before the stop could take effect.
        found = session.execute(GROUP, found.id, group.pause, "stopped")
    _call_next(session, found, evolve(turn.terms, deadline=turn.round.deadline))


def is_busy(session: Session, found: Group) -> bool:
    return found.floor is not None and session.load(TASK, found.floor.task).ended is None


def terms_in(found: Group, terms: Terms) -> Terms:
    if terms.tenant not in (None, found.tenant):
        raise BadInput(f"Group {found.name} is not that tenant's. Create a group for the tenant.")
    return evolve(terms, tenant=found.tenant, group=found.id)


def _goal_is_active(session: Session, found: Group) -> bool:
    """One whose words were erased can never be met, so it wakes nobody."""
    goal = session.find(GOAL, found.id)
    return bool(goal and goal.state == "active" and goals.outline_of(session, found.id, goal))


def _is_work(result: Message | None) -> bool:
    return bool(result and result.call and not result.failed and result.call.name != STATUS_TOOL)


def _call_next(session: Session, found: Group, terms: Terms) -> None:
    """It refuses nothing, since the receipt of the turn before is in the same commit."""
    called = group.whose_turn(found, goal_is_active=_goal_is_active(session, found))
    if isinstance(called, Called) and not session.load(BOT, called.member).bindings.enabled:
        called = "disabled"
    if isinstance(called, Called):
        id, cue = new_id(), Request(messages=(Message("user", _cue(session, found, called)),))
        _begin(session, found, id, called, cue, terms)
        session.execute(GROUP, found.id, group.give_turn, id, called)
        if found.round.root:
            session.execute(TASK, found.round.root, task.delegate, id)
    elif called:
        session.execute(GROUP, found.id, group.pause, called)


def _cue(session: Session, found: Group, called: Called) -> str:
    goal = session.find(GOAL, found.id)
    standing = goal.standing if goal and goal.state != "draft" else ""
    nudge = "Nobody else is at work on it, so move it on." if called.cause == "goal" else ""
    return f"It is your turn, @{called.member}. {standing} {nudge}".strip()


def _begin(
    session: Session,
    found: Group,
    id: str,
    called: Called,
    request: Request,
    terms: Terms,
    key: str | None = None,
) -> Conversation:
    chat = found.chat_of(called.member)
    where = conversation.conversation_id(chat)

    def hear(session: Session) -> None:
        for each in found.unheard_by(called.member):
            if session.text(each.task, each.message, Message):  # It may have been erased.
                said = Said(each.task, each.message, by=each.by)
                session.execute(CONVERSATION, where, conversation.hear, id, said)

    before = session.find(CONVERSATION, where)
    terms = evolve(terms, bot=called.member, root=found.round.root)
    after = before.turn if before else None
    begin(session, id, chat, request, terms, owner=None, after=after, key=key, preface=hear)
    return session.load(CONVERSATION, where)
