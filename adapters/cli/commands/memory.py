"""memory and its subcommands."""

from collections.abc import Sequence
from typing import Annotated

from cyclopts import App, Parameter

from botledger.adapters.cli import inputs, typed
from botledger.adapters.cli.layout import facts, moment, table
from botledger.adapters.cli.shell import Shell
from botledger.application.memory.pages import Revision
from botledger.application.memory.proposals import Proposal
from botledger.domain.bots.memory import MAIN, Page
from botledger.domain.errors import BadInput, Refused

app = App(name="memory", help="Read and edit what Bots remember, and decide on their proposals.")

Of = Annotated[str, Parameter(help="team, bot:NAME or group:NAME.")]
Tenant = Annotated[str | None, Parameter(help="Whose it is. * is the one that all tenants have.")]
Topic = Annotated[str, Parameter(help="The page.")]
Base = Annotated[int, Parameter(help="The revision that you read, if the page has text.")]
Id = Annotated[str, Parameter(help="The proposal's id.")]


@app.command(name="list")
async def list_pages(of: str | None = None, /, *, tenant: Tenant = None, shell: Shell) -> None:
    """List the pages of every memory, or of one."""
    async with shell.ledger() as ledger:
        found = await ledger.memory.all(of, tenant=tenant)
    rows = [(e.of, e.tenant, e.topic, str(e.revision), f"{e.chars:,}") for e in found]
    heads = "Of", "Tenant", "~Topic", ">Revision", ">Characters"
    shell.show({"pages": found}, lambda: table(heads, rows) if rows else ["Nothing is remembered."])


@app.command
async def show(
    of: Of,
    /,
    *,
    topic: Topic = MAIN,
    revision: int | None = None,
    tenant: Tenant = None,
    shell: Shell,
) -> None:
    """Print a page. Its revision goes to standard error.

    Parameters
    ----------
    revision
        Print the page that this revision wrote.
    """
    async with shell.ledger() as ledger:
        page = await ledger.memory.read(of, topic=topic, tenant=tenant, revision=revision)
    if not shell.json:
        shell.note(_state(page))
    shell.show(page, lambda: [page.text] if page.text else [])


@app.command
async def write(
    of: Of,
    text: str | None = None,
    /,
    *,
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    topic: Topic = MAIN,
    base: Base = 0,
    tenant: Tenant = None,
    shell: Shell,
) -> None:
    """Replace a page. Empty text removes it, and its history stays.

    Parameters
    ----------
    file
        Read the text from this file. - is standard input.
    """
    if (text is None) == (file is None):
        raise BadInput("Give either the text or --file.")
    text = inputs.text(file or "") if text is None else text
    async with shell.ledger() as ledger:
        page = await ledger.memory.write(
            of, text, base=base, topic=topic, tenant=tenant, actor=typed.actor(None)
        )
    shell.show(page, lambda: [_state(page)])


@app.command
async def history(
    of: Of,
    /,
    *,
    topic: str | None = None,
    limit: int = 50,
    before: int | None = None,
    tenant: Tenant = None,
    shell: Shell,
) -> None:
    """List the revisions, newest first."""
    async with shell.ledger() as ledger:
        found = await ledger.memory.history(
            of, topic=topic, tenant=tenant, limit=limit, before=before
        )
    shell.show({"revisions": found}, lambda: _revisions(found))


@app.command
async def diff(
    of: Of, revision: int, /, *, against: int | None = None, tenant: Tenant = None, shell: Shell
) -> None:
    """Show what a revision changed.

    Parameters
    ----------
    against
        Compare with this revision. Default: the one that it replaced.
    """
    async with shell.ledger() as ledger:
        text = await ledger.memory.diff(of, revision, against=against, tenant=tenant)
    shell.show_page("diff", text)


@app.command
async def restore(
    of: Of, revision: int, /, *, base: int | None = None, tenant: Tenant = None, shell: Shell
) -> None:
    """Write a revision's text again, as a new revision.

    Parameters
    ----------
    base
        Only if the page is still at this revision.
    """
    async with shell.ledger() as ledger:
        page = await ledger.memory.restore(
            of, revision, base=base, tenant=tenant, actor=typed.actor(None)
        )
    shell.show(page, lambda: [_state(page)])


@app.command
async def erase(of: Of, /, *, tenant: Tenant = None, yes: bool = False, shell: Shell) -> None:
    """Erase a memory for good, with all its topics and revisions.

    Parameters
    ----------
    yes
        Confirm it.
    """
    if not yes:
        raise Refused("This cannot be undone. Pass --yes to erase the memory and its history.")
    async with shell.ledger() as ledger:
        await ledger.memory.erase(of, tenant=tenant, actor=typed.actor(None))
    shell.show({"erased": of}, lambda: [f"Erased the memory of {of}."])


@app.command
async def proposals(bot: str | None = None, /, *, shell: Shell) -> None:
    """List the skills and rules that are pending or accepted."""
    async with shell.ledger() as ledger:
        found = await ledger.memory.proposals(bot)
    rows = [(p.id, p.state, p.kind, p.bot, p.tenant, p.name) for p in found]
    heads = "Proposal", "State", "Kind", "Bot", "Tenant", "…Name"
    shell.show({"proposals": found}, lambda: table(heads, rows) if rows else ["There are none."])


@app.command
async def proposal(id: Id, /, *, shell: Shell) -> None:
    """Show a proposal in full, with the code that accepts it."""
    async with shell.ledger() as ledger:
        found = await ledger.memory.proposal(id)
    shell.show(found, lambda: _in_full(found))


@app.command
async def accept(id: Id, code: str, /, *, shell: Shell) -> None:
    """Let a skill or a rule apply.

    Parameters
    ----------
    code
        As `memory proposal` showed it with the text.
    """
    async with shell.ledger() as ledger:
        found = await ledger.memory.accept(id, code, actor=typed.actor(None))
    shell.show(found, lambda: [f"Accepted the {found.kind} {found.name}."])


@app.command
async def reject(id: Id, /, *, shell: Shell) -> None:
    """Turn a proposal down, or withdraw one that was accepted."""
    async with shell.ledger() as ledger:
        found = await ledger.memory.reject(id, actor=typed.actor(None))
    shell.show(found, lambda: [f"Rejected the {found.kind} {found.name}."])


def _state(page: Page) -> str:
    if not page.revision:
        return f"Page {page.topic} is empty."
    return f"Page {page.topic}, revision {page.revision}."


def _revisions(found: Sequence[Revision]) -> list[str]:
    rows = [(str(r.number), moment(r.at), r.topic, f"{r.chars:,}", _author(r)) for r in found]
    heads = ">Revision", "At", "~Topic", ">Characters", "~By"
    return table(heads, rows) if rows else ["There are no revisions."]


def _author(revision: Revision) -> str:
    by = revision.by
    who = f"Bot {by.bot} in {by.task}" if by.bot else by.actor or "the owner"
    return f"{who}, restoring {revision.restores}" if revision.restores else who


def _in_full(found: Proposal) -> list[str]:
    """The text is set off, so that it cannot pass for one of our own lines."""
    pairs = [
        (found.kind.capitalize(), f"{found.name} ({found.state})"),
        ("From", f"Bot {found.bot}, in task {found.task}"),
        ("Tenant", found.tenant),
        ("Project", found.project),
        ("Folder", found.folder),
        ("Purpose", found.purpose),
    ]
    lines = [*facts(pairs), ""]
    lines += (f"> {line}" for line in found.text.split("\n"))
    if found.state == "pending":
        lines += "", f"To accept: botledger memory accept {found.id} {found.code}"
    return lines
