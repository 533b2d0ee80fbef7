"""chat, cards, approve, answer, deny and resume."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

from botledger.adapters.cli import inputs, records, rounds, signals, typed
from botledger.adapters.cli.options import Actor
from botledger.adapters.cli.shell import SUCCEEDED, Shell
from botledger.adapters.cli.talking import Talk, card_lines
from botledger.application.ledger import Ledger
from botledger.domain.bots.conversation import PRIVATE
from botledger.domain.errors import BadInput, BotledgerError, WrongState

CardId = Annotated[str, Parameter(help="The card's id, from `botledger cards`.")]
Background = Annotated[bool, Parameter(help="Leave the turn to a worker.")]


async def chat(
    name: str,
    message: str | None = None,
    /,
    *,
    attach: list[str] | None = None,
    chat: str = PRIVATE,
    key: str | None = None,
    tenant: str | None = None,
    max_usd: str | None = None,
    ceiling_usd: str | None = None,
    background: Background = False,
    yes: Annotated[bool, Parameter(alias="-y", show=False)] = False,
    actor: Actor = None,
    shell: Shell,
) -> int:
    """Talk with a Bot, or send it one message, given or piped in.

    A turn that needs a person, when there is no terminal to ask on, is left `waiting`.

    Parameters
    ----------
    attach
        A text, docx, xlsx, pptx or PDF file to send with the first message. Repeat it for more.
    chat
        The name of a side chat.
    key
        The same key gives the same turn.
    tenant
        Whose chat it is, and who pays.
    max_usd
        A limit for each turn, with all that it delegates.
    ceiling_usd
        What to hold for each call, if the route has no price.
    """
    # --yes is taken, as `run` takes it, but approves nothing: a turn has no spending to confirm.
    options: dict[str, Any] = {"chat": chat, "tenant": tenant, "actor": typed.actor(actor)}
    options |= {"max_usd": max_usd, "ceiling_usd": ceiling_usd, "attachments": attach or ()}
    if message == "-" or (message is None and inputs.is_piped()):
        message = inputs.text("-")
    async with shell.ledger() as ledger:
        if message is None:
            if shell.json or key or background:
                raise BadInput("Give the message, since this is not to be a chat at the terminal.")
            return await _converse(shell, ledger, name, options)
        if background:
            records.show(
                shell, await ledger.bots.chat(name, message, key=key, background=True, **options)
            )
            return SUCCEEDED
        return await _turn(shell, ledger, name, message, options | {"key": key})


async def _converse(shell: Shell, ledger: Ledger, name: str, options: dict[str, Any]) -> int:
    with suppress(ImportError):
        import readline  # noqa: F401 (importing it gives `input` editing and history)

    bot = await ledger.bots.show(name)
    shell.note(f"{bot.name}, on {bot.bindings.route}. Ctrl-C stops a turn, and Ctrl-D leaves.")
    shell.note("End a line with \\ to go on to another.")
    last = await ledger.bots.messages(name, chat=options["chat"], tenant=options["tenant"], limit=4)
    for line in last:
        if line.role in ("user", "assistant") and line.text:
            shell.note(f"\n{'> ' if line.role == 'user' else ''}{line.text}")
    if last and (turn := last[-1].task) and await ledger.bots.cards(turn):
        with suppress(WrongState):  # The card lapsed, or was answered elsewhere, meanwhile.
            await _go_on(shell, ledger, turn, briefly=True)
    while (message := _read_message()) is not None:
        if message.strip():
            try:
                await _turn(shell, ledger, name, message, options, briefly=True)
            except BotledgerError as error:
                shell.note(str(error))
            options = options | {"attachments": ()}
    return SUCCEEDED


def _read_message() -> str | None:
    lines: list[str] = []
    try:
        with signals.blocking():
            print()
            while (line := input("  " if lines else "> ")).endswith("\\"):
                lines.append(line[:-1])
    except KeyboardInterrupt:
        return ""
    except EOFError:
        print()
        return None
    return "\n".join([*lines, line])


async def _turn(
    shell: Shell,
    ledger: Ledger,
    name: str,
    message: str,
    options: dict[str, Any],
    *,
    briefly: bool = False,
) -> int:
    talk = Talk(shell, ledger)
    result = await talk.see_through(
        lambda tell: ledger.bots.chat(name, message, on_progress=tell, **options)
    )
    return await talk.report(result, briefly=briefly)


async def cards(*, shell: Shell) -> None:
    """List the approvals and questions that Bots wait for."""
    async with shell.ledger() as ledger:
        found = await ledger.bots.cards()
    lines = [line for card in found for line in (*card_lines(shell, card), "")]
    shell.show({"cards": found}, lambda: lines or ["No Bot is waiting for you."])


async def approve(
    card: CardId, /, *, background: Background = False, actor: Actor = None, shell: Shell
) -> int:
    """Allow the one call that a card shows, and go on with its turn."""
    return await _close(
        shell, background, lambda to: to.bots.approve(card, actor=typed.actor(actor))
    )


async def answer(
    card: CardId, text: str, /, *, background: Background = False, actor: Actor = None, shell: Shell
) -> int:
    """Answer a Bot's question, and go on with its turn."""
    return await _close(
        shell, background, lambda to: to.bots.answer(card, text, actor=typed.actor(actor))
    )


async def deny(
    card: CardId,
    reason: str | None = None,
    /,
    *,
    background: Background = False,
    actor: Actor = None,
    shell: Shell,
) -> int:
    """Refuse a card, with a reason for the Bot if you like, and go on with its turn."""
    return await _close(
        shell, background, lambda to: to.bots.deny(card, reason, actor=typed.actor(actor))
    )


async def resume(id: str, /, *, shell: Shell) -> int:
    """Go on here with a Bot's turn that is queued or waiting, and with all that it delegated."""
    async with shell.ledger() as ledger:
        return await _go_on(shell, ledger, id)


async def _close(shell: Shell, background: bool, close: Callable[[Ledger], Awaitable[str]]) -> int:
    async with shell.ledger() as ledger:
        id = await close(ledger)
        if background:
            records.show(shell, await ledger.show(id))
            return SUCCEEDED
        return await _go_on(shell, ledger, id)


async def _go_on(shell: Shell, ledger: Ledger, id: str, *, briefly: bool = False) -> int:
    root = (await ledger.show(id)).root or id
    for group in await ledger.groups.all():
        if group.round == root:
            go_on = partial(rounds.go_on, ledger, group.name, root)
            return await rounds.follow(shell, ledger, group.name, go_on, ask=True)
    talk = Talk(shell, ledger, root)
    result = await talk.see_through(talk.resume)
    return await talk.report(result, briefly=briefly)
