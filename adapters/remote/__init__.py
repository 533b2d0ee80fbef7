"""The ledger's client for agents on other computers."""

from importlib.util import find_spec
from typing import TypeVar

from botledger.adapters.extras import install_command
from botledger.application.ports.computer import (
    Act,
    Command,
    ComputerRefused,
    Computers,
    Desktop,
    Link,
    ListFiles,
    Operation,
    Outcome,
    OutcomeUnknown,
    Probe,
    ReadFile,
    Screenshot,
)

T = TypeVar("T")

READS = (ListFiles, ReadFile, Screenshot)
OPERATION_S = 300.0
"""Time for the largest file on a slow link."""


class RemoteComputers(Computers):
    """It holds nothing between calls, so it needs no closing."""

    def read_pairing(self, path: str) -> Link:
        from botledger.adapters.remote import pairing

        return pairing.read(path)

    async def probe(self, link: Link) -> Probe:
        from botledger.adapters.remote.wire import Describe

        return await _ask(link, Describe(), Probe, harmless=True)

    async def operate(
        self, link: Link, id: str, operation: Operation, *, bot: str, folders: tuple[str, ...] = ()
    ) -> Outcome:
        from botledger.adapters.remote.wire import Operate, pack

        request = Operate(id, bot, folders, pack(operation))
        seconds = OPERATION_S
        if isinstance(operation, Command):
            seconds += operation.timeout_s
        elif isinstance(operation, Act):
            seconds += sum(len(each.text) for each in operation.inputs) / 20
        return await _ask(link, request, Outcome, seconds, harmless=isinstance(operation, READS))

    async def outcome(self, link: Link, id: str, *, stop: bool = False) -> Outcome:
        from botledger.adapters.remote.wire import Recall

        return await _ask(link, Recall(id, stop), Outcome)

    async def rotate(self, link: Link, token: str) -> None:
        from botledger.adapters.remote.wire import Done, Rotate

        try:
            await _ask(link, Rotate(token), Done)
        except ComputerRefused as refusal:
            if refusal.cause != "token":
                raise
            await self.probe(Link(link.pairing, token))  # An earlier try may have got through.

    async def revoke(self, link: Link) -> None:
        from botledger.adapters.remote.wire import Done, Revoke

        try:
            await _ask(link, Revoke(), Done)
        except ComputerRefused as refusal:
            if refusal.cause != "revoked":
                raise

    async def desktop(self, link: Link, display: str | None = None) -> Desktop:
        _check(link)
        from botledger.adapters.remote.desktop import RemoteDesktop

        try:
            return await RemoteDesktop.open(link, display)
        except OutcomeUnknown:
            raise _no_answer(link) from None


async def _ask(
    link: Link, request: object, kind: type[T], seconds: float = 30.0, *, harmless: bool = False
) -> T:
    _check(link)
    from botledger.adapters.remote.line import Line

    line = await Line.open(link)
    try:
        return await line.ask(request, kind, seconds)
    except OutcomeUnknown:
        if harmless:
            raise _no_answer(link) from None
        raise
    finally:
        await line.aclose()


def _check(link: Link) -> None:
    from botledger.adapters.remote.pairing import TOKEN

    if find_spec("websockets") is None:
        raise ComputerRefused(
            f"Paired computers need an extra. Run: {install_command('computers')}", "unreachable"
        )
    if not TOKEN.fullmatch(link.token):
        raise ComputerRefused("That is not a token. Pair the computer again.", "token")


def _no_answer(link: Link) -> ComputerRefused:
    return ComputerRefused(f"{link.pairing.name} gave no answer. Try again.", "unreachable")
