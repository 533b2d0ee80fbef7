"""A task's record, for a program and for a person."""

import shlex
from collections.abc import Iterator

from attrs import asdict

from botledger.adapters.cli.layout import facts, moment, table
from botledger.adapters.cli.shell import Shell, with_flags
from botledger.application.results import Receipt, Result
from botledger.domain.money import dollars

_COUNTS = ("input", "output", "cache_read", "cache_write")


def as_json(result: Result) -> dict[str, object]:
    """`text` is only ever a whole answer, so a program cannot take a cut one for it."""
    fields = asdict(result, recurse=False)
    answer, succeeded = fields.pop("answer"), result.state == "succeeded"
    return fields | {
        "text": answer if succeeded else None,
        "partial_text": None if succeeded else answer,
        "cost_usd": result.cost_usd,
        "held_usd": result.held_usd,
        "unconfirmed": result.unconfirmed,
        "receipts": [_receipt(receipt) for receipt in result.receipts],
        "packages": [as_json(package) for package in result.packages],
        "delegated": [as_json(child) for child in result.delegated],
    }


def _receipt(receipt: Receipt) -> dict[str, object]:
    usage = receipt.usage and {name: getattr(receipt.usage, name) for name in _COUNTS}
    return asdict(receipt, recurse=False) | {"usage": usage}


def show(shell: Shell, result: Result) -> None:
    """For a command whose result is the record, rather than the answer."""
    shell.show(as_json(result), lambda: lines(shell, result))


def lines(shell: Shell, result: Result, *, in_full: bool = False) -> Iterator[str]:
    held = f", with {dollars(result.held_usd)} held" if result.held_usd else ""
    is_covered = all(receipt.basis == "subscription" for receipt in result.receipts)
    cost = "none, on a subscription" if is_covered else dollars(result.cost_usd)
    pairs: list[tuple[str, object]] = [
        ("Task", result.id),
        ("State", f"{result.state}, unconfirmed" if result.unconfirmed else result.state),
        ("Why", result.error and with_flags(result.error)),
        ("Cost", cost + held if result.receipts else None),
    ]
    if in_full:
        pairs += [
            ("Created", moment(result.created_at)),
            ("Ended", result.ended_at and moment(result.ended_at)),
            ("Tenant", result.tenant),
            ("Labels", ", ".join(f"{name}={value}" for name, value in result.labels.items())),
        ]
    if len(result.receipts) == 1 and not result.packages:
        yield from facts([*pairs, *_only_call(result.receipts[0])])
    else:
        yield from facts(pairs)
        yield from _calls(result)
    yield from dict.fromkeys(note for receipt in result.receipts for note in _notes(receipt))
    if result.edit and result.ended_at:
        yield from ("", "To see its changes:", f"  {command(shell, 'diff', result.id)}")
    if result.state == "unknown" or (result.ended_at and result.held_usd):
        source = "you have seen" if "computer" in result.labels else "the provider's records say"
        yield from ("", f"Once {source} what happened:")
        yield f"  {reconciling(shell, result.id, result.state)}"


def name(package: Result) -> str:
    return package.id.partition(".")[2]


def reconciling(shell: Shell, id: str, state: str) -> str:
    """The command that settles a task, with capitals for what only a person knows."""
    outcome = state if state in ("succeeded", "failed", "cancelled") else "STATE"
    return command(shell, "reconcile", id, "--as", outcome, "--cost-usd", "USD", "--note", "TEXT")


def command(shell: Shell, *words: str) -> str:
    """To be pasted into a shell."""
    return shlex.join(["botledger", *words, *(("--home", shell.home) if shell.home else ())])


def _notes(receipt: Receipt) -> Iterator[str]:
    if receipt.cost_usd is None and receipt.state:
        yield f"The cost of the call to {receipt.route} is unknown: {receipt.basis}."
    if receipt.flags:
        yield f"The call to {receipt.route} is flagged: {', '.join(receipt.flags)}."


def _only_call(receipt: Receipt) -> Iterator[tuple[str, object]]:
    effort = f", effort {receipt.effort}" if receipt.effort else ""
    yield "Route", f"{receipt.route} ({receipt.model}{effort})" if receipt.model else receipt.route
    if usage := receipt.usage:
        counts = {"in": usage.input, "out": usage.output}
        cached = {"read from cache": usage.cache_read, "written to cache": usage.cache_write}
        counts |= {name: number for name, number in cached.items() if number}
        yield "Tokens", ", ".join(f"{number:,} {name}" for name, number in counts.items())


def _calls(result: Result) -> list[str]:
    rows: list[tuple[object, ...]] = []
    for part in result.packages or (result,):
        for number, receipt in enumerate(part.receipts, 1):
            usage, is_last = receipt.usage, number == len(part.receipts)
            tokens = (f"{usage.prompt:,}", f"{usage.output:,}") if usage else (None, None)
            state = part.state if result.packages and is_last else receipt.state or "running"
            if receipt.review or receipt.passed is not None:
                verdict = {True: "passed", False: "failed", None: "no verdict"}[receipt.passed]
                state = f"{'review' if receipt.review else 'check'}: {verdict}"
            call = name(part) if result.packages else number
            rows.append((call, receipt.route, state, *tokens, dollars(receipt.cost_usd)))
        if result.packages and not part.receipts:
            state = "blocked" if part.reason == "blocked" else part.state
            rows.append((name(part), None, state, None, None, None))
    first = "~Package" if result.packages else "Call"
    causes = [
        (name(part), with_flags(part.error))
        for part in result.packages
        if part.error and part.reason != "blocked"
    ]
    if not rows:
        return []
    shown = ["", *table((first, "~Route", "State", ">In", ">Out", ">Cost"), rows)]
    return [*shown, "", *facts(causes)] if causes else shown
