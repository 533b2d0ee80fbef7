"""evidence and what-if."""

from collections.abc import Iterator
from typing import Any, cast

from attrs import asdict
from cyclopts import App

from botledger.adapters.cli import typed
from botledger.adapters.cli.layout import count, facts, paragraph, table
from botledger.adapters.cli.shell import Shell
from botledger.application.learning.importing import Import
from botledger.application.learning.service import Status
from botledger.application.learning.what_if import WhatIf
from botledger.domain.errors import BadInput
from botledger.domain.money import dollars
from botledger.domain.request import Preset, check_choice

app = App(name="evidence", help="What routing learns from.")

_NAMED = 5


@app.command(name="import")
async def import_(file: str, /, *, actor: str | None = None, shell: Shell) -> None:
    """Learn from a JSON Lines file of recorded outcomes, plain or gzipped."""
    async with shell.ledger() as ledger:
        done = await ledger.evidence.import_file(file, actor=typed.actor(actor))
    shell.show(done, lambda: _imported(done))


@app.command
async def livebench(
    file: str, /, *, categories: str | None = None, actor: str | None = None, shell: Shell
) -> None:
    """Lay a LiveBench table_*.csv over the built-in scores.

    Parameters
    ----------
    categories
        That release's categories_*.json, if it has new tasks.
    """
    async with shell.ledger() as ledger:
        release = await ledger.evidence.import_livebench(file, categories, actor=typed.actor(actor))
    read = f"Read the scores of {count(len(release.entries), 'model')}."
    left = f" Skipped, with cells missing: {', '.join(release.skipped)}." if release.skipped else ""
    value = {"models": len(release.entries), "skipped": release.skipped}
    shell.show(value, lambda: paragraph(read + left))


@app.command
async def status(*, shell: Shell) -> None:
    """Show what is known of each model on each kind of task."""
    async with shell.ledger() as ledger:
        known = await ledger.evidence.status()
    shell.show(known, lambda: _status(known))


@app.command
async def clear(*, actor: str | None = None, shell: Shell) -> None:
    """Erase all imported evidence. What the ledger's own calls showed is kept."""
    async with shell.ledger() as ledger:
        await ledger.evidence.clear(actor=typed.actor(actor))
    shell.show({"cleared": True}, lambda: ["The imported evidence is erased."])


@app.command
async def outcome(id: str, score: float, /, *, actor: str | None = None, shell: Shell) -> None:
    """Record how right a task's answer proved, from 0 to 1."""
    async with shell.ledger() as ledger:
        await ledger.record_outcome(id, score, actor=typed.actor(actor))
    shell.show({"id": id, "score": score}, lambda: [f"Task {id} scored {score:g}."])


@app.command
async def rate(id: str, rating: str, /, *, actor: str | None = None, shell: Shell) -> None:
    """Rate a task's answer. This is taste: it never changes a quality or a floor.

    Parameters
    ----------
    rating
        up, down or withdraw.
    """
    word, who = typed.choice(rating), typed.actor(actor)
    check_choice(word, ("up", "down", "withdraw"), "rating")
    async with shell.ledger() as ledger:
        if word == "withdraw":
            await ledger.evidence.withdraw_rating(id, actor=who)
        else:
            await ledger.evidence.rate(id, liked=word == "up", actor=who)
    said = "has no rating" if word == "withdraw" else f"is rated {word}"
    value = {"id": id, "rating": None if word == "withdraw" else word}
    shell.show(value, lambda: [f"Task {id} {said}."])


@app.command
async def ratings(change: str, /, *, actor: str | None = None, shell: Shell) -> None:
    """Stop or resume using ratings, or drop them all.

    Parameters
    ----------
    change
        disable, enable or reset.
    """
    word, who = typed.choice(change), typed.actor(actor)
    check_choice(word, ("disable", "enable", "reset"), "change")
    async with shell.ledger() as ledger:
        if word == "reset":
            await ledger.evidence.reset_ratings(actor=who)
        else:
            await ledger.evidence.use_ratings(word == "enable", actor=who)
        known = await ledger.evidence.status()
    value = {"ratings": known.ratings, "ratings_enabled": known.ratings_enabled}
    shell.show(value, lambda: [_ratings(known)])


