"""Calling a provider, and judging whatever it does as an Attempt's ending."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

import anyio
from attrs import evolve

from botledger.application.attempts import Ending, Flight, Intent
from botledger.application.log.journal import Job
from botledger.application.log.session import Session
from botledger.application.ports.provider import OnText, OutcomeUnknown, Provider, Unbilled
from botledger.application.running import errand
from botledger.application.running.run import Progress, Run, Services
from botledger.application.secrets import Secrets, storable
from botledger.domain.attempt import Cause
from botledger.domain.bill import NO_REPLY, UNBILLED, bill_for
from botledger.domain.call import Call, Reply, prompt_bound
from botledger.domain.errors import BotledgerError, NoRoute
from botledger.domain.money import ZERO
from botledger.domain.request import Message, Terms
from botledger.domain.route import Route
from botledger.domain.routing import hold_for
from botledger.domain.tool import Native

T = TypeVar("T")


def intent(task: str, route: Route, call: Call, terms: Terms) -> Intent:
    if call.errand:
        return Intent(
            task=task,
            route=route.name,
            hold_usd=call.errand.ceiling_usd or ZERO,
            model=route.model,
            effort=call.effort,
            on_subscription=route.billing == "subscription",
            edit=call.errand.edit,
            is_ceiling=True,
        )
    bound = prompt_bound(call.messages, call.system, call.schema, call.tools)
    return Intent(
        task=task,
        route=route.name,
        hold_usd=hold_for(route, bound, call.max_output_tokens, terms.ceiling_usd),
        model=route.model,
        effort=call.effort,
        max_output_tokens=call.max_output_tokens,
        stop_is_sure=True,
    )


async def send(
    services: Services,
    run: Run,
    intent: Intent,
    route: Route,
    call: Call,
    *,
    first: Job[object],
    then: Callable[[Session, str], T],
) -> Flight[T]:
    """One request to a model, as one Attempt."""
    provider, secrets = services.table.providers[route.name], services.table.secrets
    package = intent.task.partition(".")[2] or "answer"
    at_start = secrets.as_of_now()
    call = at_start.mask_again(call)

    held = ""

    def show(text: str) -> None:
        if text:
            kind: Literal["activity", "text"] = "activity" if route.agent else "text"
            run.report(Progress(run.id, package, kind, route.name, text))

    async def on_text(text: str) -> None:
        nonlocal held
        if run.on_progress:
            text, held = at_start.mask_piece(held + text)  # An agent may print its environment.
            show(text)

    to_prepare = max(run.terms.seconds(), services.table.facts[route.name].prepare_s)
    await _prepare(provider, route, to_prepare, secrets)
    if intent.edit:
        first = partial(_first_of_edit, services, run, first)
    async with services.attempts.attempt(
        intent, first=first, admitted=run.tenure.begin, then=then, slots=run.slots
    ) as flight:
        if run.on_progress:
            run.report(Progress(run.id, package, "started", route.name))
        timeout, left = run.terms.seconds(agent=bool(call.errand)), flight.seconds_left or math.inf
        if_late: Cause = "deadline" if left < timeout else "timeout"
        seconds = min(timeout, left)
        complete = partial(_complete, provider, route, on_text, seconds, if_late, secrets)
        if call.errand:
            await errand.carry_out(services, run, flight, route, call, complete)
        else:
            flight.ending = await complete(call)
        show(held)
    return flight


def _first_of_edit(services: Services, run: Run, first: Job[object], session: Session) -> None:
    first(session)
    services.editing.begin(session, run.id)


async def _prepare(provider: Provider, route: Route, seconds: float, secrets: Secrets) -> None:
    try:
        with anyio.move_on_after(seconds):
            await provider.prepare()
            return
    except Exception as error:
        cause = secrets.describe(error, named=not isinstance(error, BotledgerError | Unbilled))
        raise NoRoute(f"Route {route.name} is unavailable: {cause}") from None
    raise NoRoute(f"Route {route.name} was not ready within {seconds:g} s. Raise timeout.")


async def _complete(
    provider: Provider,
    route: Route,
    on_text: OnText,
    seconds: float,
    if_late: Cause,
    secrets: Secrets,
    call: Call,
) -> Ending:
    """Never raises, unless it is cancelled: an adapter's fault is an unknown outcome."""
    streamed = False

    async def pass_on(text: str) -> None:
        nonlocal streamed
        if not isinstance(text, str):
            raise TypeError(f"on_text takes a str, not {type(text).__name__}.")
        streamed = streamed or bool(text)
        await on_text(text)

    try:
        with anyio.move_on_after(seconds):
            reply = await provider.complete(call, pass_on)
            ending = answered(reply, route, secrets)
            return (
                evolve(ending, answer=secrets.mask(_message(reply, route)))
                if call.ongoing
                else ending
            )
    except Exception as error:
        if streamed and isinstance(error, Unbilled):  # The text shows that the model did work.
            return failed(OutcomeUnknown(f"The reply broke off: {error}"), secrets)
        return failed(error, secrets)
    late = f"No complete reply came within {seconds:.3g} s. Allow more time, and retry the task."
    return Ending("unknown", if_late, NO_REPLY, error=late)


def answered(reply: Reply, route: Route | None, secrets: Secrets) -> Ending:
    if not isinstance(reply, Reply):
        raise TypeError(f"The provider returned {type(reply).__name__}, not a Reply.")
    secrets = secrets.as_of_now()
    bill = secrets.mask(bill_for(reply, route))
    text = secrets.mask(storable(reply.text))
    if fault := reply.fault:
        why = secrets.describe(Exception(fault.message))
        return Ending("failed", fault.kind, bill, text, why, _wait(fault.retry_after))
    if reply.finish == "stop":
        return Ending("succeeded", None, bill, text)
    return Ending("failed", reply.finish, bill, text)


def _message(reply: Reply, route: Route) -> Message:
    """The reply as a conversation keeps it. The calls of an answer that was cut are not made."""
    if reply.finish != "stop":
        return Message("assistant", storable(reply.text))
    calls = tuple(evolve(call, arguments=storable(call.arguments)) for call in reply.tool_calls)
    tokens = reply.usage.output if reply.usage else 0
    native = Native(reply.native, route.name, route.model, tokens) if reply.native else None
    return Message("assistant", storable(reply.text), calls, native)


def failed(error: Exception, secrets: Secrets) -> Ending:
    if not isinstance(error, Unbilled):
        cause = secrets.describe(error, named=not isinstance(error, OutcomeUnknown))
        return Ending("unknown", "error", NO_REPLY, error=cause)
    return Ending(
        "failed",
        "busy" if error.retryable else "rejected",
        UNBILLED,
        error=secrets.describe(error),
        retry_after=_wait(error.retry_after),
    )


def _wait(seconds: object) -> float | None:
    return float(seconds) if isinstance(seconds, int | float) and 0 < seconds < math.inf else None
