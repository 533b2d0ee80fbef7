"""The composition root, with `assembly`. Library, command line and tests all start here."""

import inspect
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast
from urllib.parse import unquote

from botledger.adapters import plugins, trimming
from botledger.adapters import settings as settings_file
from botledger.adapters.assembly import assemble
from botledger.adapters.settings.watch import Watch
from botledger.adapters.tools import tool
from botledger.adapters.vault import HomeVault
from botledger.application import intake, limits, recovery
from botledger.application.agents import subscriptions
from botledger.application.connectors.keeper import Keeper
from botledger.application.ids import new_id
from botledger.application.ledger import Ledger
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.clock import Clock, SystemClock
from botledger.application.ports.provider import Provider, ProviderFactory
from botledger.application.ports.store import Store
from botledger.application.ports.tool import Tool
from botledger.application.ports.vault import Vault
from botledger.application.routes import Routes
from botledger.application.settings import RouteSettings, Settings
from botledger.domain import book
from botledger.domain.book import BOOK, BOOK_ID
from botledger.domain.errors import BadInput, StoreError

STORE_FILE = "ledger.db"

Home = str | os.PathLike[str] | None


class Parts(TypedDict, total=False):
    """What a host application can pass in place of the settings file and the entry points."""

    settings: Settings | Mapping[str, Any] | None
    providers: Mapping[str, Provider | ProviderFactory] | None
    """By the name that routes give as their `provider`."""
    tools: Sequence[Tool | Callable[..., Any]]
    """Beside the built-in ones, for Bots to be granted."""
    store: Store | None
    vault: Vault | None
    clock: Clock | None
    folder: Home
    """Where coding CLIs work when a task names no folder. The default is an empty one."""


@asynccontextmanager
async def open(home: Home = None, **parts: Unpack[Parts]) -> AsyncIterator[Ledger]:
    """Open the ledger in `home`: by default BOTLEDGER_HOME, else the platform's data folder."""
    ledger = await start(home, **parts)
    try:
        yield ledger
    finally:
        await ledger.aclose()


async def start(
    home: Home = None,
    *,
    settings: Settings | Mapping[str, Any] | None = None,
    providers: Mapping[str, Provider | ProviderFactory] | None = None,
    tools: Sequence[Tool | Callable[..., Any]] = (),
    store: Store | None = None,
    vault: Vault | None = None,
    clock: Clock | None = None,
    folder: Home = None,
) -> Ledger:
    work_folder = None if folder is None else intake.folder(folder)
    path = settings_file.find_home(home)
    edited = Watch(path).edited if settings is None else lambda: None
    chosen = _settings(path, settings)
    connected = {name: _connect(name, r, providers or {}) for name, r in chosen.routes.items()}
    keeper = Keeper(HomeVault(path, chosen.vault) if vault is None else vault)
    rules = trimming.in_home(path)
    journal = Journal(store or open_store(path, chosen, clock))
    ledger = assemble(
        path,
        chosen,
        journal=journal,
        routes=Routes(chosen, connected, _secrets(chosen), edited, keeper.kept),
        keeper=keeper,
        clock=clock or SystemClock(),
        tools=[tool(each) if inspect.isroutine(each) else cast(Tool, each) for each in tools],
        rules=rules,
        work_folder=work_folder,
    )

    def begin(session: Session) -> None:
        session.execute(BOOK, BOOK_ID, book.begin, new_id())
        limits.apply(session, chosen.budget, "settings", None)
        subscriptions.apply(session, chosen.routes)

    try:
        await journal.write_if_needed(begin)
        with suppress(StoreError):  # A store that cannot be written can still be read.
            await journal.write_if_needed(recovery.recover)
    except BaseException:
        await ledger.aclose()
        raise
    return ledger


def open_store(home: Path, settings: Settings, clock: Clock | None = None) -> Store:
    location = settings.store or f"sqlite:{home / STORE_FILE}"
    store: Store = plugins.load("store", location.partition(":")[0])(location, clock)
    return store


def _settings(home: Path, given: Settings | Mapping[str, Any] | None) -> Settings:
    if given is None:
        return settings_file.load(home)
    if isinstance(given, Settings):
        return settings_file.check(given)
    return settings_file.from_mapping(given)


def _connect(
    name: str, route: RouteSettings, own: Mapping[str, Provider | ProviderFactory]
) -> Provider:
    try:
        found = own.get(route.provider) or plugins.load(
            "provider", route.provider, also_known=tuple(own)
        )
        is_factory = isinstance(found, type) or not hasattr(found, "complete")
        provider = found(route) if is_factory and callable(found) else found
    except BadInput as error:
        raise BadInput(f"routes.{name}: {error}") from error.__cause__
    if not all(hasattr(provider, m) for m in ("complete", "describe", "prepare", "aclose")):
        raise BadInput(f"routes.{name}: {route.provider} must subclass botledger.Provider.")
    return provider  # type: ignore[return-value]


def _secrets(settings: Settings) -> tuple[str, ...]:
    """Those that the settings point to. Providers add the ones that only they know of."""
    keys = (os.environ.get(route.api_key_env or "") for route in settings.routes.values())
    # Not urlsplit, which refuses some passwords that libpq takes, and quotes them as it does so.
    passwords = re.findall(r"://[^:/@]*:([^/@]*)@", f"{settings.store}/{settings.library}")
    passwords += re.findall(r"[?&]password=([^&]*)", settings.store or "")
    return tuple(filter(None, (*keys, *(unquote(each) for each in passwords))))
