"""Which failures provably cost nothing. Whatever is not listed here may have been billed."""

import math
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import msgspec

from botledger.application.ports.provider import OutcomeUnknown, Unbilled

Failure = Unbilled | OutcomeUnknown

# Turned away at the door. A 303 points to a result, and after a timeout (408, 504), a hang-up
# (499) or a fault (424, 500, 502) the model may have run.
UNBILLED = frozenset({*range(300, 500), 501, 503, 529}) - {303, 408, 424, 499}
_TRANSIENT = frozenset({409, 425, 429, 500, 503, 529})

# These come with a status that is otherwise unbilled, but after the model may have run.
_AFTER_WORK = ("Output blocked by content filtering", "reset reason: connection termination")

# These come as 429, but waiting does not help.
_EXHAUSTED = ("insufficient_quota", "enforced_spend_limit_reached", "PerDay", "spending limit")

# An error inside a stream has a name in place of a status.
_STATUS_OF = {
    "invalid_request_error": 400,
    "context_length_exceeded": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "server_is_overloaded": 503,
    "overloaded_error": 529,
}

_REMEDIES = {
    401: "Check the route's key.",
    402: "Add credit to the account.",
    403: "Check what the route's key may use.",
    404: "Check the route's model and base_url.",
}


def http_failure(
    status: int, headers: Mapping[str, str], body: bytes, unbilled: frozenset[int], now: float
) -> Failure:
    error: Any = body.decode(errors="replace")
    with suppress(msgspec.DecodeError, RecursionError):
        error = msgspec.json.decode(error)
    match error:
        case {"error": inner} | [{"error": inner}]:
            error = inner
    wait = _retry_after(headers, now)
    return _classify(f"HTTP {status}", status, error, unbilled, wait)


def stream_failure(error: object, *, started: bool) -> Failure:
    """An error after HTTP 200 is unbilled only if it is a refusal and no work came before it."""
    status = None
    if isinstance(error, dict) and not started:
        code = error.get("code")
        named = _STATUS_OF.get(str(code)) or _STATUS_OF.get(str(error.get("type")))
        status = code if type(code) is int else named
    return _classify("An error in the reply", status, error, UNBILLED, None)


def _classify(
    what: str, status: int | None, error: object, unbilled: frozenset[int], wait: float | None
) -> Failure:
    said = error.get("message", error) if isinstance(error, dict) else error
    message = f"{what}: {str(said or 'no reason given').strip().rstrip('.')}."
    if status is None or status not in unbilled or any(sign in message for sign in _AFTER_WORK):
        return OutcomeUnknown(message)
    if status < 400:
        return Unbilled(f"{what}: redirects are not followed. Set base_url to the final address.")
    if status == 429 and any(sign in str(error) for sign in _EXHAUSTED):
        return Unbilled(f"{message} The account's quota is used up: raise it, or wait for it.")
    if wait is None:
        wait = _retry_delay(error)
    # OpenRouter's 402 names a wait when only its budget for calls in flight is full.
    if status in _TRANSIENT or (status == 402 and wait is not None):
        return Unbilled(message, retryable=True, retry_after=wait)
    return Unbilled(f"{message} {_REMEDIES.get(status, '')}".rstrip())


def _retry_after(headers: Mapping[str, str], now: float) -> float | None:
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    value = headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(value):
            return max(0.0, mktime_tz(date) - now)
    return _number(value)


def _retry_delay(error: object) -> float | None:
    """Gemini puts the wait in the body."""
    details = error.get("details") if isinstance(error, dict) else None
    for detail in details if isinstance(details, list) else ():
        match detail:
            case {"retryDelay": str(delay)}:
                return _number(delay.removesuffix("s"))
    return None


def _number(text: str) -> float | None:
    with suppress(ValueError):
        if 0 <= (number := float(text)) < math.inf:
            return number
    return None
