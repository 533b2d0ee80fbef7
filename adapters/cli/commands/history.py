"""show, tasks and attention."""

from collections.abc import Iterator, Sequence

from attrs import asdict

from botledger.adapters.cli import records, typed
from botledger.adapters.cli.layout import count, moment, paragraph, table
from botledger.adapters.cli.shell import Shell
from botledger.application.history import Event, Page, Summary
from botledger.domain.errors import BadInput
from botledger.domain.money import Usd, dollars

_TELLING = ("route", "outcome", "cause", "reason", "passed", "actor")


async def show(
    id: str | None = None,
    /,
    *,
    key: str | None = None,
    tenant: str | None = None,
    timeline: bool = False,
    shell: Shell,
) -> None:
    """Show a task: its state, its receipts and its answer.

    Parameters
    ----------
    id
        The task's id.
    key
        In place of an id: the key that it was run with.
    tenant
        The tenant that the key belongs to.
    timeline
        Add every event of the task.
    """
    async with shell.ledger() as ledger:
        if id is not None and key is None and tenant is None:
            result = await ledger.show(id)
        elif id is None and key is not None:
            result = await ledger.find(key, tenant=tenant)
        else:
            raise BadInput("Give either a task's id, or its --key with any --tenant.")
        events = await ledger.timeline(result.id) if timeline else ()

    def lines() -> Iterator[str]:
        yield from records.lines(shell, result, in_full=True)
        if events:
            yield from ("", *_timeline(result.id, events))
        if result.answer:
            yield from ("", "Answer:" if result.state == "succeeded" else "Answer, not accepted:")
            yield result.answer.replace("\r\n", "\n")

    shell.show(records.as_json(result) | ({"timeline": events} if timeline else {}), lines)


def _timeline(id: str, events: Sequence[Event]) -> list[str]:
    rows = [
        (
            moment(event.at),
            event.stream.removeprefix(id).rpartition("/")[0].lstrip("."),
            event.name.rpartition(".")[0],
            ", ".join(_details(event.data)),
        )
        for event in events
    ]
    return table(("Time", "~Part", "Event", "~"), rows)


def _details(event: object) -> Iterator[str]:
    for name, value in asdict(event, recurse=False).items():  # type: ignore[arg-type]
        if isinstance(value, Usd):
            yield f"{name.removesuffix('_usd')} {dollars(value)}"
        elif name in _TELLING and value is not None:
            yield str(value) if name == "outcome" else f"{name} {value}"


async def tasks(
    *,
    status: str | None = None,
    search: str | None = None,
    tenant: str | None = None,
    actor: str | None = None,
    label: list[str] | None = None,
    limit: int = 20,
    before: str | None = None,
    shell: Shell,
) -> None:
    """List tasks, newest first.

    Parameters
    ----------
    status
        in-progress, needs-attention, ended, or one state.
    search
        Part of an id, a label, a prompt or an answer.
    tenant
        Only this tenant's.
    actor
        Only those that this actor asked for.
    label
        Only those with this NAME=VALUE. May be repeated.
    limit
        How many on a page.
    before
        Begin after the task with this id: the next page.
    """
    labels = typed.pairs(label or (), "--label", "NAME=VALUE")
    async with shell.ledger() as ledger:
        page = await ledger.tasks(
            status=typed.choice(status),
            search=search,
            tenant=tenant,
            actor=actor,
            labels=labels,
            limit=limit,
            before=before,
        )

    def lines() -> Iterator[str]:
        rows = [
            (task.id, moment(task.created_at)[5:16], task.state, dollars(task.cost_usd), task.title)
            for task in page.tasks
        ]
        if rows:
            yield from (*table(("Task", "Created", "State", ">Cost", "…Text"), rows), "")
        yield _footer(page)

    shell.show(page, lines)


async def attention(*, limit: int = 20, before: str | None = None, shell: Shell) -> None:
    """List what waits for a person, each with the command that clears it.

    Parameters
    ----------
    limit
        How many on a page.
    before
        Begin after the task with this id: the next page.
    """
    async with shell.ledger() as ledger:
        page = await ledger.tasks(status="needs-attention", limit=limit, before=before)
    items = [asdict(task) | _remedy(shell, task) for task in page.tasks]

    def lines() -> Iterator[str]:
        for item in items:
            yield from table(("", "", "…"), [(item["id"], item["state"], item["title"])])
            yield from paragraph(item["why"], indent="  ")
            yield from (f"  {item['command']}", "")
        yield _footer(page) if page.total else "Nothing needs your attention."

    shell.show({"total": page.total, "tasks": items, "next": page.next}, lines)


def _remedy(shell: Shell, task: Summary) -> dict[str, str]:
    if task.waits_for == "person":
        return {"why": task.error or "", "command": records.command(shell, "resume", task.id)}
    if task.state == "waiting":
        why = f"{task.error} A worker resumes it when there is room. To drop it instead:"
        return {"why": why, "command": records.command(shell, "cancel", task.id)}
    doubt = f"{task.error} Its outcome" if task.state == "unknown" else "The cost of a call"
    held = f", and {dollars(task.held_usd)} stays held" if task.held_usd else ""
    source = "the computer" if "computer" in task.labels else "the provider's records"
    why = f"{doubt} is unknown{held}. Check {source}, then:"
    return {"why": why, "command": records.reconciling(shell, task.id, task.state)}


def _footer(page: Page) -> str:
    more = f" For older ones, add --before {page.next}" if page.next else ""
    return f"{count(page.total, 'task')}.{more}"
