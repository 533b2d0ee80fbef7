"""The `local` provider."""

import os
from importlib.util import find_spec
from pathlib import Path

from attrs import evolve, frozen

from botledger.adapters.extras import install_command
from botledger.adapters.files import structure
from botledger.adapters.local.models import CONTEXT_TOKENS, DEFAULT_MODEL, PUBLISHED, Spec
from botledger.adapters.local.server import Endpoint, server_for
from botledger.adapters.providers.dialects.chat import Chat
from botledger.adapters.providers.http import HttpProvider
from botledger.application.ports.provider import ModelFacts, OnText, Provider
from botledger.application.settings import RouteSettings
from botledger.domain.call import Call, Reply
from botledger.domain.errors import BadInput, suggest
from botledger.domain.pricing import FREE

OUTPUT_TOKENS = 2048
"""SmolLM2's ordinary answers are far shorter, so this only ends one that goes round in circles."""
MAX_THREADS = 512
PREPARE_S = 6 * 3600
"""The first use downloads the model, on whatever line the user has."""

_EXTRA = ("gguf", "huggingface_hub", "numpy", "xllamacpp")


@frozen
class _Options:
    threads: int | None = None


class LocalModel(Provider):
    def __init__(self, route: RouteSettings) -> None:
        self._spec = _spec(route)
        self._name = route.model or DEFAULT_MODEL
        self._client: tuple[Endpoint, Provider] | None = None

    def describe(self) -> ModelFacts:
        published = PUBLISHED.get(self._spec.model)
        return ModelFacts(
            model=self._name,
            price=FREE,
            context_tokens=self._spec.context_tokens,
            max_output_tokens=OUTPUT_TOKENS if published else None,
            efforts=(),
            quality=published.quality if published else None,
            unavailable=self._obstacle(),
            prepare_s=PREPARE_S,
        )

    async def prepare(self) -> None:
        await self._connect()

    async def complete(self, call: Call, on_text: OnText) -> Reply:
        client = await self._connect()
        return evolve(await client.complete(call, on_text), model=self._name, price=FREE)

    async def aclose(self) -> None:
        """The server stays, for other routes and ledgers, until this process ends."""
        if self._client:
            await self._client[1].aclose()

    async def _connect(self) -> Provider:
        """Asked at every call: after a crash or a fork there is a new server, with a new key."""
        endpoint = await server_for(self._spec).ready()
        client = self._client
        if client is None or client[0] != endpoint:
            http = HttpProvider(Chat(), f"{endpoint.url}/v1", endpoint.key)
            client = self._client = endpoint, http
        return client[1]

    def _obstacle(self) -> str | None:
        if not all(map(find_spec, _EXTRA)):
            return f"The embedded model is not installed. Run: {install_command('local')}"
        if self._spec.model not in PUBLISHED and not os.path.isfile(self._spec.model):  # noqa: PTH113
            return f"There is no file {self._spec.model}. Correct the route's model."
        return None


def _spec(route: RouteSettings) -> Spec:
    if route.base_url or route.api_key_env:
        raise BadInput(
            "The local provider takes no base_url or api_key_env. "
            'For a server of your own, use provider = "openai-chat".'
        )
    threads = structure(route.options, _Options, "options").threads
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise BadInput(f"options.threads must be from 1 to {MAX_THREADS}, not {threads}.")
    model = _locate(route.model or DEFAULT_MODEL)
    context = route.context_tokens or CONTEXT_TOKENS
    if model in PUBLISHED and context > CONTEXT_TOKENS:
        raise BadInput(f"context_tokens can be at most {CONTEXT_TOKENS:,} for {model}.")
    return Spec(model, context, threads)


def _locate(model: str) -> str:
    """A published model's full name, or a file's absolute path."""
    if model.lower().endswith(".gguf") or Path(model).is_absolute():
        return os.path.abspath(os.path.expanduser(model))  # noqa: PTH100, PTH111
    for name in PUBLISHED:
        if name.lower() in (model.lower(), f"huggingfacetb/{model.lower()}"):
            return name
    raise BadInput(
        f"The local model {model!r} is neither a path to a .gguf file nor a known name. "
        f"{suggest(model, PUBLISHED)}"
    )
