"""A route through a coding CLI: a tool, with the route's settings laid over it."""

import os
import re
import shutil
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import anyio
from attrs import evolve, field, frozen

from botledger.adapters.clis import detect, launch
from botledger.adapters.clis.readers.base import Job
from botledger.adapters.clis.run import Run
from botledger.adapters.clis.spec import Cli
from botledger.adapters.files import structure
from botledger.adapters.processes import environment
from botledger.adapters.providers.efforts import known_efforts
from botledger.application.ports.provider import ModelFacts, OnText, Provider, Unbilled
from botledger.application.settings import RouteSettings
from botledger.domain.call import Call, Errand, Reply
from botledger.domain.errors import BadInput
from botledger.domain.money import plain
from botledger.domain.pricing import Price
from botledger.domain.route import Agent

ASKING_S = 5.0
"""How long a first run waits for a tool to say its version or its login."""

# What a tool needs to find its settings and its keyring, and to get through a proxy.
_INHERITED = (
    "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
    "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
)  # fmt: skip
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_API_KEY = re.compile(r"(API_?KEY|_AUTH_TOKEN)$", re.IGNORECASE)
_SECRET = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)


@frozen(kw_only=True)
class Options:
    env: dict[str, str] = field(factory=dict)
    pass_env: tuple[str, ...] = ()
    model: str | None = None
    """The tool's name for the route's model."""


def without_api_keys(env: Mapping[str, str], also: str | None = None) -> dict[str, str]:
    return {name: v for name, v in env.items() if name != also and not _API_KEY.search(name)}


