"""What a member has in its group's turns and in no others: a briefing, and the goal's tools."""

from typing import Any

from attrs import frozen

from botledger.application.bots.toolbox import Invocation, LedgerTool
from botledger.application.groups import goals, reading
from botledger.application.groups.floor import STATUS_TOOL
from botledger.application.groups.goals import Author
from botledger.application.log import codec
from botledger.application.log.session import Session
from botledger.application.secrets import storable
from botledger.domain.bots import conversation, group
from botledger.domain.bots.goal import GOAL, MAX_TASKS
from botledger.domain.bots.group import GROUP, Group
from botledger.domain.task import TASK
from botledger.domain.tool import ToolSpec


@frozen
class Briefing:
    text: str | None = None
    """It follows the role, and changes only with the rules or the outline, to spare the cache."""
    tools: tuple[LedgerTool, ...] = ()


def group_of(session: Session, id: str) -> Group | None:
    """A task that a member delegates is charged to the group, but is not one of its turns."""
    turn = session.find(TASK, id)
    if not (turn and turn.terms.group and turn.terms.bot):
        return None
    found = session.load(GROUP, turn.terms.group)
    own = conversation.conversation_id(found.chat_of(turn.terms.bot))
    return found if turn.created.conversation == own else None


def check_floor(session: Session, id: str) -> None:
    if found := group_of(session, id):
        group.check_floor(found, id)


def load(session: Session, id: str, bot: str) -> Briefing:
    if (found := group_of(session, id)) is None:
        return Briefing()
    rules, held = found.rules, session.find(GOAL, found.id)
    members = (f"@{m} (administrator)" if m in rules.admins else f"@{m}" for m in rules.members)
    text = (
        f"You are @{bot}, in the group {found.name}. Its members: {', '.join(members)}. "
        'What another member posts begins with "@name wrote:". Your answer is posted to all. '
        "Mentioning a member gives it a turn, so do that only to hand it work, and say what."
    )
    outline = goals.outline_of(session, found.id, held) if held and held.state != "draft" else None
    if outline is None:
        return Briefing(text)
    is_admin = bot in rules.admins
    duty = " Hand out the tasks, and check the reports against the criteria." if is_admin else ""
    return Briefing(
        f"{text}\n\nReport each task that you finish.{duty} The group's goal: {outline}",
        (_STATUS, _REPORT, _PASS, _REWORK) if is_admin else (_STATUS, _REPORT),
    )


def _author(session: Session, invocation: Invocation, *, admin: bool = False) -> Author:
    """By the group as it is in this commit, not as it was when the tool was offered."""
    found = group_of(session, invocation.task)
    assert found
    group.check_member(found, invocation.bot.id, admin=admin)
    return Author(found.id, invocation.task, invocation.bot.scope, invocation.bot.id)


def _words(invocation: Invocation, name: str) -> str:
    return invocation.table.secrets.mask(storable(invocation.arguments[name]))


def _status(session: Session, invocation: Invocation) -> str:
    found = session.load(GROUP, _author(session, invocation).group)
    return codec.encode(reading.goal_status(session, found)).decode()


def _report(session: Session, invocation: Invocation) -> str:
    by, stage, task = (
        _author(session, invocation),
        invocation.arguments["stage"],
        invocation.arguments["task"],
    )
    return goals.report(session, by, int(stage), int(task), _words(invocation, "result")).standing


def _pass(session: Session, invocation: Invocation) -> str:
    by, stage = _author(session, invocation, admin=True), int(invocation.arguments["stage"])
    return goals.pass_stage(session, by, stage, _words(invocation, "evidence")).standing


def _rework(session: Session, invocation: Invocation) -> str:
    by, stage = _author(session, invocation, admin=True), int(invocation.arguments["stage"])
    tasks = [int(task) for task in invocation.arguments.get("tasks") or ()]
    return goals.rework(session, by, stage, tasks, _words(invocation, "reason")).standing


def _spec(name: str, description: str, **properties: dict[str, Any]) -> ToolSpec:
    required = [each for each in properties if each != "tasks"]
    schema = {"type": "object", "properties": properties, "required": required}
    return ToolSpec(name, description, schema)


_NUMBER, _TEXT = {"type": "integer", "minimum": 1}, {"type": "string"}

_STATUS = LedgerTool(_spec(STATUS_TOOL, "Get the goal's stages, reports and evidence."), _status)
_REPORT = LedgerTool(
    _spec(
        "goal_report",
        "Report a task of the current stage as done, with a result that can be checked.",
        stage=_NUMBER,
        task=_NUMBER,
        result=_TEXT,
    ),
    _report,
)
_PASS = LedgerTool(
    _spec(
        "goal_pass",
        "Pass the current stage for good, with evidence that each criterion is met.",
        stage=_NUMBER,
        evidence=_TEXT,
    ),
    _pass,
)
_REWORK = LedgerTool(
    _spec(
        "goal_rework",
        "Send reported tasks of the current stage back. Leave out tasks to send them all.",
        stage=_NUMBER,
        tasks={"type": "array", "items": _NUMBER, "maxItems": MAX_TASKS},
        reason=_TEXT,
    ),
    _rework,
)
