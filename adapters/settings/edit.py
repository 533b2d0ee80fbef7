"""Writing `botledger.toml`: the starter file, and adding routes without losing a comment."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock

from botledger.adapters.files import child, read_text
from botledger.adapters.settings import FILE_NAME, MAX_FILE_BYTES, from_mapping, parse
from botledger.application.drafts import replacing
from botledger.domain.errors import BadInput
from botledger.domain.money import plain

STARTER = """\
# botledger's settings. Amounts are US dollars, and prices are per million tokens.

# store = "postgresql://localhost/botledger"  # The default is SQLite in this folder.

[budget]
# Deleting a line leaves its limit in force. "none" lifts it, and 0 forbids paid work.
daily_usd = 5
monthly_usd = 50
# task_usd = 1
# timezone = "Asia/Tokyo"  # Where days and months begin. The default is UTC.

# [budget.scopes."tenant:*"]  # Each tenant's own limits. "tenant:acme" sets one tenant's.
# daily_usd = 1

# Only the routes listed here are used, and a key is read only if a route needs it.

# [routes.flash]
# provider = "deepseek"  # A preset knows its address and its key's variable.
# model = "deepseek-flash"

# [routes.mine]
# provider = "openai-chat"
# model = "my-model"
# base_url = "http://127.0.0.1:8000/v1"
# api_key_env = "MY_KEY"  # The variable's name, never the key.
# price = { input = 1, output = 5 }

[routes.local]
provider = "local"  # A small model that runs on this machine for free.
"""


def create(home: Path) -> Path:
    """Write the starter file, and never over an existing one."""
    with _editing(home) as path:
        if os.path.lexists(path):
            raise BadInput(f"{path} already exists. Edit it, or choose another home folder.")
        _replace(path, STARTER)
    return path


def add_routes(home: Path, routes: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Add routes, each shaped like its table in the file, and return the names that were new.

    A home with no file gets the starter first. A route that is already there is never changed.
    """
    wanted = from_mapping({"routes": routes}).routes
    with _editing(home) as path:
        text = read_text(path, max_bytes=MAX_FILE_BYTES) if os.path.lexists(path) else STARTER
        present = parse(text, path).routes
        for name, route in wanted.items():
            if present.get(name, route) != route:
                at = child("routes", name)
                raise BadInput(f"{path} already has a different {at}. Edit it, or rename one.")
        new = [name for name in wanted if name not in present]
        document = tomlkit.parse(text)
        tables = document.setdefault("routes", tomlkit.table(is_super_table=True))
        for name in new:
            tables[name] = _entries(routes[name])
        text = tomlkit.dumps(document)
        if parse(text, path).routes != present | wanted:
            raise BadInput(f"The layout of {path} hides where routes go. Add them in an editor.")
        _replace(path, text)
    return new


def _entries(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _toml(value) for key, value in table.items() if value is not None}


def _toml(value: Any) -> Any:
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update(_entries(value))
        return table
    return tomlkit.value(plain(value)) if isinstance(value, Decimal) else value


@contextmanager
def _editing(home: Path) -> Iterator[Path]:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home / f".{FILE_NAME}.lock"):
            yield home / FILE_NAME
    except OSError as error:
        raise BadInput(f"Cannot write in {home}: {error.strerror}. Choose another home.") from None


def _replace(path: Path, text: str) -> None:
    """A link stays a link. A new file is private, since the store's URL may hold a password."""
    target = path.resolve()
    with replacing(target, f".{target.name}.new", mode=0o600, keep_mode=True) as stream:
        stream.write(text.replace("\n", os.linesep).encode())