class CliProvider(Provider):
    def __init__(self, cli: Cli, settings: RouteSettings) -> None:
        self.cli, self.settings = cli, settings
        self._options = structure(settings.options, Options, "options")
        self._model = self._options.model or settings.model
        self._subscribed = settings.billing == "subscription"
        self._driven_as: Cli | None = None
        self._check()

    def describe(self) -> ModelFacts:
        cli, model, env = self.cli, self.settings.model, self.environment()
        price = self._dearest_price()
        return ModelFacts(
            model="default",
            price=price,
            efforts=known_efforts(model) if model and cli.effort else None,
            unavailable=self.unavailable(),
            prepare_s=ASKING_S + 10,  # With time to end a tool that never answers.
            agent=Agent(
                billing="subscription" if self._subscribed else "api",
                cannot_read=self.cannot(edit=False),
                cannot_edit=self.cannot(edit=True),
                ceiling=self._ceiling(self.settings.price or price),
            ),
            secrets=tuple(value for name, value in env.items() if _SECRET.search(name)),
        )

    async def prepare(self) -> None:
        """The few questions that must be answered before a first run."""
        if self._driven_as or not (program := self.program):
            return
        cli, env = self.cli, self.environment()
        with anyio.move_on_after(ASKING_S):  # No answer is unknown, which blocks nothing.
            if self._subscribed and cli.login and cli.login.api_key:
                state = await detect.login(program, env, cli.login)
                if state == "api-key":
                    raise Unbilled(self.wrong_login(state) or "")
            if cli.majors and (found := await detect.version(program, env, cli.version)):
                cli = cli.majors.get(found.partition(".")[0], cli)
        self._driven_as = cli

    async def complete(self, call: Call, on_text: OnText) -> Reply:
        errand = call.errand or Errand()
        if why := self.unavailable() or self.cannot(errand.edit):
            raise Unbilled(why)
        await self.prepare()
        with TemporaryDirectory(prefix="botledger-", ignore_cleanup_errors=True) as scratch:
            try:
                run = self._run(call, errand, Path(scratch))
            except OSError as error:
                raise Unbilled(f"{self.cli.name} cannot be started: {error}.") from None
            return await run.finish(on_text)

    @property
    def program(self) -> str | None:
        """As a full path, since the tool runs in another folder."""
        found = shutil.which(os.path.expanduser(self.settings.command or self.cli.program))  # noqa: PTH111
        return found and os.fspath(Path(found).absolute())

    def environment(self) -> dict[str, str]:
        cli, settings = self.cli, self.settings
        env = environment(*_INHERITED, *cli.inherits, *self._options.pass_env) | self._options.env
        if settings.base_url and cli.url_variable:
            env[cli.url_variable] = settings.base_url
        if self._subscribed:
            return without_api_keys(env, settings.api_key_env)
        if settings.api_key_env and self._key:
            env |= dict.fromkeys(filter(None, (settings.api_key_env, cli.key_variable)), self._key)
        return env

    def unavailable(self) -> str | None:
        if self.program is None and self.settings.command:
            return f"{self.settings.command} is not a program. Correct the route's command."
        if self.program is None:
            remedy = f"Run `botledger tools install {self.cli.name}`, or give"
            return (
                f"{self.cli.program} is not on PATH. {remedy if self.cli.install else 'Give'} "
                "its path as the route's command."
            )
        if self.settings.api_key_env and not self._subscribed and not self._key:
            return f"{self.settings.api_key_env} is not set. Put the key in it."
        return None

    def cannot(self, edit: bool) -> str | None:
        """Why the tool has no such mode."""
        if edit:
            return None if self.cli.edit else f"{self.cli.name} cannot edit. Use another route."
        if self.cli.read_only:
            return None
        return f"{self.cli.name} cannot be kept from writing. Use edit mode, or another route."

    def wrong_login(self, state: detect.LoginState) -> str | None:
        name = self.cli.name
        if state == "logged-out" and (self._subscribed or not self._key):
            return f"{name} is not logged in. Run `botledger tools terminal {name}` and log in."
        if state == "api-key" and self._subscribed:
            return (
                f"{name} is logged in with an API key, so its runs cost money. Log in with the "
                'subscription, or set billing = "api".'
            )
        return None

    @property
    def _key(self) -> str:
        return os.environ.get(self.settings.api_key_env or "", "").strip()

    def _run(self, call: Call, errand: Errand, scratch: Path) -> Run:
        cli = self._driven_as or self.cli
        mode = cli.edit if errand.edit else cli.read_only
        folder = Path(errand.folder or scratch / "empty").absolute()
        if errand.folder is None:
            folder.mkdir()
        assert mode
        chosen = {
            "model": self._model,
            "effort": call.effort and cli.effort_names.get(call.effort, call.effort),
            "ceiling": None if errand.ceiling_usd is None else plain(errand.ceiling_usd),
        }
        job = Job(
            prompt=launch.prompt(call), folder=os.fspath(folder), edit=errand.edit, scratch=scratch
        )
        given = {name: value for name, value in chosen.items() if value}
        how = launch.launch(cli, mode, self.program or "", self.environment(), job, given)
        return Run(cli.name, how, cli.reader(job), errand, self._priced)

    def _priced(self, reply: Reply) -> Reply:
        """Only the list price of the one model that the tool names can apply, never the route's."""
        if self._subscribed:  # What a tool then reports is what the API would have cost.
            return evolve(reply, reported_usd=None, unlisted=True)
        price = None
        if self._listed and reply.model and reply.usage and reply.reported_usd is None:
            from botledger.adapters.providers import catalogue

            price = catalogue.list_price(self._listed, reply.model, time.time(), {})
            if price and price.above and reply.usage.prompt > price.above.prompt_tokens:
                price = None  # The run's total does not show which of its requests were long.
        return evolve(reply, price=price, unlisted=True)

    @cached_property
    def _listed(self) -> str | None:
        return None if self._subscribed or self.settings.price else self.cli.vendor

    def _dearest_price(self) -> Price | None:
        if not (self._listed and self.settings.model):
            return None
        from botledger.adapters.providers import catalogue

        return catalogue.dearest_price(self._listed, self.settings.model, time.time())

    def _ceiling(self, price: Price | None) -> Literal["own-limit", "watched", "afterwards"]:
        if self.cli.ceiling:
            return "own-limit"
        reader = self.cli.reader
        return "watched" if reader.costs_steps or (reader.counts_steps and price) else "afterwards"

    def _check(self) -> None:
        cli, settings, options = self.cli, self.settings, self._options
        if settings.base_url and not cli.url_variable:
            raise BadInput(f"{cli.name} takes no base_url. Set the address in its own settings.")
        if settings.efforts and not cli.effort:
            raise BadInput(f"{cli.name} cannot be told an effort. Remove efforts.")
        if self._model and self._model.startswith("-"):
            raise BadInput("A model's name cannot begin with a dash.")
        if "\0" in "".join([settings.command or "", self._model or "", *options.env.values()]):
            raise BadInput("A command, a model or a variable cannot hold a NUL character.")
        ours = {name for mode in (cli.read_only, cli.edit) if mode for name in mode.env}
        for name in (*options.env, *options.pass_env):
            if not _VARIABLE.fullmatch(name):
                raise BadInput("options.env and options.pass_env take names such as MY_SETTING.")
            if name in ours:
                raise BadInput(
                    f"options cannot set {name}, which decides what {cli.name} may write. "
                    "Use the tool's own settings file."
                )
        for name in filter(_SECRET.search, options.env):
            raise BadInput(
                f"options.env.{name} is refused: settings hold no keys. Name the variable in "
                "api_key_env or options.pass_env."
            )
