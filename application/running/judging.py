"""Judging the answers of one package: by its schema, the caller's functions, or a review."""

import logging

from attrs import evolve, frozen

from botledger.application import checks
from botledger.application.checks import Functions
from botledger.application.secrets import Secrets, storable
from botledger.domain import evidence
from botledger.domain.attempt import Attempt, Checked
from botledger.domain.request import Request
from botledger.domain.routing import review

_MAX_REASON_CHARS = 2000
_FAILED = "The answer did not pass its check."


@frozen
class Finding:
    """A verdict whose reason is not yet put away."""

    checked: Checked
    why: str | None = None


@frozen
class Judge:
    request: Request
    functions: Functions
    secrets: Secrets

    @property
    def by_agreement(self) -> bool:
        return self.request.mode == "cascade" and self.functions.check is None

    @property
    def needs_only_schema(self) -> bool:
        request = self.request
        return not (self.functions.names or request.review or request.mode == "cascade")

    def awaits(self, tried: Attempt) -> bool:
        if tried.outcome != "succeeded" or tried.checked:
            return False
        has_check = self.request.schema is not None or self.functions.check is not None
        return has_check or self.by_agreement or tried.started.reviews is not None

    def form(self, reply: str) -> Finding:
        if self.request.schema is None:
            return Finding(Checked(None, None, None))
        fault = checks.schema_fault(self.request.schema, reply)
        return Finding(Checked(not fault, None, "schema", well_formed=not fault), fault)

    async def check(self, reply: str) -> Finding:
        """Never raises for a fault of the caller's function: the call is paid for."""
        form = self.form(reply)
        if form.checked.passed is False or self.functions.check is None:
            return form
        try:
            given = await checks.apply(self.functions.check, reply)
            passed = bool(given) and not isinstance(given, str)
        except Exception as error:
            why = f"The check raised {self.secrets.describe(error, named=True)}"
            return Finding(evolve(form.checked, passed=False, by="error"), why)
        reason = self._reason(given) if given and isinstance(given, str) else _FAILED
        return Finding(
            evolve(form.checked, passed=passed, by="function"), None if passed else reason
        )

    def review(self, reply: str) -> Finding:
        passed = review.verdict(reply)
        why = self._reason(f"The review failed it: {reply}") if passed is False else None
        return Finding(Checked(passed, None, "review"), why)

    async def gist(self, reply: str) -> object:
        """What another reply must match. None agrees with nothing."""
        if self.functions.answer is None:
            return (evidence.final_answer if self.request.final_answer else evidence.answer)(reply)
        try:
            return await checks.apply(self.functions.answer, reply)
        except Exception as error:
            cause = self.secrets.describe(error, named=True)
            logging.getLogger("botledger").warning("answer= raised %s. It agrees with none.", cause)
            return None

    def _reason(self, text: str) -> str:
        return self.secrets.mask(storable(text))[:_MAX_REASON_CHARS]
