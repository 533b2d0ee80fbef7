"""agent init, serve and revoke: the commands for the computer that is to be paired."""

import time
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import anyio
import attrs
from cyclopts import App, Parameter

from botledger.adapters.cli import consent, signals
from botledger.adapters.cli.layout import facts
from botledger.adapters.cli.shell import Shell
from botledger.adapters.extras import install_command
from botledger.domain.errors import BadInput

if TYPE_CHECKING:
    from botledger.adapters.agent.home import Home, Settings

app = App(name="agent", help="Let a ledger elsewhere use this computer.")

Folder = Annotated[str, Parameter(help="The agent's own folder, for its settings and keys.")]
_QUESTIONS = {
    "command": "Let Bots run commands, with all of your rights?",
    "browser": "Let Bots use a browser here?",
    "desktop": "Let the desktop be seen and controlled?",
}


@app.command
def init(
    dir: Folder,
    /,
    *,
    name: str | None = None,
    address: str | None = None,
    listen: str | None = None,
    port: int | None = None,
    folder: list[str] | None = None,
    no_folders: bool = False,
    command: Annotated[bool | None, Parameter(negative="--no-command")] = None,
    browser: Annotated[bool | None, Parameter(negative="--no-browser")] = None,
    desktop: Annotated[bool | None, Parameter(negative="--no-desktop")] = None,
    autostart: Annotated[bool | None, Parameter(negative="--no-autostart")] = None,
    new_token: bool = False,
    shell: Shell,
) -> None:
    """Set the agent up, and write its pairing file. With no options, at a terminal, it asks.

    A later run keeps whatever you do not change.

    Parameters
    ----------
    name
        What to call this computer. Default: its host name.
    address
        Where the ledger finds it. Default: 127.0.0.1, which only this computer reaches.
    listen
        The address to listen on, if it is another, as behind NAT.
    port
        Default: 8741.
    folder
        Approve a folder. May be repeated, and replaces the earlier ones.
    no_folders
        Approve none.
    command
        Allow commands. They have all of your rights, in any folder.
    browser
        Allow the browser tools.
    desktop
        Allow seeing and controlling the desktop.
    autostart
        Start the agent when you sign in, on Windows or under systemd.
    new_token
        Write a new pairing file, and shut the old one out.
    """
    from botledger.adapters.agent import autostart as starting

    if folder and no_folders:
        raise BadInput("--folder and --no-folders contradict each other. Give one.")
    home = _home(dir)
    given = {"name": name, "address": address, "listen": listen, "port": port}
    given |= {"command": command, "browser": browser, "desktop": desktop, "autostart": autostart}
    changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if folder or no_folders:
        changes["folders"] = folder or []
    before, registered = home.current(), starting.registered(home) is not None
    if not changes and not new_token:
        changes = _ask(shell, before, registered)
    at_sign_in = changes.pop("autostart", registered)
    settings = _changed(before, changes)
    home.save(settings, new_token=new_token)
    if at_sign_in:
        starting.register(home, desktop="desktop" in settings.allow)
    else:
        starting.unregister(home)
    _show(shell, home, settings, starting.registered(home))


@app.command
async def serve(dir: Folder, /, *, shell: Shell) -> None:
    """Run the agent until Ctrl-C, and show who connects and what they do."""
    home, stop = _home(dir), anyio.Event()
    from botledger.adapters.agent.server import serving

    def tell(line: str) -> None:
        shell.note(f"{time.strftime('%H:%M:%S')} {' '.join(line.splitlines())}")

    with signals.stopping(stop.set):
        async with serving(home, tell) as settings:
            host, allowed = settings.listen or settings.address, settings.capabilities
            line = f"Listening on {host}, port {settings.port}. Allowed: {_listed(allowed)}."
            value = {"host": host, "port": settings.port, "capabilities": allowed}
            shell.show(value, lambda: [line])
            await stop.wait()


@app.command
def revoke(dir: Folder, /, *, shell: Shell) -> None:
    """Shut the paired ledger out, from this side. Its desktop sessions end in a second or so."""
    home = _home(dir)
    home.settings()
    home.set_token(None)
    shell.show({"revoked": True}, lambda: ["Revoked. To pair again: `agent init DIR --new-token`."])


def _home(folder: str) -> "Home":
    from botledger.adapters.agent.home import Home

    if not all(map(find_spec, ("cryptography", "mss", "pynput", "simplejpeg", "websockets"))):
        raise BadInput(f"The agent is not installed. Run: {install_command('agent')}")
    return Home(folder)


def _changed(before: "Settings", changes: dict[str, Any]) -> "Settings":
    from botledger.adapters.agent.home import OptIn

    allow = tuple(each for each in get_args(OptIn) if changes.pop(each, each in before.allow))
    if "folders" in changes:
        if not all(each.strip() for each in changes["folders"]):
            raise BadInput("A folder's name is empty. Give its path.")
        paths = (str(Path(each).expanduser().resolve()) for each in changes["folders"])
        changes["folders"] = tuple(dict.fromkeys(paths))
    return attrs.evolve(before, allow=allow, **changes)


def _ask(shell: Shell, now: "Settings", registered: bool) -> dict[str, Any]:
    """Nothing, if there is nobody to ask."""

    def line(question: str, default: object) -> str:
        return consent.read_line(shell, (), f"{question} [{default}] ") or str(default)

    def yes(question: str, default: bool) -> bool:
        while (said := line(question, "yes" if default else "no").lower()) not in _YES + _NO:
            shell.note("Answer yes or no.")
        return said in _YES

    prompt = f"Address at which the ledger finds this computer [{now.address}] "
    if (address := consent.read_line(shell, ["Enter keeps what is shown."], prompt)) is None:
        return {}
    while not (port := line("Port", now.port)).isdecimal():
        shell.note("The port is a number.")
    folders = [each for each in now.folders if yes(f"Keep {each} approved?", True)]
    while more := consent.read_line(shell, (), "A folder to approve, or Enter to go on: "):
        folders.append(more.strip("\"'"))  # A file manager's "Copy as path" adds quotes.
    answers = {name: yes(question, name in now.allow) for name, question in _QUESTIONS.items()}
    answers["autostart"] = yes("Start the agent when you sign in?", registered)
    return {"address": address or now.address, "port": int(port), "folders": folders, **answers}


_YES, _NO = ("y", "yes"), ("n", "no")


def _show(shell: Shell, home: "Home", settings: "Settings", unit: Path | None) -> None:
    file = str(home.pairing_file) if home.pairing_file.exists() else None
    value = {
        "name": settings.name,
        "address": settings.address,
        "port": settings.port,
        "folders": settings.folders,
        "capabilities": settings.capabilities,
        "pairing_file": file,
        "autostart": unit and str(unit),
    }
    pairs = [
        ("Address", f"{settings.address}, port {settings.port}"),
        ("Folders", _listed(settings.folders)),
        ("Allowed", _listed(settings.capabilities)),
        ("At sign-in", unit and str(unit)),
        ("Pairing file", file or "none here; --new-token writes another"),
    ]
    steps = ["Start the agent with `botledger agent serve DIR`."]
    if file:
        steps += ["The pairing file is a secret. Move it to the ledger's computer, and give it to"]
        steps += ["`botledger computer add` there."]
    shell.show(value, lambda: [*facts(pairs), "", *steps])


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names) or "none"
