"""Previews: what would be done, and at what cost. Making one calls no model and writes nothing."""

import os
import time
from hashlib import sha256

import msgspec
from attrs import evolve, frozen

from botledger.application import checks, limits
from botledger.application.agents import subscriptions
from botledger.application.agents.editing import Editing
from botledger.application.learning.knowledge import Knowledge
from botledger.application.log import codec
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.routes import Routes, RouteTable
from botledger.domain import admission, plan
from botledger.domain.admission import Crowded
from botledger.domain.coding import agents
from botledger.domain.errors import BadInput, Refused, StalePreview
from botledger.domain.evidence import Evidence
from botledger.domain.money import Usd
from botledger.domain.plan import Confirmation
from botledger.domain.proposal import Package, Proposal
from botledger.domain.request import Request, Terms
from botledger.domain.routing import constraints_for, propose

_LIMITS_TRUSTED_S = 2.0
_MAX_REMEMBERED = 4096


@frozen(kw_only=True)
class Preview:
    """A value that stands alone: pickle it, or use `to_json`, to confirm it elsewhere."""

    id: str
    """Random. It salts the digest, which the log keeps after the text is erased."""
    request: Request
    terms: Terms
    proposal: Proposal
    routes: dict[str, str]
    """The fingerprint of each route that the plan may use."""
    digest: str
    warnings: tuple[str, ...] = ()
    """Why confirming it now would be refused."""

    @property
    def packages(self) -> tuple[Package, ...]:
        return self.proposal.packages

    @property
    def estimate_usd(self) -> Usd | None:
        return self.proposal.estimate_usd

    @property
    def hold_usd(self) -> Usd | None:
        """The most that it can cost."""
        return plan.worst_case(self.packages)

    @property
    def evidence(self) -> str | None:
        """The digest of the evidence that it rests on, if any."""
        return self.proposal.evidence

    @property
    def difficulty(self) -> float:
        return self.proposal.difficulty

    @property
    def confirmations(self) -> tuple[Confirmation, ...]:
        return plan.confirmations(self.proposal)

    def to_json(self) -> bytes:
        return codec.encode(self)

    @staticmethod
    def from_json(data: bytes | str) -> "Preview":
        try:
            return msgspec.json.decode(data, type=Preview)
        except ValueError as error:
            raise BadInput(f"This is not a preview: {error}. Make a new one.") from None


class Previews:
    def __init__(
        self,
        journal: Journal,
        routes: Routes,
        knowledge: Knowledge,
        editing: Editing,
        folder: str | None,
    ) -> None:
        """`folder` is where agents work if a request names none."""
        self._editing = editing
        self._folder = folder
        self._journal = journal
        self._routes = routes
        self._knowledge = knowledge
        self._limits: dict[tuple[str, ...], tuple[float, list[limits.Limits]]] = {}

    async def show(self, request: Request, terms: Terms) -> Preview:
        """A preview for a person, with a warning if the budget has no room for it."""
        table = await self._routes.table()

        def look(session: Session) -> Preview:
            evidence = self._knowledge.read(session)
            preview = self._make(request, terms, table, self._read_limits(session, terms), evidence)
            try:
                check_room(session, preview, table)
            except Refused as refusal:
                return evolve(preview, warnings=(str(refusal),))
            return preview

        await self._check_folder(request)
        return await self._journal.read(look)

    async def make(self, request: Request, terms: Terms) -> Preview:
        """A preview to be confirmed at once. A recent look at limits and evidence will do."""
        table = await self._routes.table()
        await self._check_folder(request)
        looked_at, known = self._limits.get(terms.scopes, (0.0, None))
        if known is not None and time.monotonic() - looked_at < _LIMITS_TRUSTED_S:
            try:
                return self._make(request, terms, table, known, self._knowledge.latest)
            except Refused:
                pass  # But never refuse on old knowledge.
        evidence, known = await self._journal.read(
            lambda session: (self._knowledge.read(session), self._read_limits(session, terms))
        )
        return self._make(request, terms, table, known, evidence)

    def look_again(self) -> None:
        """This process has changed the limits or the evidence."""
        self._limits.clear()

    async def check(self, preview: Preview) -> None:
        """Raise unless the preview is as it was made, and its routes are as they were then."""
        shown = preview.id, preview.request, preview.terms, preview.proposal, preview.routes
        if preview.digest != _digest(*shown):
            raise StalePreview("The preview was changed after it was made. Make a new one.")
        table = await self._routes.table()
        for name, fingerprint in preview.routes.items():
            if table.fingerprints.get(name) != fingerprint:
                raise StalePreview(
                    f"Route {name} has changed since the preview was made. Make a new one."
                )

    async def _check_folder(self, request: Request) -> None:
        if request.edit and (folder := request.folder or self._folder):
            await self._editing.check(folder)

    def _make(
        self,
        request: Request,
        terms: Terms,
        table: RouteTable,
        known: list[limits.Limits],
        evidence: Evidence,
    ) -> Preview:
        request, terms = table.clean(request), table.clean(terms)
        if request.schema is not None:
            checks.check_schema(request.schema)
        most = limits.task_limit(known, terms)
        leeway = agents.leeway_for(request, terms, known, self._folder, self._routes.billing)
        limited = most is not None or any(known)
        constraints = constraints_for(request, limited, most, terms.ceiling_usd, leeway)
        proposal = propose(request, tuple(table.routes.values()), constraints, evidence)
        used = (choice.route for package in proposal.packages for choice in package.callable)
        id, routes = os.urandom(16).hex(), {name: table.fingerprints[name] for name in used}
        return Preview(
            id=id,
            request=request,
            terms=terms,
            proposal=proposal,
            routes=routes,
            digest=_digest(id, request, terms, proposal, routes),
        )

    def _read_limits(self, session: Session, terms: Terms) -> list[limits.Limits]:
        if len(self._limits) > _MAX_REMEMBERED:
            self._limits.clear()
        known = [limits.limits_of(session, scope) for scope in terms.scopes]
        self._limits[terms.scopes] = time.monotonic(), known
        return known


def check_room(session: Session, preview: Preview, table: RouteTable) -> None:
    """Raise if the plan's first calls could not be admitted, even after those in flight."""
    caps = limits.caps(session, preview.terms, preview.id, limits.windows(session))
    for package in preview.packages:
        if not package.after:
            try:
                is_ceiling = package.choices[0].ceiling is not None
                admission.check(
                    caps, package.hold_usd, package.route, session.now, is_ceiling=is_ceiling
                )
                if len(package.choices) == 1 and package.route in table.routes:
                    subscriptions.check(session, table.routes[package.route])
            except Crowded:
                continue


def _digest(*parts: object) -> str:
    return sha256(codec.encode(parts)).hexdigest()
