"""Calling a provider, and judging whatever it does as an Attempt's ending."""

import math

import anyio

from botledger.application.attempts import Ending
from botledger.application.ports.provider import OnText, OutcomeUnknown, Provider, Unbilled
from botledger.application.secrets import Secrets, storable
from botledger.domain.bill import NO_REPLY, UNBILLED, bill_for
from botledger.domain.call import Call, Reply
from botledger.domain.errors import BotledgerError, NoRoute
from botledger.domain.route import Route


async def prepare(provider: Provider, route: Route, secrets: Secrets) -> None:
    try:
        await provider.prepare()
    except Exception as error:
        cause = secrets.describe(error, named=not isinstance(error, BotledgerError | Unbilled))
        raise NoRoute(f"Route {route.name} is unavailable: {cause}") from None


async def complete(
    provider: Provider, route: Route, call: Call, on_text: OnText, seconds: float, secrets: Secrets
) -> Ending:
    """Never raises, unless it is cancelled: an adapter's fault is an unknown outcome."""
    try:
        with anyio.move_on_after(seconds):
            return answered(await provider.complete(call, on_text), route, secrets)
    except Exception as error:
        return failed(error, secrets)
    late = f"No complete reply came within {seconds:.3g} s. Raise timeout, then retry the task."
    return Ending("unknown", "timeout", NO_REPLY, error=late)


def answered(reply: Reply, route: Route | None, secrets: Secrets) -> Ending:
    if not isinstance(reply, Reply):
        raise TypeError(f"The provider returned {type(reply).__name__}, not a Reply.")
    bill = secrets.mask(bill_for(reply, route))
    text = secrets.mask(storable(reply.text))
    if reply.finish == "stop":
        return Ending("succeeded", None, bill, text)
    return Ending("failed", reply.finish, bill, text)


def failed(error: Exception, secrets: Secrets) -> Ending:
    if not isinstance(error, Unbilled):
        cause = secrets.describe(error, named=not isinstance(error, OutcomeUnknown))
        return Ending("unknown", "error", NO_REPLY, error=cause)
    wait = error.retry_after
    return Ending(
        "failed",
        "busy" if error.retryable else "rejected",
        UNBILLED,
        error=secrets.describe(error),
        retry_after=float(wait) if isinstance(wait, int | float) and 0 < wait < math.inf else None,
    )
