"""bot and its subcommands."""

from collections.abc import Iterator
from typing import Annotated, Any, cast

from attrs import asdict, frozen
from cyclopts import App, Parameter

from botledger.adapters.cli import records, typed
from botledger.adapters.cli.layout import facts, moment, table
from botledger.adapters.cli.shell import DID_NOT_SUCCEED, SUCCEEDED, Shell
from botledger.application.bots.reading import Line
from botledger.application.bots.roster import BotOptions, Profile
from botledger.domain.bots.conversation import PRIVATE
from botledger.domain.errors import BadInput
from botledger.domain.money import dollars
from botledger.domain.request import Preset

app = App(name="bot", help="Make Bots, set what they may do, read their chats, and route tasks.")


@Parameter(name="*")
@frozen(kw_only=True)
class Grants:
    role: str | None = None
    """What the Bot is told about itself. It grants nothing."""
    avatar: str | None = None
    """An emoji, or initials."""
    tools: str | None = None
    """Its tools, such as read_file,shell. An empty value revokes them all."""
    trust: str | None = None
    """Those of its tools that may write without asking."""
    workdir: list[str] | None = None
    """A folder for its file tools. Repeat it for more: the first is the work folder."""
    hosts: str | None = None
    """Local and private hosts that its browser may reach, such as localhost:3000,wiki.lan."""
    edit: Annotated[bool | None, Parameter(negative="--no-edit")] = None
    """On a coding CLI, it may edit a worktree of its work folder, which is not a sandbox."""
    price: str | None = None
    """Its own price for the route, as INPUT,OUTPUT in dollars a million tokens, or "none"."""
    main: Annotated[bool | None, Parameter(negative="--no-main")] = None
    """It may delegate to other Bots."""
    enabled: Annotated[bool | None, Parameter(negative="--disabled")] = None
    """A disabled Bot makes no call."""
    trim: Annotated[bool | None, Parameter(negative="--no-trim")] = None
    """Shorten long tool output. It is on unless you turn it off."""
    live_state: Annotated[bool | None, Parameter(negative="--no-live-state")] = None
    """Tell a new chat what the last one was working on. It is on unless you turn it off."""
    concurrency: int | None = None
    """Its calls in flight at once."""
    max_steps: int | None = None
    """Model calls in one turn."""
    patience: str | None = None
    """How long a card waits for a person, such as 15m."""
    daily_usd: str | None = None
    """Its own limit for a day, or "none"."""
    monthly_usd: str | None = None
    """The same for a month."""
    task_usd: str | None = None
    """The same for one turn."""
    actor: str | None = None
    """Who does this. Default: your user name."""

    def options(self) -> BotOptions:
        given: dict[str, Any] = {k: v for k, v in asdict(self).items() if v is not None}
        for flag, option in (("tools", "tools"), ("trust", "trusted"), ("hosts", "hosts")):
            if flag in given:
                given[option] = typed.names(given.pop(flag))
        if "workdir" in given:
            given["folders"] = [folder for folder in given.pop("workdir") if folder]
        if "patience" in given:
            given["patience_s"] = round(typed.seconds(given.pop("patience"), "--patience"))
        if "price" in given:
            given["price"] = _price(given["price"])
        return cast(BotOptions, given | {"actor": typed.actor(self.actor)})


_NOTHING = Grants()


@app.command
async def create(name: str, /, *, route: str, grants: Grants = _NOTHING, shell: Shell) -> None:
    """Make a Bot. A name and a route are enough.

    Parameters
    ----------
    route
        The route that it calls.
    """
    async with shell.ledger() as ledger:
        _show(shell, await ledger.bots.create(name, route=route, **grants.options()))


@app.command
async def update(
    name: str, /, *, route: str | None = None, grants: Grants = _NOTHING, shell: Shell
) -> None:
    """Change a Bot, from its next call. What is left out stays as it is.

    Parameters
    ----------
    route
        The route that it calls.
    """
    async with shell.ledger() as ledger:
        _show(shell, await ledger.bots.update(name, route=route, **grants.options()))


