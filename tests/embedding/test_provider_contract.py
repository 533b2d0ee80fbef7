"""Our own providers pass the contract that we give to others, and bad ones do not."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest
from attrs import evolve

import botledger
from botledger import OutcomeUnknown, Reply, RouteSettings, Unbilled, Usage
from botledger.adapters import plugins
from botledger.adapters.local import LocalModel
from botledger.adapters.local.server import Endpoint
from botledger.testing import ProviderContract, ScriptedProvider
from tests.support import llama
from tests.support.outside import missing
from tests.support.standin import Fault

EXAMPLE = Path(__file__).parents[2] / "docs/examples/botledger-acme"

FAULTS = {
    "answers": None,
    "omits-usage": Fault("no_usage"),
    "is-busy": Fault.status(429),
    "breaks": Fault("cut"),
    "hangs": Fault("stall"),
}


class OnTheStandIn(ProviderContract):
    def stage(self, scene):
        self.server.script(*[FAULTS[scene]] * 10)

    def received(self):
        return self.server.calls

    def unfinished(self):
        return self.server.in_flight

    def over_http(self, dialect):
        url = self.server.base_url(dialect)
        route = RouteSettings(provider=dialect, model=self.model, base_url=url)
        return plugins.load("provider", dialect)(route)


class TestDialects(OnTheStandIn):
    @pytest.fixture(autouse=True, params=["openai-chat", "openai-responses", "anthropic", "gemini"])
    def _dialect(self, request, server):
        self.dialect, self.server = request.param, server

    def connect(self, scene):
        self.stage(scene)
        return self.over_http(self.dialect)


class TestEmbeddedModel(OnTheStandIn):
    """The real model answers. It cannot be told to fail, so the stand-in does that for it."""

    @pytest.fixture(autouse=True)
    def _parts(self, server, monkeypatch):
        self.server, self.monkeypatch = server, monkeypatch

    def connect(self, scene):
        async def ready():
            return Endpoint(self.server.url, "key")

        if scene == "answers":
            llama.started(llama.SPEC.model)
        else:
            self.stage(scene)
            stand_in = SimpleNamespace(ready=ready)
            self.monkeypatch.setattr(
                "botledger.adapters.local.provider.server_for", lambda _: stand_in
            )
        return LocalModel(RouteSettings(**llama.ROUTE))


class TestScriptedProvider(ProviderContract):
    hanging = 0

    def connect(self, scene):
        turns = {
            "answers": "One, two, three.",
            "omits-usage": Reply("One"),
            "is-busy": Unbilled("Busy.", retryable=True),
            "breaks": OutcomeUnknown("Cut."),
            "hangs": self.hang,
        }
        self.provider = ScriptedProvider(otherwise=turns[scene])
        return self.provider

    async def hang(self, _):
        self.hanging += 1
        try:
            await anyio.sleep_forever()
        finally:
            self.hanging -= 1

    def received(self):
        return len(self.provider.calls)

    def unfinished(self):
        return self.hanging


async def retries(complete, call, on_text):
    with suppress(Exception):
        return await complete(call, on_text)
    return await complete(call, on_text)


async def swallows_cancellation(complete, call, on_text):
    with suppress(anyio.get_cancelled_exc_class()):
        return await complete(call, on_text)
    return Reply("")


async def cannot_be_cancelled(complete, call, on_text):
    with anyio.CancelScope(shield=True):
        return await complete(call, on_text)


async def invents_zero_usage(complete, call, on_text):
    reply = await complete(call, on_text)
    return evolve(reply, usage=reply.usage or Usage(0, 0))


async def calls_every_failure_free(complete, call, on_text):
    try:
        return await complete(call, on_text)
    except OutcomeUnknown as error:
        raise Unbilled(str(error)) from None


async def ignores_the_limit(complete, call, on_text):
    return await complete(evolve(call, max_output_tokens=1000), on_text)


@pytest.mark.parametrize(
    ("vice", "test", "advice"),
    [
        (retries, "a_refusal_is_unbilled_and_is_not_retried", "Never retry"),
        (retries, "a_broken_reply_is_not_called_free_and_is_not_retried", "Never retry"),
        (swallows_cancellation, "cancelling_ends_the_request", "Let a cancellation through"),
        (cannot_be_cancelled, "cancelling_ends_the_request", "Let a cancellation through"),
        (invents_zero_usage, "missing_usage_is_unknown_not_zero", "never zero"),
        (
            calls_every_failure_free,
            "a_broken_reply_is_not_called_free_and_is_not_retried",
            "billed",
        ),
        (ignores_the_limit, "it_sends_the_output_limit_and_reports_the_cut", "output limit"),
    ],
)
def test_the_contract_catches(server, vice, test, advice):
    class Vicious(OnTheStandIn):
        patience_s = 1 if vice is cannot_be_cancelled else 60

        def connect(self, scene):
            self.server = server
            self.stage(scene)
            provider = self.over_http("openai-chat")
            honest = provider.complete
            provider.complete = lambda call, on_text: vice(honest, call, on_text)
            return provider

    with pytest.raises(AssertionError, match=advice):
        getattr(Vicious(), f"test_{test}")()


def test_the_example_uses_only_public_names():
    source = (EXAMPLE / "botledger_acme.py").read_text()
    assert re.findall(r"^(?:from|import) botledger.*", source, re.M) == ["import botledger as bl"]
    assert set(re.findall(r"\bbl\.(\w+)", source)) <= set(botledger.__all__)


def test_the_example_installs_and_passes_the_contract_and_a_real_run(tmp_path):
    def run(*command, **env):
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    if not shutil.which("uv"):
        missing("uv is not installed.")
    shutil.copytree(EXAMPLE, tmp_path / "source")
    shutil.copy(
        EXAMPLE / "test_acme.py", tmp_path
    )  # Away from the source: it must use the install.
    target = ("--python", sys.executable, "--target", "site")
    run("uv", "pip", "install", "--no-deps", *target, "./source")
    report = run(sys.executable, "-m", "pytest", "test_acme.py", PYTHONPATH=str(tmp_path / "site"))
    promised = [name for name in dir(ProviderContract) if name.startswith("test_")]
    assert f" {len(promised) + 1} passed" in report
