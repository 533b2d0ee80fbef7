"""What a Bot was doing, told to its next new conversation."""

from collections.abc import Iterable
from datetime import timedelta

from botledger.domain.tool import ToolCall
from botledger.domain.trimming.output import named

LASTS = timedelta(hours=24)
MAX_TURNS = 5
MAX_FILES = 20

_TASK_CHARS = 400
_FILES_CHARS = 800
_PATH_ARGUMENTS = ("path", "file_path", "filename")


def note(task: str, calls: Iterable[ToolCall]) -> str:
    """Of one turn, so that it can be erased with that turn."""
    given = (named(call.arguments) for call in calls)
    paths = [
        p for each in given for name in _PATH_ARGUMENTS if isinstance(p := each.get(name), str)
    ]
    files = list(dict.fromkeys(reversed(paths)))[:MAX_FILES]
    text = (
        f"[Background, not a request. In another chat you were asked: {_brief(task, _TASK_CHARS)}"
    )
    return (
        f"{text}\nFiles touched: {_brief(', '.join(files), _FILES_CHARS)}]" if files else text + "]"
    )


def _brief(text: str, most: int) -> str:
    line = " ".join(text[: 2 * most].split())
    return line if len(line) <= most and len(text) <= 2 * most else line[:most] + "…"