@app.command
async def show(name: str, /, *, shell: Shell) -> None:
    """Show a Bot and its bindings."""
    async with shell.ledger() as ledger:
        _show(shell, await ledger.bots.show(name))


@app.command(name="list")
async def list_bots(*, shell: Shell) -> None:
    """List the Bots."""
    async with shell.ledger() as ledger:
        bots = await ledger.bots.all()
    rows = [
        (_title(b), b.bindings.route, ", ".join(b.bindings.tools) or None, b.open_turns)
        for b in bots
    ]
    empty = ["There are no Bots. Make one with `botledger bot create NAME --route ROUTE`."]
    shell.show(
        {"bots": bots}, lambda: table(("Bot", "Route", "~Tools", ">Open"), rows) if bots else empty
    )


@app.command
async def reset_browser(name: str, /, *, tenant: str | None = None, shell: Shell) -> None:
    """Delete the cookies, history and storage of a Bot's browser."""
    async with shell.ledger() as ledger:
        found = await ledger.bots.show(name)
        await ledger.browser.reset(name, tenant=tenant)
    shell.show({"bot": found.name}, lambda: [f"Reset the browser of {found.name}."])


@app.command
async def chats(name: str, /, *, tenant: str | None = None, shell: Shell) -> None:
    """List a Bot's chats."""
    async with shell.ledger() as ledger:
        found = await ledger.bots.chats(name, tenant=tenant)
    rows = [(chat.name, chat.messages, chat.segments, chat.last_turn) for chat in found]
    shell.show(
        {"chats": found}, lambda: table(("Chat", ">Messages", ">Segments", "Last turn"), rows)
    )


@app.command
async def history(
    name: str,
    /,
    *,
    chat: str = PRIVATE,
    search: str | None = None,
    tenant: str | None = None,
    limit: int = 20,
    before: int | None = None,
    shell: Shell,
) -> None:
    """Show the end of a chat, or search all of a Bot's chats.

    Parameters
    ----------
    search
        Show the messages that hold this text, in any letter case.
    before
        Read further back, from the message with this number.
    """
    async with shell.ledger() as ledger:
        if search is None:
            lines = await ledger.bots.messages(
                name, chat=chat, tenant=tenant, limit=limit, before=before
            )
        else:
            lines = (await ledger.bots.search(name, search, tenant=tenant))[:limit]
    shell.show(
        {"messages": lines},
        lambda: [t for line in lines for t in _message(line)] or ["No messages."],
    )


@app.command
async def checkpoint(
    name: str, /, *, chat: str = PRIVATE, tenant: str | None = None, shell: Shell
) -> int:
    """Summarise a chat now, in one paid call, and go on from the summary."""
    async with shell.ledger() as ledger:
        result = await ledger.bots.checkpoint(
            name, chat=chat, tenant=tenant, actor=typed.actor(None)
        )
    records.show(shell, result)
    return SUCCEEDED if result.state == "succeeded" else DID_NOT_SUCCEED


@app.command
async def effort(
    name: str,
    level: str | None = None,
    /,
    *,
    chat: str = PRIVATE,
    tenant: str | None = None,
    shell: Shell,
) -> None:
    """Show a chat's reasoning effort and its last decisions, or pin a level. "auto" unpins it."""
    async with shell.ledger() as ledger:
        if level:
            await ledger.bots.set_effort(
                name, level, chat=chat, tenant=tenant, actor=typed.actor(None)
            )
        now = await ledger.bots.effort(name, chat=chat, tenant=tenant)
    pairs = [
        ("Level", now.level or "none yet"),
        ("Pinned", now.manual),
        ("Declared", ", ".join(now.declared) or "none"),
    ]
    recent = [(sent, ", ".join(why)) for sent, why in now.recent]
    shell.show(
        now, lambda: [*facts(pairs), *(["", *table(("Sent", "~Why"), recent)] if recent else [])]
    )


