"""computer and routine, with their subcommands."""

from pathlib import Path
from typing import Annotated, Any

import anyio
from cyclopts import App, Parameter

from botledger.adapters.cli import consent, inputs, records, signals, typed
from botledger.adapters.cli.layout import count, facts, moment, table
from botledger.adapters.cli.options import Actor
from botledger.adapters.cli.shell import DID_NOT_SUCCEED, SUCCEEDED, Shell
from botledger.application.computers.facade import ComputerInfo
from botledger.application.computers.operations import Operated
from botledger.application.ports import computer as port
from botledger.application.ports.computer import Input, Operation
from botledger.application.results import Result
from botledger.domain.computers.computer import Access
from botledger.domain.computers.routine import Step
from botledger.domain.errors import BadInput, Refused

_MAX_FILE_BYTES = 16 * 2**20

computer = App(name="computer", help="Pair computers, grant them to Bots, and work on them.")
routine = App(name="routine", help="List, replay and delete a Bot's desktop routines.")


@computer.command
async def add(file: str, /, *, name: str | None = None, actor: Actor = None, shell: Shell) -> None:
    """Pair with the agent that wrote a pairing file. The agent must be running.

    Parameters
    ----------
    name
        What to call it here. Default: the name in the file.
    """
    async with shell.ledger() as ledger:
        found = await ledger.computers.add(file, name=name, actor=typed.actor(actor))
    advice = f"Delete {file}, which holds the token. Then grant a Bot with `computer grant`."
    shell.show(found, lambda: [*_table([found]), "", advice])


@computer.command(name="list")
async def list_computers(*, shell: Shell) -> None:
    """List the computers, and which Bots have them. None is contacted."""
    async with shell.ledger() as ledger:
        found = await ledger.computers.all()
    blocks = [
        f"{bot} is blocked on {each.name} until task {id} is reconciled."
        for each in found
        for bot, id in each.blocked.items()
    ]
    empty = ["There are no computers. Pair one with `botledger computer add`."]
    shell.show({"computers": found}, lambda: [*_table(list(found)), *blocks] if found else empty)


@computer.command
async def probe(name: str, /, *, shell: Shell) -> None:
    """Ask a computer what it allows now, and which displays it has."""
    async with shell.ledger() as ledger:
        seen = await ledger.computers.probe(name)
    pairs = [
        ("System", seen.system),
        ("Allows", ", ".join(seen.capabilities)),
        ("Folders", ", ".join(seen.folders)),
        *(("Display", each) for each in seen.displays),
    ]
    shell.show(seen, lambda: facts(pairs))


@computer.command
async def rotate(name: str, /, *, actor: Actor = None, shell: Shell) -> int:
    """Replace a computer's token, and end its sessions. If it is cut off, run it again."""
    async with shell.ledger() as ledger:
        return _ended(shell, await ledger.computers.rotate(name, actor=typed.actor(actor)))


@computer.command
async def revoke(name: str, /, *, actor: Actor = None, shell: Shell) -> int:
    """End a pairing and every grant of it, and tell the agent to refuse its token."""
    async with shell.ledger() as ledger:
        told = await ledger.computers.revoke(name, actor=typed.actor(actor))
    if told.state != "succeeded":
        shell.note("It is revoked here, but the agent may still accept its token. Run this again.")
    return _ended(shell, told)


@computer.command
async def grant(
    bot: str,
    name: str,
    capabilities: str,
    /,
    *,
    folder: list[str] | None = None,
    trust: bool = False,
    actor: Actor = None,
    shell: Shell,
) -> None:
    """Commit what a Bot may do on a computer, in place of what it had.

    Parameters
    ----------
    capabilities
        Some of files,command,browser,desktop.
    folder
        A folder within the approved ones. Repeat it for more. Default: all that are approved now.
    trust
        It may write there without asking.
    """
    wanted, who = typed.names(capabilities.lower()), typed.actor(actor)
    async with shell.ledger() as ledger:
        made = await ledger.computers.grant(
            bot, name, wanted, folders=folder or (), trusted=trust, actor=who
        )
    shell.show(made, lambda: _grants(made.name, made.bindings.computers))


