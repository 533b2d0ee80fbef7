"""Asking providers about their models. It can be slow, and an adapter may never answer."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait

from attrs import evolve

from botledger.application.forks import ForkHooks
from botledger.application.log import codec
from botledger.application.log.bell import Bell
from botledger.application.ports.provider import ModelFacts, Provider
from botledger.application.secrets import Secrets

DESCRIBE_S = 30.0

_SILENT = ModelFacts(unavailable="Its provider has not described it in time. Check that adapter.")


class Descriptions:
    """Each provider is asked once, on a thread that neither a caller nor the exit has to await."""

    def __init__(self, providers: Mapping[str, Provider], secrets: tuple[str, ...]) -> None:
        self._providers = providers
        self._secrets = secrets
        self._known: dict[str, ModelFacts] = {}
        self._start_afresh()
        _FORKS.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._asked: dict[str, tuple[Future[None], float]] = {}

    async def facts(self) -> dict[str, ModelFacts]:
        """By route. One whose provider is overdue is unavailable until that answers."""
        if len(self._known) < len(self._providers):
            for name in self._providers:
                if name not in self._known:
                    await self._wait_for(name)
        return {name: self._known.get(name, _SILENT) for name in self._providers}

    async def _wait_for(self, name: str) -> None:
        with self._lock:
            if name not in self._asked:
                self._asked[name] = Future(), time.monotonic() + DESCRIBE_S
                threading.Thread(
                    target=self._learn, args=(name,), name="botledger-describe", daemon=True
                ).start()
        answered, due = self._asked[name]
        if (left := due - time.monotonic()) > 0:
            bell = Bell()
            answered.add_done_callback(bell.ring)
            await bell.wait(left)

    def _before_fork(self) -> None:
        """Describing imports modules, and an import copied midway would keep its lock for ever."""
        self._lock.acquire()
        for answered, due in self._asked.values():
            wait([answered], max(0, due - time.monotonic()))

    def _learn(self, name: str) -> None:
        self._known[name] = self._ask(self._providers[name])
        self._asked[name][0].set_result(None)

    def _ask(self, provider: Provider) -> ModelFacts:
        own: tuple[str, ...] = ()
        try:
            said = provider.describe()
            own = tuple(value for value in said.secrets if isinstance(value, str))
            facts: ModelFacts = codec.decoder(ModelFacts)(codec.encode(said.checked()))
        except Exception as error:
            cause = Secrets((*self._secrets, *own)).describe(error, named=True)
            facts = ModelFacts(unavailable=f"Its provider could not describe it. {cause}")
        why = facts.unavailable and Secrets((*self._secrets, *own)).line(facts.unavailable)
        return evolve(facts, unavailable=why, secrets=own)


_FORKS = ForkHooks[Descriptions](
    before=Descriptions._before_fork,
    parent=lambda descriptions: descriptions._lock.release(),
    child=Descriptions._start_afresh,
)
