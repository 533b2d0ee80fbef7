"""The configured routes, each with the provider that serves it."""

import logging
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any, TypeVar

import anyio
from attrs import evolve, frozen

from botledger.application.describing import Descriptions
from botledger.application.log import codec
from botledger.application.ports.provider import ModelFacts, Provider
from botledger.application.secrets import Kept, Secrets
from botledger.application.settings import RouteSettings, Settings
from botledger.domain.effort.settings import EffortSettings
from botledger.domain.errors import BadInput, NoRoute
from botledger.domain.route import Route

T = TypeVar("T")

CLOSE_S = 5.0


@frozen
class RouteTable:
    routes: dict[str, Route]
    providers: Mapping[str, Provider]
    facts: Mapping[str, ModelFacts]
    fingerprints: dict[str, str]
    """By route, a digest of all that a confirmation relies on: where it goes and what it costs."""
    secrets: Secrets
    refresh: Callable[[], None]

    def usable(self, name: str) -> Route:
        route = self.routes.get(name)
        if route is None:
            raise NoRoute(f"Route {name} is no longer in the settings. Put it back, or run anew.")
        if route.unavailable:
            raise NoRoute(f"Route {name} is unavailable: {route.unavailable}")
        return route

    def clean(self, value: T) -> T:
        """A caller's input with any configured key masked. It is refused if it cannot be stored."""
        try:
            return self.secrets.mask(value)
        except UnicodeError:
            raise BadInput("The text is not valid Unicode. Decode it by its encoding.") from None
        except (TypeError, ValueError, RecursionError) as error:
            raise BadInput(f"An option has the wrong type: {error}.") from None


class Routes:
    """Asks the providers about their models only when a route is first needed: it can be slow."""

    def __init__(
        self,
        settings: Settings,
        providers: Mapping[str, Provider],
        secrets: tuple[str, ...],
        edited: Callable[[], Settings | None] = lambda: None,
        kept: Callable[[], Kept] = Kept,
    ) -> None:
        """`edited` gives the settings if they have changed. Only those of effort are taken up."""
        self._settings = settings.routes
        self.billing = settings.billing
        self._effort = settings
        self._edited = edited
        self._providers = providers
        self._secrets = secrets
        self._kept = kept
        self._descriptions = Descriptions(providers, secrets)
        self._table: RouteTable | None = None

    async def table(self) -> RouteTable:
        facts = await self._descriptions.facts()
        if self._table is None or self._table.facts != facts:
            self._table = self._lay_out(facts)
            self._apply_effort(self._effort)
        self._take_up_edits()
        return self._table

    def configure_effort(self, changes: Mapping[str, Any]) -> EffortSettings:
        self._apply_effort(evolve(self._effort, effort=self._effort.effort.changed(changes)))
        return self._effort.effort

    def _take_up_edits(self) -> None:
        if settings := self._edited():
            self._apply_effort(settings)

    def _apply_effort(self, settings: Settings) -> None:
        """In place, so that turns which are under way see it at their next request."""
        self._effort, routes = settings, self._table.routes if self._table else {}
        for name, route in routes.items():
            own = settings.routes[name].effort if name in settings.routes else {}
            routes[name] = evolve(route, effort=settings.effort.changed(own))

    async def aclose(self) -> None:
        async with anyio.create_task_group() as group:
            for name in self._providers:
                group.start_soon(self._close, name)

    async def _close(self, name: str) -> None:
        """Nothing that was recorded depends on it, so a failure is only worth a warning."""
        try:
            with anyio.fail_after(CLOSE_S):
                await self._providers[name].aclose()
        except Exception as error:
            secrets = self._table.secrets if self._table else Secrets(self._secrets)
            cause = secrets.describe(error, named=True)
            logging.getLogger("botledger").warning("Route %s did not close. %s", name, cause)

    def _lay_out(self, facts: Mapping[str, ModelFacts]) -> RouteTable:
        routes = {name: _overlay(name, self._settings[name], facts[name]) for name in facts}
        fingerprints = {
            name: _fingerprint(route, self._settings[name]) for name, route in routes.items()
        }
        secrets = [*self._secrets, *(value for known in facts.values() for value in known.secrets)]
        masking = Secrets(secrets, self._kept)
        return RouteTable(
            routes, self._providers, facts, fingerprints, masking, self._take_up_edits
        )


def _overlay(name: str, settings: RouteSettings, facts: ModelFacts) -> Route:
    return Route(
        name=name,
        provider=settings.provider,
        model=settings.model or facts.model or name,
        price=settings.price or facts.price,
        price_source="settings" if settings.price else "provider",
        ceiling_usd=settings.ceiling_usd,
        context_tokens=settings.context_tokens or facts.context_tokens,
        max_output_tokens=settings.max_output_tokens or facts.max_output_tokens,
        extra_output_tokens=facts.extra_output_tokens,
        cache_write_factor=facts.cache_write_factor,
        efforts=facts.efforts if settings.efforts is None else settings.efforts,
        quality=facts.quality if settings.quality is None else settings.quality,
        specialties=settings.specialties,
        latency=settings.latency,
        risk=settings.risk,
        unavailable=facts.unavailable,
        agent=facts.agent,
    )


def _fingerprint(route: Route, settings: RouteSettings) -> str:
    relied_on = route.provider, route.model, settings.base_url, route.price, route.ceiling_usd
    runs = (settings.command, route.agent.billing, settings.options) if route.agent else ()
    return sha256(codec.encode((*relied_on, *runs))).hexdigest()[:16]