@computer.command
async def withdraw(bot: str, name: str, /, *, actor: Actor = None, shell: Shell) -> None:
    """Take a computer from a Bot."""
    async with shell.ledger() as ledger:
        left = await ledger.computers.withdraw(bot, name, actor=typed.actor(actor))
    shell.show(left, lambda: _grants(left.name, left.bindings.computers))


@computer.command
async def files(bot: str, name: str, path: str = ".", /, *, shell: Shell) -> int:
    """List a folder on a computer, within a Bot's grant."""
    return await _operate(shell, bot, name, port.ListFiles(path))


@computer.command
async def get(bot: str, name: str, path: str, out: str, /, *, shell: Shell) -> int:
    """Download a file, byte for byte, to a new file OUT."""
    return await _operate(shell, bot, name, port.ReadFile(path), out=out)


@computer.command
async def put(
    bot: str, name: str, file: str, path: str, /, *, actor: Actor = None, shell: Shell
) -> int:
    """Upload a file, byte for byte. It replaces what is at PATH."""
    try:
        with Path(file).open("rb") as source:
            data = source.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    if len(data) > _MAX_FILE_BYTES:
        raise BadInput(f"{file} is over 16 MiB. Send it in parts.")
    return await _operate(shell, bot, name, port.WriteFile(path, data), actor)


@computer.command(name="run")
async def run_command(
    bot: str, name: str, command: str, /, *, timeout: str = "2m", actor: Actor = None, shell: Shell
) -> int:
    """Run a shell command on a computer, in the Bot's first folder. It is not a sandbox."""
    seconds = max(1, round(typed.seconds(timeout, "--timeout")))
    return await _operate(shell, bot, name, port.Command(command, seconds), actor)


@computer.command
async def browse(
    bot: str, name: str, tool: str, file: str = "-", /, *, actor: Actor = None, shell: Shell
) -> int:
    """Call a browser tool, such as browser_open, with the arguments in a JSON file or piped in."""
    arguments = inputs.structured(inputs.document(file), dict[str, Any], file)
    return await _operate(shell, bot, name, port.Browse(tool, arguments), actor)


@computer.command
async def screenshot(
    bot: str, name: str, out: str, /, *, display: str | None = None, shell: Shell
) -> int:
    """Save a JPEG of a display, by default the primary one, to a new file OUT."""
    return await _operate(shell, bot, name, port.Screenshot(display), out=out)


@computer.command(name="input")
async def send_input(
    bot: str,
    name: str,
    file: str = "-",
    /,
    *,
    display: str | None = None,
    actor: Actor = None,
    shell: Shell,
) -> int:
    """Use the mouse and keyboard, from a JSON list such as [{"kind": "click", "x": 9, "y": 9}]."""
    made = inputs.structured(inputs.document(file), tuple[Input, ...], file)
    async with shell.ledger() as ledger:
        displays = (await ledger.computers.probe(name)).displays
    for each in displays:
        if display in (None, each.id):
            return await _operate(shell, bot, name, port.Act(each, made), actor)
    raise BadInput(f"{name} has no such display. See `botledger computer probe {name}`.")


@computer.command
async def reconcile(id: str, /, *, actor: Actor = None, shell: Shell) -> None:
    """Ask the agent what became of a task's unknown operation, and record what it remembers."""
    async with shell.ledger() as ledger:
        records.show(shell, await ledger.computers.reconcile(id, actor=typed.actor(actor)))


@routine.command(name="list")
async def list_routines(bot: str, /, *, shell: Shell) -> None:
    """List a Bot's routines."""
    async with shell.ledger() as ledger:
        found = await ledger.routines.all(bot)
    rows = [(r.name, r.computer, r.steps and len(r.steps), r.runs, r.last_run) for r in found]
    columns = "Routine", "Computer", ">Steps", ">Runs", "Last run"
    shell.show({"routines": found}, lambda: table(columns, rows) if rows else [f"{bot} has none."])


@routine.command
async def show(bot: str, name: str, /, *, shell: Shell) -> None:
    """Show a routine's display and steps, with the text that it types."""
    async with shell.ledger() as ledger:
        found = await ledger.routines.show(bot, name)
    pairs = [
        ("Computer", found.computer),
        ("Display", found.display),
        ("Saved", moment(found.saved_at)),
        ("Steps", count(len(found.steps), "step") if found.steps else "erased"),
    ]
    rows = [
        (n, f"{s.pause_ms:,} ms", s.kind, _detail(s)) for n, s in enumerate(found.steps or (), 1)
    ]
    shell.show(found, lambda: [*facts(pairs), "", *table((">Step", ">After", "", "~"), rows)])


