"""Auditing without opening a ledger. Given a file, these need no home, settings, keys or network.

Given none, they read the store of `home`, and change nothing in it, however damaged it is.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime

from botledger.adapters import bootstrap
from botledger.adapters import settings as settings_file
from botledger.adapters.bootstrap import STORE_FILE, Home
from botledger.application import intake
from botledger.application.audit import explaining, files, replaying, restoring, source, verifying
from botledger.application.audit.explaining import Explanation
from botledger.application.audit.files import File
from botledger.application.audit.jsonl import Exported
from botledger.application.audit.replaying import Replay
from botledger.application.audit.source import Checkpoint, Source, Stored
from botledger.application.audit.verifying import Verification
from botledger.application.settings import Settings
from botledger.domain.errors import BadInput


def verify(
    path: File | None = None, *, checkpoint: Checkpoint | str | None = None, home: Home = None
) -> Verification:
    """Check the chain, the accounts and the texts. A failure is returned, not raised."""
    with _source(path, home) as log:
        return verifying.verify(log, checkpoint)


def replay(
    path: File | None = None, *, at: datetime | None = None, tasks: bool = True, home: Home = None
) -> Replay:
    """Totals and task states as of `at`. Without `tasks`, memory does not grow with the log."""
    with _source(path, home) as log:
        return replaying.replay(log, at, tasks=tasks)


def explain(path: File | None, id: str, *, home: Home = None) -> Explanation:
    with _source(path, home) as log:
        return explaining.explain(log, id)


def checkpoint(*, home: Home = None) -> Checkpoint:
    with _stored(home) as log:
        return source.head(log)


def export(path: File, *, text: bool = True, home: Home = None) -> Exported:
    with _stored(home) as log:
        return files.export(log, path, text=text)


def restore(
    path: File,
    *,
    home: Home = None,
    store: str | None = None,
    checkpoint: Checkpoint | str | None = None,
    actor: str | None = None,
) -> Checkpoint:
    """Import an export into an empty store, which then spends nothing until it is activated.

    `store` is a value for the setting of that name, in place of the home's own.
    """
    who, folder = intake.actor(actor), settings_file.find_home(home)
    settings = settings_file.check(Settings(store=store)) if store else settings_file.load(folder)
    with files.opened(path) as log:
        vetted = restoring.vet(log, checkpoint)
    where = "its botledger tables" if settings.store else f"{folder / STORE_FILE}*"
    with files.opened(path) as log, closing(bootstrap.open_store(folder, settings)) as target:
        restoring.restore(log, vetted, target, where, who)
    return vetted


@contextmanager
def _source(path: File | None, home: Home) -> Iterator[Source]:
    with _stored(home) if path is None else files.opened(path) as log:
        yield log


@contextmanager
def _stored(home: Home) -> Iterator[Stored]:
    folder = settings_file.find_home(home)
    settings = settings_file.load(folder)
    if settings.store is None and not (folder / STORE_FILE).exists():
        raise BadInput(f"{folder} has no ledger. Name an export, or another home with --home.")
    with closing(bootstrap.open_store(folder, settings)) as store, source.stored(store) as log:
        yield log
