"""The rules for `[connectors.NAME]`. No message shows a value, which might be a secret."""

import re
from ipaddress import ip_address
from urllib.parse import urlsplit

from botledger.application.settings import ConnectorSettings
from botledger.domain.bots.connector import check_name
from botledger.domain.errors import BadInput
from botledger.domain.request import MAX_TIMEOUT_S

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HEADER = re.compile(r"[A-Za-z0-9_-]+")
_SECRET_NAME = re.compile(
    r"(^|[_-])(authorization|cookie|token|secret|password|api[_-]?key)$", re.IGNORECASE
)


def check_connector(name: str, settings: ConnectorSettings) -> None:
    check_name(name, "A connector's name")
    at = f"connectors.{name}"
    if bool(settings.command) == bool(settings.url):
        raise BadInput(f"{at} needs a command or a url, and not both.")
    for unfit in ("args", "env", "cwd") if settings.url else ("headers",):
        if getattr(settings, unfit):
            raise BadInput(
                f"{at}.{unfit} does not go with a {'url' if settings.url else 'command'}."
            )
    for limit in ("timeout_s", "start_timeout_s"):
        if not 0 < getattr(settings, limit) <= MAX_TIMEOUT_S:
            raise BadInput(f"{at}.{limit} must be seconds, above 0 and at most a week.")
    if any("\0" in word for word in (settings.command or "", settings.cwd or "", *settings.args)):
        raise BadInput(f"{at} has a NUL character in its command. Remove it.")
    if settings.url:
        _check_url(settings.url, at, has_secrets=bool(settings.credentials))
    _check_slots(settings, at)


def _check_slots(settings: ConnectorSettings, at: str) -> None:
    """The variables of a command or the headers of a URL, with its credentials among them."""
    kind, other, pattern = (
        ("header", "env", _HEADER) if settings.url else ("env", "header", _VARIABLE)
    )
    slots = list((settings.headers or settings.env).items())
    for slot, _ in slots:
        if _SECRET_NAME.search(slot):
            raise BadInput(
                f"{at} sets {slot}, but settings hold no secrets. Declare it as "
                f'credentials.NAME = {{ {kind} = "{slot}" }}, and run `botledger credential set`.'
            )
    for name, credential in settings.credentials.items():
        check_name(name, f"The name of a credential of {at}")
        if not getattr(credential, kind) or getattr(credential, other):
            raise BadInput(f'{at}.credentials.{name} must say where it goes, as {kind} = "NAME".')
        slots.append((getattr(credential, kind), credential.prefix))
    for slot, text in slots:
        fits = text.isascii() and text.isprintable() if settings.url else "\0" not in text
        if not pattern.fullmatch(slot) or not fits:
            raise BadInput(f"{at} has a name or a value that no {kind} can hold. Correct it.")
    if len({slot.lower() for slot, _ in slots}) < len(slots):
        raise BadInput(f"{at} fills one {kind} twice. Remove one of the two.")


def _check_url(url: str, at: str, *, has_secrets: bool) -> None:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or " " in url or not url.isprintable():
        raise BadInput(f"{at}.url must be a whole URL, such as http://127.0.0.1:8000/mcp.")
    if "@" in parts.netloc:
        raise BadInput(f"{at}.url cannot have a user or a password. Declare a credential instead.")
    if has_secrets and parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
        raise BadInput(f"{at}.url would send its credentials unencrypted. Use https.")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