@routine.command
async def run(bot: str, name: str, /, *, actor: Actor = None, shell: Shell) -> int:
    """Replay a routine. Put the application in its starting state first. Ctrl-C stops it."""
    started: list[str] = []

    def note(id: str) -> None:
        started.append(id)
        shell.note(f"Running as task {id}.")

    async with shell.ledger() as ledger:
        with (scope := anyio.CancelScope()), signals.stopping(scope.cancel):
            await ledger.routines.run(bot, name, actor=typed.actor(actor), on_start=note)
        if not started:
            raise Refused("Interrupted before anything was sent.")
        return _ended(shell, await ledger.show(started[0]))


@routine.command
async def delete(bot: str, name: str, /, *, actor: Actor = None, shell: Shell) -> None:
    """Erase a routine's steps for good."""
    async with shell.ledger() as ledger:
        await ledger.routines.delete(bot, name, actor=typed.actor(actor))
    shell.show({"bot": bot, "name": name}, lambda: ["Deleted."])


@routine.command
async def credential(
    bot: str,
    name: str,
    /,
    *stray: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    shell: Shell,
) -> None:
    """Enter a secret for a Bot's routines to type. It is typed unseen, or piped in."""
    consent.refuse_stray_secret(stray)
    async with shell.ledger() as ledger:
        await ledger.bots.show(bot)
        await ledger.routines.set_credential(bot, name, consent.secret(shell, f"{name} for {bot}"))
    shell.show({"bot": bot, "name": name}, lambda: ["Kept."])


async def _operate(
    shell: Shell,
    bot: str,
    name: str,
    operation: Operation,
    actor: str | None = None,
    out: str | None = None,
) -> int:
    async with shell.ledger() as ledger:
        with (scope := anyio.CancelScope()), signals.stopping(scope.cancel):
            done = await ledger.computers.operate(bot, name, operation, actor=typed.actor(actor))
    if scope.cancelled_caught:
        done = Operated("unknown", "It was interrupted. See `botledger attention`.", b"", None)
    text = _save(done.data, out) if out and done.state == "succeeded" else done.text
    shell.show({"state": done.state, "text": text, "task": done.task}, text.splitlines)
    if done.state == "unknown" and done.task:
        asking = records.command(shell, "computer", "reconcile", done.task)
        shell.note(f"Its outcome is unknown. Ask the agent: {asking}")
    return SUCCEEDED if done.state == "succeeded" else DID_NOT_SUCCEED


def _save(data: bytes, out: str) -> str:
    try:
        with Path(out).open("xb") as target:
            target.write(data)
    except OSError as error:
        raise BadInput(f"Cannot write {out}: {error.strerror}. Choose another place.") from None
    return f"Wrote {out}."


def _ended(shell: Shell, result: Result) -> int:
    records.show(shell, result)
    return SUCCEEDED if result.state == "succeeded" else DID_NOT_SUCCEED


def _table(found: list[ComputerInfo]) -> list[str]:
    rows = [
        (
            each.name,
            f"{each.host}:{each.port}",
            "revoked" if each.revoked else ", ".join(each.ceiling.capabilities),
            ", ".join(each.bots) or None,
        )
        for each in found
    ]
    return table(("Computer", "Address", "~Allows", "~Bots"), rows)


def _grants(bot: str, granted: tuple[Access, ...]) -> list[str]:
    rows = [
        (
            each.computer,
            ", ".join(each.capabilities),
            ", ".join(each.folders) or None,
            "without asking" if each.trusted else "asks first",
        )
        for each in granted
    ]
    columns = "Computer", "~Granted", "~Folders", "Writes"
    return table(columns, rows) if rows else [f"{bot} has no computer."]


def _detail(step: Step[Input]) -> str | None:
    if look := step.look:
        return f"{look.width}x{look.height} at {look.x},{look.y}"
    if (input := step.input) is None:
        return step.credential
    if input.key or input.text:
        return input.key or repr(input.text)
    how = {"move": "", "wheel": f"by {input.dx},{input.dy}"}.get(input.kind, input.button)
    return f"{how} at {input.x},{input.y}".strip()
