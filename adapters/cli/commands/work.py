"""plan, run, confirm and submit."""

from functools import partial
from typing import get_args

from botledger.adapters.cli import consent, inputs, plans, records, typed
from botledger.adapters.cli.following import follow
from botledger.adapters.cli.order import Key, Order, Task, Yes
from botledger.adapters.cli.shell import Shell
from botledger.application.ledger import Ledger
from botledger.application.previews import Preview
from botledger.domain.errors import BadInput, NotFound, Refused
from botledger.domain.request import Preset, check_choice

_PRESETS = get_args(Preset)
_PLAIN = Order()


async def plan(
    task: Task = None, /, *, compare: bool = False, order: Order = _PLAIN, shell: Shell
) -> None:
    """Show what would be done, why, and what it could cost. No model is called.

    Save the output of --json to a file, and `botledger confirm FILE` runs exactly that plan.

    Parameters
    ----------
    compare
        Show the three presets side by side.
    """
    if compare and order.preset:
        raise BadInput("--compare shows every preset. Leave out --preset.")
    text, options = order.read(task)
    async with shell.ledger() as ledger:
        if compare:
            each = {p: await ledger.preview(text, **{**options, "preset": p}) for p in _PRESETS}
            value = {preset: plans.as_json(preview) for preset, preview in each.items()}
            shell.show(value, lambda: plans.side_by_side(each))
        else:
            preview = await ledger.preview(text, **options)
            shell.show(plans.as_json(preview), lambda: plans.lines(preview))


async def run(
    task: Task = None, /, *, yes: Yes = False, key: Key = None, order: Order = _PLAIN, shell: Shell
) -> int:
    """Plan a task, ask before spending, and run it.

    The answer goes to standard output as it comes, and the receipt to standard error.
    """
    text, options = order.read(task)
    async with shell.ledger() as ledger:
        if key is not None and await _is_taken(ledger, key, order.tenant):
            return await follow(
                shell,
                lambda _: ledger.run(text, key=key, **options),
                partial(ledger.find, key, tenant=order.tenant),
            )
        preview = await ledger.preview(text, **options)
        if preview.warnings and not yes:  # A question would be idle.
            raise Refused(preview.warnings[0])
        _agree(shell, preview, yes=yes)
        return await _run(shell, ledger, preview, key)


async def confirm(file: str, /, *, key: Key = None, preset: str | None = None, shell: Shell) -> int:
    """Run a plan that `plan --json` saved, without asking. Confirming it again spends nothing.

    Parameters
    ----------
    file
        The plan. "-" is standard input.
    preset
        Which of the plans that `plan --compare --json` saved.
    """
    saved, preset = inputs.document(file), typed.choice(preset)
    if isinstance(saved, dict) and saved.keys() == set(_PRESETS):
        if preset is None:
            raise BadInput(f"{file} has a plan for each preset. Choose one with --preset.")
        check_choice(preset, _PRESETS, "preset")
        saved = saved[preset]
    preview = plans.from_json(saved, file)
    if preset not in (None, preview.request.preset):
        raise BadInput(f"{file} has only a {preview.request.preset} plan. Leave out --preset.")
    async with shell.ledger() as ledger:
        return await _run(shell, ledger, preview, key)


async def submit(
    task: Task = None, /, *, yes: Yes = False, key: Key = None, order: Order = _PLAIN, shell: Shell
) -> None:
    """Plan a task, ask before spending, and queue it for `botledger worker`. Prints its id."""
    text, options = order.read(task)
    async with shell.ledger() as ledger:
        if key is not None and await _is_taken(ledger, key, order.tenant):
            result = await ledger.submit(text, key=key, **options)
        else:
            preview = await ledger.preview(text, **options)
            _agree(shell, preview, yes=yes)
            result = await ledger.submit(preview, key=key)
    shell.show(records.as_json(result), lambda: [result.id])


async def _is_taken(ledger: Ledger, key: str, tenant: str | None) -> bool:
    """If so, the library returns that task or refuses other input, and there is nothing to ask."""
    try:
        await ledger.find(key, tenant=tenant)
    except NotFound:
        return False
    return True


def _agree(shell: Shell, preview: Preview, *, yes: bool) -> None:
    if preview.confirmations and not yes and not consent.ask(shell, plans.question(preview)):
        items = " ".join(item.text for item in preview.confirmations)
        raise consent.NotConfirmed(f"This needs confirming: {items} Add --yes to go ahead.")


async def _run(shell: Shell, ledger: Ledger, preview: Preview, key: str | None) -> int:
    key = preview.id if key is None else key
    is_team = preview.request.mode == "team"
    return await follow(
        shell,
        lambda on_progress: ledger.confirm(preview, key=key, on_progress=on_progress),
        partial(ledger.find, key, tenant=preview.terms.tenant),
        stream=preview.request.has_one_answer,
        packages=[package.id for package in preview.packages] if is_team else (),
    )