async def what_if(
    *,
    preset: str | None = None,
    route: list[str] | None = None,
    price: list[str] | None = None,
    tenant: str | None = None,
    since: str | None = None,
    shell: Shell,
) -> None:
    """Route past tasks again, and estimate the difference in cost. No model is called.

    Parameters
    ----------
    preset
        economy, balanced or quality. Default: each task's own.
    route
        Use only this route. May be repeated.
    price
        ROUTE=INPUT/OUTPUT, in dollars a million tokens. May be repeated.
    tenant
        Only this tenant's tasks.
    since
        Only tasks from this day or time on.
    """
    prices = typed.pairs(price or (), "--price", "ROUTE=INPUT/OUTPUT")
    async with shell.ledger() as ledger:
        found = await ledger.evidence.what_if(
            preset=cast(Preset | None, typed.choice(preset)),
            routes=route,
            prices={name: _rates(name, rates) for name, rates in prices.items()},
            tenant=tenant,
            since=None if since is None else typed.instant(since, "--since", None, end=False),
        )
    value = asdict(found) | {"difference_usd": found.difference_usd}
    shell.show(value, lambda: _difference(found))


def _rates(route: str, given: str) -> dict[str, Any]:
    if given.count("/") != 1:
        raise BadInput(
            f"--price must be like {route}=1/5, for input and output, not {given!r:.60}."
        )
    return dict(zip(("input", "output"), given.split("/"), strict=True))


def _imported(done: Import) -> Iterator[str]:
    read = f"{count(done.outcomes, 'outcome')} of {count(done.rows, 'task')}"
    yield f"Read {read}. New: {done.added:,}."
    if names := list(done.skipped_models):
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        yield from paragraph(
            f"Skipped {count(done.skipped, 'outcome')} of models that no route has: "
            f"{', '.join(names[:_NAMED])}{more}. After adding such a route, import the file again."
        )


def _status(known: Status) -> Iterator[str]:
    yield from facts(
        [
            ("Imported", f"{count(known.outcomes, 'outcome')} of {count(known.rows, 'task')}"),
            ("Digest", known.digest),
            ("LiveBench", "imported" if known.livebench else "built in"),
            ("Ratings", _ratings(known)),
        ]
    )
    rows = [
        (
            r.kind,
            r.model,
            r.scored,
            r.score and f"{r.score:.2f}",
            r.measured,
            r.output_tokens_p90,
            r.latency_ms_p90,
        )
        for r in known.records
    ]
    if rows:
        yield ""
        yield from table(
            ("~Kind", "~Model", ">Scored", ">Score", ">Calls", ">P90 out", ">P90 ms"), rows
        )


def _ratings(known: Status) -> str:
    return f"{count(known.ratings, 'rating')}, {'in use' if known.ratings_enabled else 'disabled'}"


def _difference(found: WhatIf) -> Iterator[str]:
    change = found.difference_usd
    yield from facts(
        [
            ("Tasks", f"{found.tasks:,}"),
            ("Recorded", dollars(found.recorded_usd)),
            ("Estimate", dollars(found.estimate_usd)),
            (
                "Difference",
                f"{dollars(change.copy_abs())} {'less' if change < 0 else 'more'}"
                if change
                else "none",
            ),
            ("Below floor", count(found.below_floor, "task") if found.below_floor else None),
            *(("Skipped", f"{count(n, 'task')}: {why}") for why, n in found.skipped.items()),
        ]
    )
    if found.moves:
        yield ""
        yield from table(
            ("~From", "~To", ">Times"), [(m.before, m.after, m.count) for m in found.moves]
        )
