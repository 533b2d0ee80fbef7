"""group and goal, and their subcommands."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, cast

from attrs import asdict, frozen
from cyclopts import App, Parameter

from botledger.adapters.cli import inputs, rounds, typed
from botledger.adapters.cli.layout import facts, table
from botledger.adapters.cli.options import Actor
from botledger.adapters.cli.shell import Shell
from botledger.application.groups.facade import Groups, RoundOptions
from botledger.application.groups.reading import GoalStatus, GroupStatus, Round
from botledger.application.groups.roster import GroupOptions
from botledger.domain.bots.goal import Outline

group = App(name="group", help="Make groups of Bots, post to them, and read what they said.")
goal = App(name="goal", help="Give a group a goal in stages, and steer it.")

File = Annotated[str, Parameter(help="TOML or JSON, with a title and stages.")]


@Parameter(name="*")
@frozen(kw_only=True)
class Settings:
    admins: str | None = None
    """Its administrators. Default: the first member."""
    mode: str | None = None
    """Who answers a post that mentions nobody: admin (the default) or everyone."""
    max_relays: int | None = None
    """How often in a row the word may be passed on with no work done."""
    max_turns: int | None = None
    """Turns in one round."""
    daily_usd: str | None = None
    """Its own limit for a day, or "none"."""
    monthly_usd: str | None = None
    """The same for a month."""
    task_usd: str | None = None
    """The same for one round."""
    actor: Actor = None

    def options(self) -> GroupOptions:
        given: dict[str, Any] = {k: v for k, v in asdict(self).items() if v is not None}
        if self.admins is not None:
            given["admins"] = _names(self.admins)
        if self.mode is not None:
            given["mode"] = typed.choice(self.mode)
        return cast(GroupOptions, given | {"actor": typed.actor(self.actor)})


@Parameter(name="*")
@frozen(kw_only=True)
class Going:
    max_usd: str | None = None
    """A limit for all the turns of the round."""
    ceiling_usd: str | None = None
    """What to hold for each call, if a route has no price."""
    background: bool = False
    """Leave the turns to a worker."""
    actor: Actor = None

    def options(self) -> RoundOptions:
        return cast(RoundOptions, asdict(self) | {"actor": typed.actor(self.actor)})


_UNSET, _HERE = Settings(), Going()


@group.command
async def create(
    name: str,
    /,
    *,
    members: str,
    settings: Settings = _UNSET,
    tenant: str | None = None,
    shell: Shell,
) -> None:
    """Make a group.

    Parameters
    ----------
    members
        Its Bots, such as lead,writer,checker.
    tenant
        Whose group it is, and who pays.
    """
    async with shell.ledger() as ledger:
        made = await ledger.groups.create(
            name, _names(members), tenant=tenant, **settings.options()
        )
    _show(shell, made)


@group.command
async def update(
    name: str, /, *, members: str | None = None, settings: Settings = _UNSET, shell: Shell
) -> None:
    """Change a group. What is left out stays as it is.

    Parameters
    ----------
    members
        All of its Bots.
    """
    wanted = None if members is None else _names(members)
    async with shell.ledger() as ledger:
        _show(shell, await ledger.groups.update(name, wanted, **settings.options()))


@group.command
async def show(name: str, /, *, shell: Shell) -> None:
    """Show a group, and why it stands still if it does."""
    async with shell.ledger() as ledger:
        _show(shell, await ledger.groups.show(name))


@group.command(name="list")
async def list_groups(*, shell: Shell) -> None:
    """List the groups."""
    async with shell.ledger() as ledger:
        found = await ledger.groups.all()
    rows = [(each.name, _members(each), each.state, each.goal) for each in found]
    empty = ["There are no groups. Make one with `botledger group create NAME --members A,B`."]
    columns = "Group", "~Members", "State", "Goal"
    shell.show({"groups": found}, lambda: table(columns, rows) if found else empty)


@group.command
async def post(
    name: str, message: str = "-", /, *, key: str | None = None, going: Going = _HERE, shell: Shell
) -> int:
    """Post a message, given or piped in, and follow the round. @name addresses a member.

    Parameters
    ----------
    key
        The same key gives the same round.
    """
    text = inputs.text("-") if message == "-" else message
    return await _follow(
        shell, name, going, lambda to: to.post(name, text, key=key, **going.options())
    )


@group.command
async def history(
    name: str, /, *, limit: int = 20, before: int | None = None, shell: Shell
) -> None:
    """Show a group's last posts.

    Parameters
    ----------
    before
        Read further back, from the post with this number.
    """
    async with shell.ledger() as ledger:
        posts = await ledger.groups.posts(name, limit=limit, before=before)
    shell.show(
        {"posts": posts},
        lambda: [t for each in posts for t in rounds.post_lines(each)] or ["No posts."],
    )


@group.command
async def pause(name: str, /, *, actor: Actor = None, shell: Shell) -> None:
    """Let the present turn end, and begin no other."""
    async with shell.ledger() as ledger:
        _show(shell, await ledger.groups.pause(name, actor=typed.actor(actor)))


@group.command
async def resume(name: str, /, *, going: Going = _HERE, shell: Shell) -> int:
    """Go on from a pause, or with turns that are queued."""
    return await _follow(shell, name, going, lambda to: to.resume(name, **going.options()))


@goal.command
async def draft(group: str, file: File, /, *, actor: Actor = None, shell: Shell) -> None:
    """Give a group a goal. Nothing is called until it starts."""
    new = inputs.structured(inputs.document(file), Outline, file)
    async with shell.ledger() as ledger:
        made = await ledger.groups.draft_goal(
            group, new.title, new.stages, actor=typed.actor(actor)
        )
    _show_goal(shell, made)


@goal.command(name="show")
async def show_goal(group: str, /, *, shell: Shell) -> None:
    """Show a goal's stages, reports and evidence."""
    async with shell.ledger() as ledger:
        _show_goal(shell, await ledger.groups.goal(group))


