"""init, routes and templates."""

import re
from collections.abc import Iterator

from botledger.adapters import settings
from botledger.adapters.cli import typed
from botledger.adapters.cli.layout import facts, table
from botledger.adapters.cli.shell import Shell
from botledger.domain import routing
from botledger.domain.errors import BadInput
from botledger.domain.money import dollars
from botledger.domain.request import check_choice
from botledger.domain.route import Route


def init(*providers: str, model: list[str] | None = None, shell: Shell) -> None:
    """Write a starter botledger.toml, with limits of $5 a day and $50 a month.

    With providers, add their routes to it, or to the file that is already there.

    Parameters
    ----------
    providers
        anthropic, deepseek, gemini, ollama, openai, openrouter or xai.
    model
        Add this model of the one provider, not its usual ones. May be repeated.
    """
    from botledger.adapters.providers.presets import PRESETS
    from botledger.adapters.settings import edit

    if model and len(providers) != 1:
        raise BadInput("--model needs exactly one provider, as in `init ollama --model qwen3`.")
    names = [typed.choice(name) or "" for name in providers]
    for name in names:
        check_choice(name, tuple(PRESETS), "provider")
    wanted = {
        _route_name(name, each): {"provider": name, "model": each}
        for name in names
        for each in model or PRESETS[name].models
    }
    home = settings.find_home(shell.home)
    path, added = home / settings.FILE_NAME, edit.add_routes(home, wanted) if wanted else []
    if not wanted:
        edit.create(home)
    keys = list(dict.fromkeys(key for name in names if (key := PRESETS[name].key_env)))
    pairs = [
        ("Added", ", ".join(added) or ("nothing new" if wanted else None)),
        ("Keys", f"read from {', '.join(keys)}" if keys else None),
        ("Next", "`botledger routes`" if wanted else "edit it, or `botledger init PROVIDER`"),
    ]
    value = {"path": str(path), "added": added, "key_variables": keys}
    shell.show(value, lambda: [f"The settings are in {path}", *facts(pairs)])


def _route_name(provider: str, model: str) -> str:
    """A reseller's route is named apart from the vendor's own route to the same model."""
    name = f"{provider}-{model.rpartition('/')[2]}" if "/" in model else model
    return re.sub(r"[^\w.-]+", "-", name)


async def routes(*, shell: Shell) -> None:
    """List the routes, with their prices in dollars per million tokens."""
    async with shell.ledger() as ledger:
        found = await ledger.routes()

    def lines() -> Iterator[str]:
        if not found:
            yield "There are no routes. Add some with `botledger init PROVIDER`."
            return
        columns = "Route", "…Provider", "…Model", ">In/M", ">Out/M", ">Quality"
        yield from table(columns, map(_row, found))
        blocked: dict[str, list[str]] = {}
        for route in found:
            if route.unavailable:
                blocked.setdefault(route.unavailable, []).append(route.name)
        for why, names in blocked.items():
            yield from ("", *facts([("Unavailable", ", ".join(names)), ("Why", why)]))

    shell.show({"routes": found}, lines)


def _row(route: Route) -> tuple[object, ...]:
    rates = (route.price.input, route.price.output) if route.price else (None, None)
    quality = None if route.quality is None else f"{route.quality:.2f}"
    return route.name, route.provider, route.model, *map(dollars, rates), quality


def templates(name: str | None = None, /, *, shell: Shell) -> None:
    """List the team templates, or print one as TOML.

    Save it as a .toml file, edit it, and give that file to --template.

    Parameters
    ----------
    name
        The template to print.
    """
    if name is None:
        rows = [(each.name, each.title) for each in routing.TEMPLATES]
        return shell.show({"templates": routing.TEMPLATES}, lambda: table(("Name", "~Title"), rows))
    import tomlkit

    chosen, criteria = routing.template(name), tomlkit.array().multiline(True)
    criteria.extend(chosen.criteria)
    editable = {"task": tomlkit.string(f"{chosen.task}\n", multiline=True), "criteria": criteria}
    shell.show(
        {"task": chosen.task, "criteria": chosen.criteria},
        lambda: tomlkit.dumps(editable).splitlines(),
    )
