"""diff, apply and discard."""

from collections.abc import Iterator

from attrs import asdict

from botledger.adapters.cli import records, typed
from botledger.adapters.cli.commands.steering import Id
from botledger.adapters.cli.layout import count, facts, table
from botledger.adapters.cli.options import Actor
from botledger.adapters.cli.shell import Shell
from botledger.application.agents.review import TaskChanges


async def diff(id: Id, /, *, stat: bool = False, shell: Shell) -> None:
    """Show what a task in edit mode changed, as a patch that `git apply` takes.

    The patch goes to standard output, and the list of files to standard error.

    Parameters
    ----------
    stat
        Print only the list of files.
    """
    async with shell.ledger() as ledger:
        changes = await ledger.changes(id)
    if stat or shell.json:
        _show(shell, changes)
    else:
        shell.write_bytes(changes.patch or b"")
        shell.note("", *_lines(shell, changes))


async def apply(id: Id, /, *, actor: Actor = None, shell: Shell) -> None:
    """Write a task's changes into your checkout's files: all of them, or none on a conflict.

    Nothing is staged or committed.
    """
    async with shell.ledger() as ledger:
        _show(shell, await ledger.apply(id, actor=typed.actor(actor)))


async def discard(id: Id, /, *, actor: Actor = None, shell: Shell) -> None:
    """Give up a task's changes, and delete its worktree."""
    async with shell.ledger() as ledger:
        _show(shell, await ledger.discard(id, actor=typed.actor(actor)))


def _show(shell: Shell, changes: TaskChanges) -> None:
    patch = None if changes.patch is None else changes.patch.decode(errors="replace")
    shell.show(asdict(changes, recurse=False) | {"patch": patch}, lambda: _lines(shell, changes))


def _lines(shell: Shell, changes: TaskChanges) -> Iterator[str]:
    if changes.files:
        rows = [(f.path, f.change, f.added, f.removed) for f in changes.files]
        yield from (*table(("~File", "Change", ">Added", ">Removed"), rows), "")
    size = "not stored" if changes.patch is None else count(len(changes.files), "file")
    yield from facts(
        [
            ("Changes", f"{size}, {changes.state}"),
            ("Checkout", changes.folder),
            ("Worktree", changes.worktree),
        ]
    )
    is_pending = changes.state == "pending" and bool(changes.files)
    if verbs := ["apply"] * is_pending + ["discard"] * (is_pending or bool(changes.worktree)):
        yield from ("", *(f"  {records.command(shell, verb, changes.task)}" for verb in verbs))
