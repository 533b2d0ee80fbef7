"""audit and its subcommands. Those that only read never open the ledger."""

from collections.abc import Iterator
from datetime import UTC
from typing import Annotated

from attrs import asdict
from cyclopts import App, Parameter

from botledger.adapters import audit
from botledger.adapters.cli import typed
from botledger.adapters.cli.layout import count, facts, table
from botledger.adapters.cli.shell import DID_NOT_SUCCEED, SUCCEEDED, Shell
from botledger.application.audit.replaying import Replay
from botledger.application.audit.verifying import Verification
from botledger.domain.errors import BadInput
from botledger.domain.money import dollars

app = App(name="audit", help="Export, verify, replay and explain the log, or erase text.")


@app.command
def export(
    file: str, /, *, text: Annotated[bool, Parameter(negative="--no-text")] = True, shell: Shell
) -> None:
    """Write the log as JSON Lines, for an auditor or as a backup.

    Parameters
    ----------
    file
        Where to write. Only an earlier export is replaced.
    text
        Include prompts, answers and notes.
    """
    if file == "-":
        raise BadInput("An export cannot go to standard output. Name a file, such as log.jsonl.")
    done = audit.export(file, text=text, home=shell.home)
    held = f"{count(done.checkpoint.position, 'event')} and {count(done.texts, 'text')}"
    shell.show(
        {
            "events": done.checkpoint.position,
            "texts": done.texts,
            "checkpoint": str(done.checkpoint),
        },
        lambda: [f"Wrote {held} to {file}.", f"Checkpoint: {done.checkpoint}"],
    )


@app.command
def verify(file: str | None = None, /, *, checkpoint: str | None = None, shell: Shell) -> int:
    """Check the hash chain, the accounts and the texts. The status is 1 if they fail.

    Parameters
    ----------
    file
        An export. Default: the store.
    checkpoint
        One that you kept. The log must still begin with all that it stands for.
    """
    found = audit.verify(file, checkpoint=checkpoint, home=shell.home)
    value = {
        "ok": found.ok,
        "events": found.events,
        "checkpoint": found.checkpoint and str(found.checkpoint),
        "position": found.position,
        "problem": found.problem,
    }
    shell.show(value, lambda: _verdict(found, anchored=checkpoint is not None))
    return SUCCEEDED if found else DID_NOT_SUCCEED


@app.command
def checkpoint(*, shell: Shell) -> None:
    """Print one line that stands for the whole log so far. Keep it somewhere else."""
    found = str(audit.checkpoint(home=shell.home))
    shell.show({"checkpoint": found}, lambda: [found])


@app.command
def replay(
    file: str | None = None, /, *, at: str | None = None, totals: bool = False, shell: Shell
) -> None:
    """Work out the spend and the tasks' states from the records alone.

    Parameters
    ----------
    file
        An export. Default: the store.
    at
        As of this time, in UTC unless it has an offset. A day alone means its end.
    totals
        Leave out the list of tasks.
    """
    instant = None if at is None else typed.instant(at, "--at", UTC, end=True)
    found = audit.replay(file, at=instant, tasks=not totals, home=shell.home)
    value = asdict(found, recurse=False) | {"at": instant, "checkpoint": str(found.checkpoint)}
    shell.show(value, lambda: _figures(found))


@app.command
def explain(id: str, file: str | None = None, /, *, shell: Shell) -> None:
    """Say why a task took its route, who confirmed what, and which rates applied.

    Parameters
    ----------
    id
        The task.
    file
        An export. Default: the store.
    """
    found = audit.explain(file, id, home=shell.home)
    rows = [(s.position, f"{s.at:%Y-%m-%d %H:%M:%S}", s.text) for s in found.sentences]
    shell.show(found, lambda: table((">#", "UTC", "~What happened"), rows))


@app.command(name="import")
def import_(
    file: str, /, *, checkpoint: str | None = None, actor: str | None = None, shell: Shell
) -> None:
    """Restore an export into an empty store. It spends nothing until it is activated.

    Parameters
    ----------
    file
        The export, which is verified first.
    checkpoint
        One that you kept, to verify against.
    actor
        Who restores it. Default: your user name.
    """
    done = audit.restore(file, home=shell.home, checkpoint=checkpoint, actor=typed.actor(actor))
    shell.show(
        {"events": done.position, "checkpoint": str(done), "active": False},
        lambda: [
            f"Imported {count(done.position, 'event')}. Stop the original, check `botledger "
            "spend`, then run `botledger audit activate`."
        ],
    )


@app.command
async def activate(*, actor: str | None = None, shell: Shell) -> None:
    """Let a restored ledger spend.

    Parameters
    ----------
    actor
        Who activates it. Default: your user name.
    """
    async with shell.ledger() as ledger:
        await ledger.audit.activate(actor=typed.actor(actor))
    shell.show({"active": True}, lambda: ["The ledger is active."])


@app.command
async def forget(
    id: str | None = None, /, *, tenant: str | None = None, actor: str | None = None, shell: Shell
) -> None:
    """Erase for good the text of a task, or of a tenant. The figures stay.

    Parameters
    ----------
    id
        The task.
    tenant
        In place of a task: all of this tenant's.
    actor
        Who erases it. Default: your user name.
    """
    async with shell.ledger() as ledger:
        erased = await ledger.audit.forget(id, tenant=tenant, actor=typed.actor(actor))
    tasks = sum(owner.isalnum() for owner in erased)  # The others are such as a chat's summaries.
    said = f"Erased the text of {count(tasks, 'task')}. Earlier exports still have it."
    shell.show({"forgotten": erased}, lambda: [said])


@app.command
async def rebuild(*, shell: Shell) -> None:
    """Make the tallies and the other views again from the log."""
    async with shell.ledger() as ledger:
        await ledger.audit.rebuild()
    shell.show({"rebuilt": True}, lambda: ["The views are rebuilt."])


def _verdict(found: Verification, *, anchored: bool) -> list[str]:
    if not found:
        return [
            f"FAILED{f' at position {found.position}' if found.position else ''}. {found.problem}"
        ]
    against = ", against your checkpoint" if anchored else ""
    return [f"Verified {count(found.events, 'event')}{against}.", f"Checkpoint: {found.checkpoint}"]


def _figures(found: Replay) -> Iterator[str]:
    if found.tasks:
        yield from (f"{task.id}  {task.state}" for task in found.tasks)
        yield ""
    yield from facts(
        (
            ("Events", f"{found.events:,}"),
            ("Tasks", f"{found.total:,}"),
            ("Calls", f"{found.calls:,}, with {found.unknown_calls:,} of unknown cost"),
            ("Spent", dollars(found.total_usd)),
            ("Held", dollars(found.held_usd)),
        )
    )
