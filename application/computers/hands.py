"""Control of a desktop, for a person or a routine: numbering input, and knowing what it holds."""

from contextlib import suppress
from itertools import count

import anyio

from botledger.application.computers.reach import Reach
from botledger.application.ports.computer import ComputerRefused, Desktop, Input, OutcomeUnknown
from botledger.domain.errors import WrongState


async def typing_of(reach: Reach, bot: str, credential: str) -> Input:
    if (value := await reach.secret(f"bot:{bot}", credential)) is None:
        raise WrongState(
            f"Bot {bot} has no credential {credential!r:.40}. Set it with "
            "`botledger routine credential`."
        )
    return Input("text", text=value)


class Hands:
    def __init__(self, desktop: Desktop) -> None:
        self.desktop = desktop
        self._ids = count(1)
        self._held: dict[str, Input] = {}
        """For each key and button that is down, the input that lets go of it."""
        self._at: tuple[int | None, int | None] = None, None

    async def send(self, input: Input) -> None:
        """Not even a cancellation cuts in between an input and its acknowledgement."""
        with anyio.CancelScope(shield=True):
            await self.desktop.send(next(self._ids), input)
        if input.kind in ("move", "down", "up", "click", "wheel"):
            self._at = input.x, input.y
        match input.kind:
            case "down":
                self._held[f"button {input.button}"] = Input("up", button=input.button)
            case "up" | "click":
                self._held.pop(f"button {input.button}", None)
            case "key_down":
                self._held[input.key] = Input("key_up", key=input.key)
            case "key_up" | "key":
                self._held.pop(input.key, None)

    def releases(self) -> list[Input]:
        """The inputs that would let go of all that is held, the latest first."""
        held = reversed(self._held.values())
        return [each if each.key else Input("up", *self._at, each.button) for each in held]

    async def give_back(self) -> None:
        """Raises OutcomeUnknown if something was held, and nothing says that it was released."""
        held, self._held = self._held, {}
        with anyio.CancelScope(shield=True), suppress(OutcomeUnknown):
            try:
                return await self.desktop.give_back()
            except ComputerRefused as refusal:
                if refusal.cause != "unreachable":
                    return None  # The agent took control away itself, and so released them.
        if held:
            raise OutcomeUnknown("Keys or buttons were held, and their release was not confirmed.")
        return None
