"""Only a refusal says that nothing happened. Any other failure is told as unknown."""

from collections.abc import Awaitable, Callable

from botledger.adapters.remote import wire
from botledger.application.ports.computer import ComputerRefused, OutcomeUnknown


async def reply_to(number: int, work: Awaitable[object], tell: Callable[[str], None]) -> bytes:
    try:
        reply = await work
    except ComputerRefused as refusal:
        reply = wire.Refusal.of(refusal)
    except OutcomeUnknown as error:
        reply = wire.Unknown(str(error))
    except Exception as error:  # Its message is left out, since it may hold what was typed.
        tell(f"A request failed with {type(error).__name__}.")
        reply = wire.Unknown(f"The agent failed with {type(error).__name__}. Look at the computer.")
    return wire.pack(reply, number)
