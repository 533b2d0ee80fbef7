"""Checking an input, and breaking it into the presses and moves that make it."""

import re
from typing import Literal, NamedTuple

from botledger.application.ports.computer import ComputerRefused, Display, Input
from botledger.domain.errors import suggest

MAX_TEXT_CHARS = 8192
MAX_NOTCHES = 40
MAX_CHORD_KEYS = 5
NAMES = frozenset(
    {"alt", "alt_gr", "cmd", "ctrl", "shift", "caps_lock", "num_lock", "menu", "print_screen"}
    | {"enter", "tab", "esc", "space", "backspace", "delete", "insert", "pause", "scroll_lock"}
    | {"left", "right", "up", "down", "home", "end", "page_up", "page_down"}
    | {f"f{number}" for number in range(1, 21)}
)
_ALIASES = (
    {name.replace("_", ""): name for name in NAMES}
    | {f"arrow{name}": name for name in ("left", "right", "up", "down")}
    | {"control": "ctrl", "escape": "esc", "return": "enter", "del": "delete", " ": "space"}
    | {"meta": "cmd", "super": "cmd", "win": "cmd", "altgraph": "alt_gr", "contextmenu": "menu"}
)
_TYPED = {"\n": "enter", "\t": "tab"}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Stroke(NamedTuple):
    what: Literal["move", "wheel", "button", "key", "type"]
    name: str = ""
    down: bool = False
    x: int = 0
    y: int = 0
    text: str = ""
    """For `type`: the whole of it, with this character at x."""


def strokes(input: Input, display: Display) -> list[Stroke]:
    match input.kind:
        case "text":
            text = _text(input.text)
            return [Stroke("type", _TYPED.get(c, c), x=at, text=text) for at, c in enumerate(text)]
        case "key_down" | "key_up":
            return [Stroke("key", _key(input.key), input.kind == "key_down")]
        case "key":
            keys = _chord(input.key)
            return [Stroke("key", k, True) for k in keys] + [Stroke("key", k) for k in keys[::-1]]
    if input.x is None or input.y is None:
        raise ComputerRefused(f"A {input.kind} input needs a point. Give both x and y.")
    if not (0 <= input.x < display.width and 0 <= input.y < display.height):
        raise ComputerRefused(
            f"{input.x}, {input.y} is outside the display, which is "
            f"{display.width}x{display.height}."
        )
    move = Stroke("move", x=input.x, y=input.y)
    if input.kind == "wheel":
        if max(abs(input.dx), abs(input.dy)) > MAX_NOTCHES:
            raise ComputerRefused(f"The wheel turns up to {MAX_NOTCHES} notches at once.", "limit")
        return [move, Stroke("wheel", x=input.dx, y=input.dy)]
    presses = {"move": (), "down": (True,), "up": (False,), "click": (True, False)}[input.kind]
    return [move, *(Stroke("button", input.button, down) for down in presses)]


def _text(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        raise ComputerRefused(f"Text may have {MAX_TEXT_CHARS:,} characters. Split it.", "limit")
    text = re.sub("\r\n?", "\n", text)
    if _CONTROL.search(text):
        raise ComputerRefused("The text holds a control character. Send that as a key.")
    return text


def _chord(keys: str) -> list[str]:
    parts = re.split(r"(?<=[^+])\+", keys, maxsplit=MAX_CHORD_KEYS - 1)
    # In Ctrl+A, people do not mean Shift as well.
    return [_key(part.lower() if len(parts) > 1 and part.isascii() else part) for part in parts]


def _key(key: str) -> str:
    if name := _ALIASES.get(key.lower().replace("_", "")):
        return name
    if len(key) == 1 and key.isprintable():
        return key
    raise ComputerRefused(f"There is no key {key!r:.40}. {suggest(key[:40], NAMES)}")
