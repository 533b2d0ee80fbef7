"""Which hosts a Bot's browser may reach: the public internet, and those that were granted."""

import re
from collections.abc import Collection
from contextlib import suppress
from ipaddress import IPv4Address, ip_address, ip_network

from botledger.domain.errors import BadInput

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_GRANT = re.compile(r"(?:https?://)?(?:\[([0-9a-f:.]+)\]|([^:/\[\]]+))(?::([0-9]{1,5}))?/?")
_NAT64 = ip_network("64:ff9b::/96")
_UNICAST = ip_network("2000::/3")
# What some versions of Python take for global, though it is not. The last is Azure's host agent.
_SPECIAL = tuple(
    map(
        ip_network,
        ("2001::/23", "2002::/16", "3fff::/20", "192.0.0.0/24", "192.88.99.0/24", "168.63.129.16"),
    )
)


def is_public(address: str) -> bool:
    """An IPv4 address inside an IPv6 one is judged as itself."""
    ip = ip_address(address)
    if ip.version == 6:
        if ip.ipv4_mapped or ip in _NAT64:
            return is_public(str(IPv4Address(ip.packed[-4:])))
        if ip not in _UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in each for each in _SPECIAL)


def canonical(host: str) -> str:
    """One spelling for each host. An IPv6 address gets its brackets."""
    with suppress(ValueError):
        ip = ip_address(host.strip("[]"))
        return f"[{ip}]" if ip.version == 6 else str(ip)
    return host.lower().removesuffix(".")


def grant(given: object) -> str:
    """HOST for all of its ports, or HOST:PORT."""
    found = _GRANT.fullmatch(given.strip().lower()) if isinstance(given, str) else None
    if found and len(host := canonical(found[1] or found[2])) <= 253:
        port = int(found[3]) if found[3] else None
        has_port_unsaid = port is None and "://" in found[0]  # It must not widen to every port.
        port = (443 if found[0].startswith("https") else 80) if has_port_unsaid else port
        if (host.startswith("[") or _NAME.fullmatch(host)) and (port is None or 0 < port < 2**16):
            return f"{host}:{port}" if port else host
    raise BadInput(
        f"{given!r:.80} is not a host. Give one name or address, with a port if you like: "
        "wiki.lan, localhost:3000 or [::1]:3000."
    )


def is_granted(host: str, port: int, grants: Collection[str]) -> bool:
    """By the name asked for. Granting an address does not grant the names that lead to it."""
    return (name := canonical(host)) in grants or f"{name}:{port}" in grants
