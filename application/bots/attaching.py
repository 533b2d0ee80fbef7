"""Files sent with a message.

The message shows each one's text, or its start. The whole of a long one is kept in the turn's
request, not in the Bot's library: so no other chat or tenant can read it, and it is erased with
the turn.
"""

import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from botledger.application.bots.toolbox import Invocation, LedgerTool
from botledger.application.bots.trimming import most_tokens
from botledger.application.files.documents import text_of
from botledger.application.log.session import Session
from botledger.application.ports.documents import Converter
from botledger.application.ports.tool import ToolError
from botledger.application.routes import RouteTable
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.conversation import CONVERSATION
from botledger.domain.bots.transcript import ATTACHMENT, Transcript
from botledger.domain.errors import BadInput
from botledger.domain.files.documents import PASSAGE_CHARS, passage
from botledger.domain.files.library import MAX_FILE_BYTES, check_size
from botledger.domain.request import Message, Request, check_name
from botledger.domain.task import TASK
from botledger.domain.tool import ToolSpec

MAX_ATTACHMENTS = 20

_READ_ON = "[To read on in an attachment that was cut, give its id to read_attachment.]"


@frozen
class Attachment:
    """A file that is not on disk, such as an upload. Its name's ending says what it is."""

    name: str
    data: bytes


Attachments = Sequence[str | os.PathLike[str] | Attachment]


async def attached(
    request: Request, files: Attachments, converter: Converter, table: RouteTable, bot: Bot
) -> Request:
    """Only a request's last message is said. Those before it are the attachments that were cut."""
    if not isinstance(files, list | tuple) or len(files) > MAX_ATTACHMENTS:
        raise BadInput(f"attachments must be a list of at most {MAX_ATTACHMENTS} files.")
    said, kept = [request.task], []
    for given in files:
        file = await to_thread.run_sync(_load, given)
        name, text = table.clean((file.name, await text_of(converter, file.name, file.data)))
        start = passage(text, chars=_room(table, bot, len(files)))
        label = f" id={_id(text)!r}" if start.next else ""
        said.append(f"{ATTACHMENT}{name!r}{label}>\n{start.told().rstrip()}\n</attachment>")
        kept += [Message("user", text)] if start.next else []
    said += [_READ_ON] if kept else []
    return Request(messages=(*kept, Message("user", "\n\n".join(said))))


def tools_for(transcript: Transcript) -> tuple[LedgerTool, ...]:
    """It needs no grant, since it reads only what the user sent to this very chat."""
    return (_READ,) if any(text.endswith(_READ_ON) for text in transcript.asked) else ()


def _load(given: object) -> Attachment:
    if isinstance(given, str | os.PathLike):
        try:
            with Path(given).expanduser().open("rb") as file:
                given = Attachment(Path(given).name, file.read(MAX_FILE_BYTES + 1))
        except (OSError, ValueError, RuntimeError) as error:
            why = getattr(error, "strerror", error)
            raise BadInput(f"Cannot attach {str(given)!r:.200}: {why}. Check the path.") from None
    if not isinstance(given, Attachment) or not isinstance(given.data, bytes):
        raise BadInput("An attachment is a path, or botledger.Attachment(name, bytes).")
    check_name(given.name, "An attachment's name")
    check_size(given.name, len(given.data), MAX_FILE_BYTES)
    return given


def _room(table: RouteTable, bot: Bot, files: int) -> int:
    """In characters, each of which may be a token. Together they get the room of one result."""
    return max(1, min(PASSAGE_CHARS, most_tokens(table, bot) * 9 // 10 // files))


def _id(text: str) -> str:
    """From the text, so that a message sent again under the same key is the same message."""
    return sha256(text.encode()).hexdigest()[:8]


def _read(session: Session, invocation: Invocation) -> str:
    chat = session.load(
        CONVERSATION, session.load(TASK, invocation.task).created.conversation or ""
    )
    asked = invocation.arguments
    line, column = (int(asked.get(name, 1)) for name in ("start_line", "start_column"))
    for turn in dict.fromkeys(said.task for said in reversed(chat.segment)):
        found = session.find(TASK, turn)  # A post about a group's goal may be no turn's.
        request = session.text(turn, found.created.request, Request) if found else None
        for whole in request.messages[:-1] if request else ():
            if _id(whole.text) == asked["id"]:
                return passage(
                    whole.text, line, column, _room(invocation.table, invocation.bot, 1)
                ).told()
    raise ToolError("This chat has no attachment with that id. Ask the user to attach it again.")


_FROM_1 = {"type": "integer", "minimum": 1}
_READ = LedgerTool(
    ToolSpec(
        "read_attachment",
        "Read on in an attachment that was cut.",
        {
            "type": "object",
            "properties": {
                "id": {"type": "string"},
                "start_line": _FROM_1,
                "start_column": _FROM_1,
            },
            "required": ["id"],
        },
    ),
    _read,
)