@goal.command
async def start(group: str, /, *, going: Going = _HERE, shell: Shell) -> int:
    """Start a drafted goal, and follow the group's work."""
    return await _follow(shell, group, going, lambda to: to.start_goal(group, **going.options()))


@goal.command(name="pause")
async def pause_goal(group: str, /, *, actor: Actor = None, shell: Shell) -> None:
    """Pause a goal. The present turn goes on to its end."""
    async with shell.ledger() as ledger:
        _show_goal(shell, await ledger.groups.pause_goal(group, actor=typed.actor(actor)))


@goal.command(name="resume")
async def resume_goal(group: str, /, *, going: Going = _HERE, shell: Shell) -> int:
    """Go on with a goal."""
    return await _follow(shell, group, going, lambda to: to.resume_goal(group, **going.options()))


@goal.command
async def stop(group: str, /, *, actor: Actor = None, shell: Shell) -> None:
    """End a goal for good."""
    async with shell.ledger() as ledger:
        _show_goal(shell, await ledger.groups.stop_goal(group, actor=typed.actor(actor)))


@goal.command
async def report(
    group: str, stage: int, task: int, /, *, result: str, going: Going = _HERE, shell: Shell
) -> int:
    """Report a task as done, with its result."""
    return await _follow(
        shell,
        group,
        going,
        lambda to: to.report_task(group, stage, task, result, **going.options()),
    )


@goal.command(name="pass")
async def pass_stage(
    group: str, stage: int, /, *, evidence: str, going: Going = _HERE, shell: Shell
) -> int:
    """Pass the current stage, with evidence that its criteria are met."""
    return await _follow(
        shell, group, going, lambda to: to.pass_stage(group, stage, evidence, **going.options())
    )


@goal.command
async def rework(
    group: str, stage: int, /, *tasks: int, reason: str, going: Going = _HERE, shell: Shell
) -> int:
    """Send reported tasks back, with the reason. With no task named, all of them."""
    return await _follow(
        shell,
        group,
        going,
        lambda to: to.rework(group, stage, reason, tasks=tasks, **going.options()),
    )


@goal.command
async def revise(
    group: str, file: File, /, *, reason: str, going: Going = _HERE, shell: Shell
) -> int:
    """Change the stages that have not passed, with the reason. The file has the whole goal."""
    new, options = inputs.structured(inputs.document(file), Outline, file), going.options()
    return await _follow(
        shell,
        group,
        going,
        lambda to: to.revise_goal(group, new.title, new.stages, reason=reason, **options),
    )


@goal.command
async def forget(group: str, /, *, actor: Actor = None, shell: Shell) -> None:
    """Erase for good what you wrote for a group's goals."""
    async with shell.ledger() as ledger:
        _show_goal(shell, await ledger.groups.forget_goal(group, actor=typed.actor(actor)))


async def _follow(
    shell: Shell, name: str, going: Going, start: Callable[[Groups], Awaitable[Round]]
) -> int:
    async with shell.ledger() as ledger:
        begin = partial(start, ledger.groups)
        return await rounds.follow(shell, ledger, name, begin, ask=not going.background)


def _show(shell: Shell, found: GroupStatus) -> None:
    pairs = [("Members", _members(found)), ("Mode", found.rules.mode), ("Tenant", found.tenant)]
    shell.show(found, lambda: facts([*rounds.standing(found), *pairs]))


def _members(found: GroupStatus) -> str:
    return ", ".join(f"{m} (admin)" if m in found.rules.admins else m for m in found.rules.members)


def _show_goal(shell: Shell, found: GoalStatus) -> None:
    pairs: list[tuple[str, object]] = [("Goal", found.title or "(erased)"), ("State", found.state)]
    pairs.append(("Revised", found.last_revision))
    for number, stage in enumerate(found.stages, 1):
        pairs.append((f"Stage {number}", f"{stage.title or '(erased)'} ({stage.state})"))
        for at, task in enumerate(stage.tasks, 1):
            pairs += [(f"Task {at}", task.text), ("Report", task.report)]
        pairs += [("Passes if", criterion) for criterion in stage.criteria]
        pairs += [("Rework", stage.last_rework), ("Evidence", stage.evidence)]
    shell.show(found, lambda: facts(pairs))


def _names(text: str) -> list[str]:
    return [name.removeprefix("@") for name in typed.names(text)]
