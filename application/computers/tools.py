"""A Bot's access to computers, as tools: one for each operation on each computer."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, get_args, get_type_hints

import msgspec
from attrs import frozen

from botledger.application.computers import replaying, routines
from botledger.application.computers.operations import Operations
from botledger.application.computers.reach import Reach
from botledger.application.computers.undertaking import Undertakings
from botledger.application.files.library import Library
from botledger.application.ids import new_id
from botledger.application.log.session import Session
from botledger.application.ports import computer as port
from botledger.application.ports.computer import Input, Operation, Outcome, OutcomeUnknown
from botledger.application.ports.tool import CutOff, Tool, ToolContext, ToolError
from botledger.domain.bots.bot import Bot
from botledger.domain.computers import computer
from botledger.domain.computers.computer import Access, Capability
from botledger.domain.computers.routine import MAX_STEPS, Routine
from botledger.domain.errors import BadInput, Refused, suggest
from botledger.domain.files.library import screenshots
from botledger.domain.request import Terms
from botledger.domain.task import TASK
from botledger.domain.tool import ToolSpec

Json = dict[str, Any]
_Run = Callable[[str, Json, ToolContext], Awaitable[str]]

_TEXT, _WHOLE = {"type": "string"}, {"type": "integer"}


def _object(required: Sequence[str] = (), **properties: Json) -> Json:
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return schema | {"additionalProperties": False}


@frozen
class _Offer:
    name: str
    capability: Capability
    writes: bool
    description: str
    parameters: Json
    run: _Run


class _ComputerTool(Tool):
    def __init__(self, access: Access, offer: _Offer) -> None:
        description = f"On the computer {access.computer}: {offer.description}"
        if offer.capability in ("files", "command"):
            description += f" Your folders there: {', '.join(access.folders)}."
        name = computer.tool_name(access.computer, offer.name)
        self.spec, self.writes = ToolSpec(name, description, offer.parameters), offer.writes
        self._run = partial(offer.run, access.computer)

    async def run(self, arguments: Json, context: ToolContext) -> str:
        try:
            return await self._run(arguments, context)
        except OutcomeUnknown as error:
            raise CutOff(str(error)) from None
        except (Refused, BadInput) as error:
            raise ToolError(str(error)) from None


class ComputerTools:
    def __init__(
        self,
        undertakings: Undertakings,
        reach: Reach,
        operations: Operations,
        library: Library,
        browser: Sequence[Tool],
    ) -> None:
        """`browser` is this machine's browser tools, which the agent offers as they are."""
        self._undertakings = undertakings
        self._reach = reach
        self._operations = operations
        self._library = library
        self._browser = browser

    def of(self, bot: Bot) -> dict[str, Tool]:
        tools = (
            _ComputerTool(access, offer)
            for access in bot.bindings.computers
            for offer in self._offers()
            if offer.capability in access.capabilities
        )
        return {tool.spec.name: tool for tool in tools}

    def _offers(self) -> Iterator[_Offer]:
        path, display = _object(["path"], path=_TEXT), _TEXT | {"description": "Default: primary"}
        write = _object(["path", "text"], path=_TEXT, text=_TEXT)
        command = _object(["command"], command=_TEXT, timeout_s=_WHOLE | {"minimum": 1})
        inputs = {"type": "array", "items": _input(), "minItems": 1, "maxItems": MAX_STEPS}
        listing, shell = partial(self._plain, port.ListFiles), partial(self._plain, port.Command)
        offers: list[tuple[str, Capability, bool, str, Json, _Run]] = [
            ("list_files", "files", False, "List a folder.", _object(path=_TEXT), listing),
            ("read_file", "files", False, "Read a UTF-8 text file.", path, self._read),
            ("write_file", "files", True, "Make or replace a text file.", write, self._write),
            ("command", "command", True, "Run a shell command.", command, shell),
            ("screenshot", "desktop", False, "Save a picture of a display in your library.",
             _object(display=display), self._screenshot),
            ("input", "desktop", True, "Use the mouse and keyboard. Held keys are then released.",
             _object(["inputs"], inputs=inputs, display=display), self._act),
            ("routines", "desktop", False, "List the routines that were recorded for you.",
             _object(), self._routines),
            ("run_routine", "desktop", True, "Replay one of your routines.",
             _object(["name"], name=_TEXT), self._replay),
        ]  # fmt: skip
        yield from (_Offer(*each) for each in offers)
        for tool in self._browser:
            spec, run = tool.spec, partial(self._browse, tool.spec.name)
            yield _Offer(spec.name, "browser", tool.writes, spec.description, spec.parameters, run)

    async def _send(self, name: str, operation: Operation, context: ToolContext) -> Outcome:
        whose = context.bot, context.tenant
        outcome = await self._operations.send(*whose, name, context.attempt, operation)
        if outcome.state in ("running", "unknown"):
            raise OutcomeUnknown("The agent cannot say how it ended.")
        if outcome.state != "succeeded":
            raise ToolError(outcome.text or "It did not succeed.")
        return outcome

    async def _plain(
        self, kind: Callable[..., Operation], name: str, asked: Json, context: ToolContext
    ) -> str:
        return (await self._send(name, kind(**asked), context)).text

    async def _read(self, name: str, asked: Json, context: ToolContext) -> str:
        try:
            return (await self._send(name, port.ReadFile(**asked), context)).data.decode(
                "utf-8-sig"
            )
        except UnicodeDecodeError:
            raise ToolError("That file is not UTF-8 text.") from None

    async def _write(self, name: str, asked: Json, context: ToolContext) -> str:
        operation = port.WriteFile(asked["path"], asked["text"].encode())
        return (await self._send(name, operation, context)).text or "Written."

    async def _browse(self, tool: str, name: str, asked: Json, context: ToolContext) -> str:
        outcome = await self._send(name, port.Browse(tool, asked), context)
        return await self._shelve(name, outcome.data, context) if outcome.data else outcome.text

    async def _screenshot(self, name: str, asked: Json, context: ToolContext) -> str:
        outcome = await self._send(name, port.Screenshot(**asked), context)
        return f"{await self._shelve(name, outcome.data, context)} {outcome.text}".strip()

    async def _shelve(self, name: str, picture: bytes, context: ToolContext) -> str:
        kind = "png" if picture.startswith(b"\x89PNG") else "jpg"
        await self._library.put(
            context.bot, path := f"{screenshots(context.tenant)}/{name}-{new_id()}.{kind}", picture
        )
        return f"Saved {path} in your library."

    async def _act(self, name: str, asked: Json, context: ToolContext) -> str:
        link, _ = await self._operations.allowed(context.bot, name, "desktop", writes=True)
        displays = {each.id: each for each in (await self._reach.client.probe(link)).displays}
        if (id := asked.get("display") or next(iter(displays), "")) not in displays:
            raise ToolError(f"There is no such display. {suggest(id, displays)}")
        operation = port.Act(displays[id], msgspec.convert(asked["inputs"], tuple[Input, ...]))
        return (await self._send(name, operation, context)).text or "Done."

    async def _routines(self, name: str, _: Json, context: ToolContext) -> str:
        """Never their steps, which hold what a person typed."""
        found = await self._undertakings.journal.read(partial(_own, name, context))
        return "\n".join(f"{r.saved.name}: {r.saved.steps} steps" for r in found) or "None."

    async def _replay(self, name: str, asked: Json, context: ToolContext) -> str:
        def look(session: Session) -> tuple[Routine, Terms]:
            turn = session.load(TASK, context.task).terms
            found = routines.among(_own(name, context, session), context.bot, asked["name"])
            return found, Terms(tenant=turn.tenant, project=turn.project, actor=turn.actor)

        found, terms = await self._undertakings.journal.read(look)
        run = await replaying.replay(self._undertakings, self._reach, found, terms)
        if run.state != "succeeded":  # If it is unknown, its own task says so, and blocks the Bot.
            raise ToolError(f"The run ({run.id}) ended {run.state}. {run.error or ''}".strip())
        return f"The run ({run.id}) succeeded. {run.answer}"


def _own(name: str, context: ToolContext, session: Session) -> list[Routine]:
    found = routines.of_bot(session, context.bot)
    return [each for each in found if each.saved.computer == name and each.is_for(context.tenant)]


@cache
def _input() -> Json:
    hints = get_type_hints(Input)
    kind, button = (
        {"type": "string", "enum": list(get_args(hints[n]))} for n in ("kind", "button")
    )
    key = _TEXT | {"description": "A character, a name such as enter or f5, or ctrl+a"}
    wheel = _WHOLE | {"description": "Notches of the wheel. Positive is right and down."}
    return _object(
        ["kind"],
        kind=kind,
        x=_WHOLE,
        y=_WHOLE,
        button=button,
        dx=wheel,
        dy=wheel,
        key=key,
        text=_TEXT,
    )
