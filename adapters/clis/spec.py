"""What is known about a coding CLI, as data.

In arguments and variables, {prompt}, {prompt_file}, {folder}, {scratch}, {model}, {effort} and
{ceiling} are filled in. A tool that takes neither of the first two gets the prompt on its stdin.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from attrs import field, frozen

from botledger.adapters.clis.readers.base import Reader
from botledger.application.settings import RouteSettings

if TYPE_CHECKING:
    from botledger.adapters.clis.provider import CliProvider


@frozen
class Mode:
    """What holds a tool to reading, or lets it edit."""

    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(factory=dict)
    files: Mapping[str, str] = field(factory=dict)
    """Texts by name, to be put in {scratch}."""


@frozen(kw_only=True)
class Login:
    """How to ask a tool who is logged in, and patterns for its answer, tried in this order."""

    args: tuple[str, ...]
    logged_out: str | None = None
    api_key: str | None = None
    logged_in: str | None = None


@frozen(kw_only=True)
class Cli:
    """A tool. It is also the factory that a `botledger.providers` entry point names."""

    name: str
    program: str
    reader: type[Reader]
    args: tuple[str, ...]
    read_only: Mode | None = None
    """None where nothing is known to stop its writing. It is then refused read-only work."""
    edit: Mode | None = None
    model: tuple[str, ...] = ()
    effort: tuple[str, ...] = ()
    effort_names: Mapping[str, str] = field(factory=dict)
    """Where its word for a level is not ours."""
    ceiling: tuple[str, ...] = ()
    """The arguments that set its own spending limit."""
    inherits: tuple[str, ...] = ()
    """Variables that say where its settings are. They must hold no key."""
    key_variable: str | None = None
    url_variable: str | None = None
    vendor: str | None = None
    """Whose price list applies to its models."""
    version: tuple[str, ...] = ("--version",)
    login: Login | None = None
    install: str | None = None
    """The makers' shell command."""
    tested: tuple[str, ...] = ()
    """The versions that were really run. With none, it is unverified."""
    majors: Mapping[str, "Cli"] = field(factory=dict)
    """Major versions that must be driven differently."""

    def __call__(self, settings: RouteSettings) -> "CliProvider":
        from botledger.adapters.clis.provider import CliProvider

        return CliProvider(self, settings)
