"""Which tools this machine has, and what each is ready for."""

from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import entry_points

import anyio
from attrs import frozen

from botledger.adapters import plugins
from botledger.adapters.clis import custom, detect
from botledger.adapters.clis.provider import CliProvider
from botledger.adapters.clis.registry import BUILT_IN
from botledger.adapters.clis.spec import Cli
from botledger.application.settings import RouteSettings, Settings
from botledger.domain.errors import BadInput


@frozen
class Readiness:
    ready: bool
    reason: str | None


@frozen(kw_only=True)
class Standing:
    name: str
    route: str | None
    path: str | None
    version: str | None
    tested: tuple[str, ...]
    login: detect.LoginState
    read_only: Readiness
    edit: Readiness
    install: str | None


def known() -> dict[str, Cli]:
    """The built-in tools, then those of other packages, by the name that a route gives."""
    found = {cli.name: cli for cli in BUILT_IN}
    for point in entry_points(group="botledger.providers"):
        if not point.module.startswith("botledger.adapters."):
            with suppress(BadInput):  # A route that names it will say what is wrong.
                if isinstance(cli := plugins.load("provider", point.name), Cli):
                    found[point.name] = cli
    return found


def routed(settings: Settings) -> dict[str, CliProvider]:
    """The routes that go through a tool, by their names."""
    factories: dict[str, Callable[[RouteSettings], CliProvider]]
    factories, found = {**known(), "cli": custom.cli, "acp": custom.acp}, {}
    for name, route in settings.routes.items():
        if route.provider in factories:
            try:
                found[name] = factories[route.provider](route)
            except BadInput as error:
                raise BadInput(f"routes.{name}: {error}") from None
    return found


async def survey(settings: Settings) -> list[Standing]:
    """Each route's tool as that route runs it, then every other tool. All are asked at once."""
    routes = routed(settings)
    used = {provider.settings.provider for provider in routes.values()}
    rest = (cli(RouteSettings(provider=name)) for name, cli in known().items() if name not in used)
    subjects = [*routes.items(), *((None, provider) for provider in rest)]
    found: dict[int, Standing] = {}

    async def look(at: int) -> None:
        found[at] = await standing(*subjects[at])

    async with anyio.create_task_group() as tasks:
        for at in range(len(subjects)):
            tasks.start_soon(look, at)
    return [found[at] for at in range(len(subjects))]


async def standing(route: str | None, provider: CliProvider) -> Standing:
    cli, program, env = provider.cli, provider.program, provider.environment()
    version = await detect.version(program, env, cli.version) if program else None
    login = await detect.login(program, env, cli.login) if program else "unknown"

    def readiness(edit: bool) -> Readiness:
        reason = provider.unavailable() or provider.cannot(edit) or provider.wrong_login(login)
        return Readiness(reason is None, reason)

    return Standing(
        name=cli.name,
        route=route,
        path=program,
        version=version,
        tested=cli.tested,
        login=login,
        read_only=readiness(edit=False),
        edit=readiness(edit=True),
        install=cli.install,
    )
