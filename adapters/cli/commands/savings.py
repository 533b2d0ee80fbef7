"""savings."""

from collections.abc import Iterator

from botledger.adapters.cli.layout import paragraph, table
from botledger.adapters.cli.shell import Shell
from botledger.application.savings import SavingsReport
from botledger.domain.bots.savings import LOSSES
from botledger.domain.money import Usd, dollars, multiply

_MEANINGS = {
    "trim": "Output compressed",
    "skip": "Too little to gain",
    "dedupe": "Repeats left out",
    "graph": "Replaced by a rule",
    "reread": "Recalled or asked again",
    "injection": "Added to a chat",
    "summary": "Checkpoints",
}


async def savings(*, bot: str | None = None, shell: Shell) -> None:
    """Show the tokens that trimming saved, less what it cost, and the effort that was sent.

    Parameters
    ----------
    bot
        Only this Bot.
    """
    async with shell.ledger() as ledger:
        report = await ledger.savings(bot)
    shell.show(report, lambda: _lines(report))


def _lines(report: SavingsReport) -> Iterator[str]:
    rows: list[tuple[object, ...]] = []
    for account, each in report.accounts.items():
        sign = -1 if account in LOSSES else 1
        usd = each.usd and multiply(each.usd, sign)
        figures = f"{each.count:,}", f"{sign * each.tokens:,}", _signed(usd)
        rows.append((account, _MEANINGS[account], *figures))
    rows.append(("net", "", "", f"{report.net_tokens:,}", _signed(report.net_usd)))
    yield from table(("Account", "~What", ">Times", ">Tokens", ">Dollars"), rows)
    yield ""
    yield from paragraph("Tokens of output are estimates, counted once at the input price.")
    if report.efforts:
        yield ""
        yield from table(
            ("Effort", ">Requests"), ((e, f"{n:,}") for e, n in report.efforts.items())
        )


def _signed(usd: Usd | None) -> str:
    return f"-{dollars(usd.copy_abs())}" if usd and usd < 0 else dollars(usd)
