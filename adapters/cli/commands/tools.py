"""tools and its subcommands: the vendors' coding CLIs. None of them opens the ledger."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from cyclopts import App, Parameter

from botledger.adapters import settings
from botledger.adapters.cli import consent
from botledger.adapters.cli.layout import paragraph, table
from botledger.adapters.cli.shell import DID_NOT_SUCCEED, SUCCEEDED, Shell
from botledger.adapters.clis import survey
from botledger.adapters.clis.provider import without_api_keys
from botledger.application.settings import RouteSettings, Settings
from botledger.domain.errors import BadInput, Refused, suggest

_STDERR = 2

app = App(name="tools", help="List, install or open the vendors' coding CLIs.")


@app.default
async def tools(*, shell: Shell) -> None:
    """List the coding CLIs, with each one's version, login and readiness."""
    found = await survey.survey(_settings(shell))
    shell.show({"tools": found}, lambda: _listing(found))


@app.command
def install(
    name: str, /, *, yes: Annotated[bool, Parameter(alias="-y")] = False, shell: Shell
) -> int:
    """Show the makers' command that installs a tool, and run it if you agree.

    Parameters
    ----------
    name
        The tool, as `botledger tools` lists it.
    yes
        Do not ask.
    """
    known = survey.known()
    if (cli := known.get(name.lower())) is None:
        raise BadInput(f"Unknown tool {name!r:.60}. {suggest(name, known)}")
    if cli.install is None:
        raise Refused(f"No command from the makers of {cli.name} is known. Follow their manual.")
    shown = [f"This runs, as you: {cli.install}"]
    if yes:
        shell.note(*shown)
    elif not _agreed(shell, shown):
        raise consent.NotConfirmed(f"Nothing was installed. Add --yes to run: {cli.install}")
    status = subprocess.run(
        ["bash", "-o", "pipefail", "-c", cli.install],
        env=without_api_keys(os.environ),
        stdout=_STDERR,
        check=False,
    ).returncode
    done = f"Installed. Log in with `botledger tools terminal {name}`."
    shell.show(
        {"name": cli.name, "command": cli.install, "status": status},
        lambda: [f"The command failed with status {status}." if status else done],
    )
    return DID_NOT_SUCCEED if status else SUCCEEDED


@app.command
def terminal(name: str, /, *words: str, workdir: str = ".", shell: Shell) -> None:
    """Open a tool's own interactive session. No limit applies, and nothing is recorded.

    Parameters
    ----------
    name
        A route, or a tool as `botledger tools` lists it.
    words
        Arguments for the tool, after `--`.
    workdir
        The folder to open it in.
    """
    if shell.json:
        raise BadInput("A terminal session has no JSON. Leave out --json.")
    routes, known = survey.routed(_settings(shell)), survey.known()
    for provider in list(routes.values()):
        routes.setdefault(provider.settings.provider, provider)
    if name not in routes and name.lower() not in known:
        raise BadInput(f"Unknown tool or route {name!r:.60}. {suggest(name, {*routes, *known})}")
    provider = routes.get(name) or known[name.lower()](RouteSettings(provider=name))
    if (program := provider.program) is None:
        raise Refused(str(provider.unavailable()))
    try:
        os.chdir(workdir)
    except OSError as error:
        raise BadInput(f"Cannot open {workdir}: {error.strerror}. Name a folder.") from None
    shell.note(f"Opening {provider.cli.name}. botledger neither limits nor records this session.")
    sys.stdout.flush()
    env = without_api_keys(os.environ, provider.settings.api_key_env) | provider.environment()
    os.execve(program, [program, *words], env | {"PWD": os.getcwd()})  # noqa: PTH109


def _settings(shell: Shell) -> Settings:
    return settings.load(settings.find_home(shell.home))


def _agreed(shell: Shell, lines: list[str]) -> bool:
    with suppress(consent.NotConfirmed):
        return consent.ask(shell, lines)
    return False


def _listing(found: list[survey.Standing]) -> Iterator[str]:
    yield from table(("Tool", "Route", "~Version", "Login", "Read-only", "Edit"), map(_row, found))
    shown = [tool for tool in found if tool.path or tool.route]
    reasons = (mode.reason for tool in shown for mode in (tool.read_only, tool.edit))
    notes = list(dict.fromkeys(filter(None, reasons)))
    if len(shown) < len(found):
        notes.append("`botledger tools install NAME` shows how to install a tool.")
    if notes:
        yield ""
    for note in notes:
        yield from paragraph(note)


def _row(tool: survey.Standing) -> tuple[object, ...]:
    if tool.path is None:
        return tool.name, tool.route, "not installed", None, "no", "no"
    version = tool.version or "unknown"
    if version not in tool.tested:
        version += " (unverified)"
    ready = ("ready" if mode.ready else "no" for mode in (tool.read_only, tool.edit))
    return tool.name, tool.route, version, tool.login.replace("-", " "), *ready
