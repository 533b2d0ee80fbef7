"""Typing characters on Windows.

pynput presses a letter's key where it can, which Caps Lock then changes. A Unicode packet means
the same under any lock or layout.
"""

import ctypes
import struct
import sys

_KEYBOARD, _KEY_UP, _UNICODE = 1, 0x2, 0x4
# INPUT: its type, then a KEYBDINPUT that is aligned like a pointer and padded to a MOUSEINPUT.
_INPUT = struct.Struct("I0PHHIIP8x")


def type_character(character: str) -> None:
    units = memoryview(character.encode("utf-16-le")).cast("H")
    events = [
        _INPUT.pack(_KEYBOARD, 0, unit, flags, 0, 0)
        for unit in units
        for flags in (_UNICODE, _UNICODE | _KEY_UP)
    ]
    if sys.platform == "win32":
        send = ctypes.windll.user32["SendInput"]  # Not the one whose argument types pynput set.
        if send(len(events), b"".join(events), _INPUT.size) != len(events):
            raise ctypes.WinError()
