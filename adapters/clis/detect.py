"""Asking tools for their versions and logins. What we do not recognise is unknown."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from botledger.adapters.clis.spec import Login
from botledger.adapters.processes import Process

LoginState = Literal["logged-out", "api-key", "logged-in", "unknown"]

PROBE_S = 15.0
_MAX_BYTES = 2**16
_VERSION = re.compile(r"(?<![\d.])\d{1,9}\.\d{1,9}\.\d{1,9}(?:-?[a-z]{1,9}\.?\d{0,9})?")


async def version(program: str, env: Mapping[str, str], args: tuple[str, ...]) -> str | None:
    found = args and _VERSION.search(await _ask([program, *args], env, stderr=False))
    return found[0] if found else None


async def login(program: str, env: Mapping[str, str], how: Login | None) -> LoginState:
    if how is None:
        return "unknown"
    said = await _ask([program, *how.args], env, stderr=True)
    patterns: dict[LoginState, str | None] = {
        "logged-out": how.logged_out,
        "api-key": how.api_key,
        "logged-in": how.logged_in,
    }
    return next((state for state, p in patterns.items() if p and re.search(p, said)), "unknown")


async def _ask(argv: list[str], env: Mapping[str, str], stderr: bool) -> str:
    # Not in the user's folder, whose settings a tool might act on.
    process, said = Process(argv, env=env, cwd="/", grace_s=0.2), bytearray()

    async def hear(chunk: bytes) -> None:
        if len(said) < _MAX_BYTES:
            said.extend(chunk)
        else:
            process.stop()

    async def ignore(_: bytes) -> None:
        return None

    with suppress(OSError):
        await process.run(hear, None if stderr else ignore, PROBE_S)
    return said.decode(errors="replace")
