"""The home folder and its `botledger.toml`. To write that file, see `edit`."""

import os
import tomllib
from decimal import Decimal
from pathlib import Path

from attrs import evolve

from botledger.adapters.files import read_text
from botledger.adapters.settings.checks import check, from_mapping
from botledger.application.settings import RouteSettings, Settings
from botledger.domain.errors import BadInput

__all__ = ["FILE_NAME", "check", "find_home", "from_mapping", "load", "parse"]

FILE_NAME = "botledger.toml"
MAX_FILE_BYTES = 4 * 2**20


def find_home(home: str | os.PathLike[str] | None = None) -> Path:
    """The folder named, else `BOTLEDGER_HOME`, else the platform's data folder. None is created."""
    if home == "":  # An unset shell variable. Falling back would spend from another budget.
        raise BadInput("The home folder's name is empty. Name a folder, or leave the option out.")
    named = home or os.environ.get("BOTLEDGER_HOME")
    if not named:
        from platformdirs import user_data_path

        return user_data_path("botledger", appauthor=False)
    # Absolute, so that the ledger stays put when the host changes directory.
    return Path(os.path.expanduser(named)).absolute()  # noqa: PTH111 (Path's raises for "~typo")


def load(home: Path) -> Settings:
    """With no file, the only route is the embedded model. With one, only those that it lists."""
    path = home / FILE_NAME
    try:
        path.lstat()
    except FileNotFoundError:
        return Settings(routes={"local": RouteSettings(provider="local")})
    except OSError as error:
        raise BadInput(f"Cannot use {home} as home: {error.strerror}. Choose another.") from None
    settings = parse(read_text(path, max_bytes=MAX_FILE_BYTES), path)
    routes = {name: _anchored(route, home) for name, route in settings.routes.items()}
    return evolve(settings, routes=routes)


def parse(text: str, path: Path) -> Settings:
    """The settings that `text` spells. Errors begin with `path`."""
    try:
        data = tomllib.loads(text, parse_float=Decimal)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except (ValueError, ArithmeticError, RecursionError):
        raise BadInput(f"{path} has a value too large or too deeply nested. Remove it.") from None
    try:
        return from_mapping(data)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _anchored(route: RouteSettings, home: Path) -> RouteSettings:
    """A path in the file means the same wherever the command is run."""
    model = route.model or ""
    if route.provider == "local" and model.lower().endswith(".gguf") and model[0] != "~":
        return evolve(route, model=str(home / model))
    if route.command and "/" in route.command and route.command[0] != "~":
        return evolve(route, command=str(home / route.command))
    return route