@app.command
async def route(
    task: str,
    /,
    *,
    preset: str = "balanced",
    tools: str = "",
    folder: str | None = None,
    computer: str | None = None,
    capabilities: str = "",
    bot: str | None = None,
    dispatch: bool = False,
    shell: Shell,
) -> None:
    """Rank the Bots for a task, and say why any is passed over.

    Parameters
    ----------
    preset
        economy, balanced or quality.
    tools
        Tools that the Bot must have.
    folder
        A folder that it must be granted.
    computer
        A paired computer that it must be able to use.
    capabilities
        What it must be granted there: files, command, browser, desktop.
    bot
        Consider only this one.
    dispatch
        Queue the task for the best one.
    """
    async with shell.ledger() as ledger:
        need: dict[str, Any] = {"tools": typed.names(tools), "folder": folder, "bot": bot}
        need |= {"computer": computer, "capabilities": typed.names(capabilities)}
        wanted = cast(Preset, typed.choice(preset))
        preview = await ledger.bots.preview(task, preset=wanted, actor=typed.actor(None), **need)
        if dispatch:
            shell.note(f"Submission code: {preview.code}")
            return records.show(shell, await ledger.bots.dispatch(preview))
    ranking = preview.ranking
    rows = [
        (
            s.bot,
            f"{s.score:.3f}",
            dollars(s.price_usd),
            s.quality and f"{s.quality:.2f}",
            f"{s.load:.0%}",
        )
        for s in ranking.scored
    ]
    passed = facts([(each.bot, each.why) for each in ranking.rejections])
    shell.show(
        {"bot": preview.bot, "scored": ranking.scored, "rejections": ranking.rejections},
        lambda: [
            *table(("Bot", ">Score", ">In + out", ">Quality", ">Load"), rows),
            *(["", *passed] if ranking.rejections else []),
        ],
    )


@app.command
async def find(code: str, /, *, shell: Shell) -> None:
    """Look a submission up by its code. Nothing is submitted."""
    async with shell.ledger() as ledger:
        records.show(shell, await ledger.bots.find(code))


def _show(shell: Shell, bot: Profile) -> None:
    bound = bot.bindings
    tools = [f"{tool} (trusted)" if tool in bound.trusted else tool for tool in bound.tools]
    own = (
        f", at {dollars(bound.price.input)} in and {dollars(bound.price.output)} out"
        if bound.price
        else ""
    )
    pairs = [
        ("Bot", _title(bot)),
        ("Route", bound.route + own),
        ("Role", bot.role),
        ("Tools", ", ".join(tools) or "none"),
        ("Folders", ", ".join(bound.folders) or "none"),
        ("Hosts", ", ".join(bound.hosts) or None),
        ("Computers", ", ".join(each.computer for each in bound.computers) or None),
        ("Edits", "yes, in a worktree for each turn" if bound.edit else None),
        ("Bindings", f"version {bot.version}"),
    ]
    shell.show(bot, lambda: facts(pairs))


def _title(bot: Profile) -> str:
    marks = [
        mark
        for mark, on in (("Main", bot.bindings.main), ("disabled", not bot.bindings.enabled))
        if on
    ]
    said = f"({', '.join(marks)})" if marks else None
    return " ".join(part for part in (bot.avatar, bot.name, said) if part)


def _message(line: Line) -> Iterator[str]:
    where = f"#{line.number}" if line.number else f"in {line.chat}"
    yield f"{line.role}, {moment(line.at)}, {where}"
    calls = [f"{call.name} {call.arguments}" for call in line.tool_calls]
    yield from (f"  {text}" for text in (*line.text.splitlines(), *calls))
    yield ""


def _price(text: str) -> dict[str, str] | None:
    if text.strip().lower() == "none":
        return None
    if len(rates := text.split(",")) != 2:
        raise BadInput(f"--price takes INPUT,OUTPUT, such as 1,5, not {text!r:.60}.")
    return {"input": rates[0], "output": rates[1]}
