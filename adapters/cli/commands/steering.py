"""wait, cancel, retry, reconcile and worker."""

import math
from functools import partial
from typing import Annotated, cast

import anyio
from cyclopts import Parameter

from botledger.adapters.cli import consent, records, signals, typed
from botledger.adapters.cli.following import follow
from botledger.adapters.cli.layout import count, table
from botledger.adapters.cli.options import Actor
from botledger.adapters.cli.shell import DID_NOT_SUCCEED, SUCCEEDED, Shell
from botledger.application.ledger import Verdict
from botledger.application.results import Result
from botledger.application.zones import zone
from botledger.domain.errors import BadInput
from botledger.domain.money import dollars

Id = Annotated[str, Parameter(help="The task's id.")]

_CONFIRM_STOP_S = 2.0
_EDITS_AGAIN = (
    "A retry lets the coding CLI edit again, going on from its changes so far. A worktree is not "
    "a sandbox."
)


async def wait(id: Id, /, *, timeout: str | None = None, shell: Shell) -> int:
    """Wait for a task to end, and print it as `run` does. Ctrl-C ends only the waiting.

    Parameters
    ----------
    timeout
        Stop waiting after this long, such as 30s.
    """
    seconds = None if timeout is None else typed.seconds(timeout, "--timeout")
    async with shell.ledger() as ledger:
        look_up = partial(ledger.show, id)
        return await follow(shell, lambda _: ledger.wait(id, timeout=seconds), look_up)


async def cancel(id: Id, /, *, actor: Actor = None, shell: Shell) -> None:
    """Ask a task to stop. It is `cancelling` until the process that runs it has stopped it."""
    async with shell.ledger() as ledger:
        await ledger.cancel(id, actor=typed.actor(actor))
        records.show(shell, await ledger.wait(id, timeout=_CONFIRM_STOP_S))


async def retry(
    id: Id,
    /,
    *,
    yes: Annotated[bool, Parameter(alias="-y")] = False,
    background: bool = False,
    actor: Actor = None,
    shell: Shell,
) -> int:
    """Run a task that did not succeed again, within the plan that was confirmed for it.

    A team's finished packages are kept.

    Parameters
    ----------
    yes
        Do not ask, even at a terminal.
    background
        Queue it for a worker.
    """
    async with shell.ledger() as ledger:
        before, who = await ledger.show(id), typed.actor(actor)
        is_free = before.receipts and all(receipt.hold_usd == 0 for receipt in before.receipts)
        needs_asking = not yes and (before.edit or not is_free)
        if needs_asking and before.ended_at and before.state != "succeeded":
            agreed = consent.ask(shell, _retry_question(before))
            if before.edit and not agreed:  # With nobody to ask, any other plan stands.
                raise consent.NotConfirmed(f"{_EDITS_AGAIN} Add --yes to go ahead.")
        if background:
            records.show(shell, await ledger.retry(id, background=True, actor=who))
            return SUCCEEDED
        return await follow(
            shell,
            lambda on_progress: ledger.retry(id, actor=who, on_progress=on_progress),
            partial(ledger.show, id),
            packages=[records.name(p) for p in before.packages if p.state != "succeeded"],
        )


def _retry_question(task: Result) -> list[str]:
    lines = [f"Cost so far: {dollars(task.cost_usd)}. A retry is charged as new calls."]
    if task.state == "unknown":
        lines.append("Its outcome is unknown, so the provider may already have done the work.")
    return [*lines, _EDITS_AGAIN] if task.edit else lines


async def reconcile(
    id: str | None = None,
    /,
    *,
    outcome: Annotated[str, Parameter(name="--as")],
    note: str,
    cost_usd: str | None = None,
    route: str | None = None,
    since: str | None = None,
    until: str | None = None,
    actor: Actor = None,
    shell: Shell,
) -> None:
    """Record what became of unknown calls: those of one task, or of a route in a span of time.

    Parameters
    ----------
    id
        The task's id.
    outcome
        succeeded, failed or cancelled.
    note
        How you know.
    cost_usd
        What the calls cost in all. Without it, their holds stay counted.
    route
        In place of an id: every unknown call to this route, from --since to --until.
    since
        A date or a time, in the ledger's time zone unless it has an offset.
    until
        The same. A date alone includes that whole day.
    """
    verdict, who = cast(Verdict, typed.choice(outcome)), typed.actor(actor)
    async with shell.ledger() as ledger:
        if id is not None and (route, since, until) == (None, None, None):
            one = await ledger.reconcile(id, verdict, note=note, cost_usd=cost_usd, actor=who)
            return records.show(shell, one)
        if id is not None or route is None or since is None or until is None:
            raise BadInput("Give either a task's id, or all of --route, --since and --until.")
        where = zone((await ledger.spend()).timezone)
        first = typed.instant(since, "--since", where)
        last = typed.instant(until, "--until", where, end=True)
        if first > last:
            raise BadInput("--until is before --since. Swap them.")
        many = await ledger.reconcile_route(
            route, verdict, since=first, until=last, note=note, cost_usd=cost_usd, actor=who
        )
    rows = [(each.id, each.state, dollars(each.cost_usd), dollars(each.held_usd)) for each in many]
    shell.show(
        {"total": len(many), "tasks": [records.as_json(each) for each in many]},
        lambda: table(("Task", "State", ">Cost", ">Held"), rows),
    )


async def worker(
    *, concurrency: int = 8, grace: str = "30s", until_idle: bool = False, shell: Shell
) -> int:
    """Run submitted tasks. Any number of workers may share a ledger.

    Ctrl-C or SIGTERM lets the calls in flight finish. A second one cuts them off.

    Parameters
    ----------
    concurrency
        The most calls in flight at once.
    grace
        How long calls in flight get after the first signal.
    until_idle
        Stop when nothing in the queue is due.
    """
    grace_s = typed.seconds(grace, "--grace")
    serving, finishing = anyio.CancelScope(), anyio.CancelScope()

    def wind_down() -> None:
        shell.note(f"Stopping. Calls in flight get {grace_s:g} s; signal again to cut them off.")
        serving.cancel()
        finishing.deadline = anyio.current_time() + grace_s

    async with shell.ledger() as ledger:
        with signals.stopping(wind_down, finishing.cancel), finishing:
            async with ledger.worker(concurrency=concurrency, grace=math.inf) as running:
                shell.note(f"Working, with up to {count(concurrency, 'call')} at once.")
                with serving:
                    await (running.idle() if until_idle else anyio.sleep_forever())
        queued = (await ledger.tasks(status="queued", limit=1)).total
        stuck = (await ledger.tasks(status="needs-attention", limit=1)).total
    how = "cut-off" if finishing.cancelled_caught else "signal" if serving.cancel_called else "idle"
    shell.show(
        {"stopped": how, "queued": queued, "needs_attention": stuck},
        lambda: [f"Stopped ({how}). Queued: {queued}. In need of attention: {stuck}."],
    )
    return DID_NOT_SUCCEED if finishing.cancelled_caught else SUCCEEDED
