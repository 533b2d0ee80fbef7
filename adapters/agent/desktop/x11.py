"""Typing characters under X11.

pynput sends them as synthetic events, which many programs ignore. Here they are real key presses.
A character that the layout lacks is first put on a key that has no use.
"""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from Xlib import XK, X, Xatom
from Xlib.display import Display
from Xlib.ext.xtest import fake_input

SETTLE_S = 0.5
"""A program looks a key up when it gets to it, so a lent key keeps its meaning for this long."""
APART_S = 0.1
"""A key press may set a program reading the layout, and it misses a change that comes meanwhile."""
_UNICODE = 0x0100_0000
_OTHER_LAYOUT = 0x6000
_USED: dict[int, float] = {}
"""When each lent key was last pressed."""


def dpi_of(connection: Any) -> int | None:
    """As the desktop's scaling sets it."""
    resources = connection.screen(0).root.get_full_property(Xatom.RESOURCE_MANAGER, Xatom.STRING)
    found = resources and re.search(rb"(?m)^Xft\.dpi:\s*(\d+)", resources.value)
    return int(found[1]) if found else None


class Characters:
    def __init__(self) -> None:
        self._x = Display()
        self._down: dict[str, int] = {}
        self._read_layout()

    def has(self, keysym: int) -> bool:
        return bool(self._x.keysym_to_keycode(keysym))

    def touch(self, character: str, down: bool, ahead: str = "") -> None:
        """`ahead` is the text that will follow."""
        if down:
            code, shifted = self._key_for(character, ahead)
            self._down[character] = code
            shift = shifted and not self._state() & X.ShiftMask
            self._fake(XK.XK_Shift_L, X.KeyPress, only_if=shift)
            fake_input(self._x, X.KeyPress, code)
            self._fake(XK.XK_Shift_L, X.KeyRelease, only_if=shift)
        elif code := self._down.pop(character, 0) or self._down.pop(character.swapcase(), 0):
            fake_input(self._x, X.KeyRelease, code)
        self._x.sync()

    def type(self, character: str, ahead: str) -> None:
        with self._unlocked():
            self.touch(character, True, ahead)
            self.touch(character, False)

    def close(self) -> None:
        self._x.close()

    @contextmanager
    def _unlocked(self) -> Iterator[None]:
        """Caps Lock must not change a text."""
        locked = bool(self._state() & X.LockMask)
        for kind in (X.KeyPress, X.KeyRelease):
            self._fake(XK.XK_Caps_Lock, kind, only_if=locked)
        try:
            yield
        finally:
            for kind in (X.KeyPress, X.KeyRelease):
                self._fake(XK.XK_Caps_Lock, kind, only_if=locked)
            self._x.sync()

    def _fake(self, keysym: int, kind: int, *, only_if: bool) -> None:
        if only_if:
            fake_input(self._x, kind, self._x.keysym_to_keycode(keysym))

    def _state(self) -> int:
        return int(self._x.screen().root.query_pointer().mask)

    def _read_layout(self) -> None:
        first, last = self._x.display.info.min_keycode, self._x.display.info.max_keycode
        rows = dict(enumerate(self._x.get_keyboard_mapping(first, last - first + 1), first))
        self._lent = {code: row[0] for code, row in rows.items() if code > first and _spare(row)}
        self._layout = {
            chr(row[level]): (code, bool(level))
            for level in (1, 0)
            for code, row in reversed(rows.items())
            if 0 < row[level] < 0x100 and code not in self._lent
        }

    def _key_for(self, character: str, ahead: str) -> tuple[int, bool]:
        state, changed = self._state(), False
        while self._x.pending_events():
            changed |= self._x.next_event().type == X.MappingNotify
        if changed:
            self._read_layout()
        layout = {} if state & _OTHER_LAYOUT else self._layout
        if character in layout:
            return layout[character]
        if (keysym := _keysym(character)) not in self._lent.values():
            self._lend(_keysym(c) for c in character + ahead if c >= " " and c not in layout)
        code = next(code for code, lent in self._lent.items() if lent == keysym)
        _USED[code] = time.monotonic()
        return code, False

    def _lend(self, keysyms: Iterable[int]) -> None:
        """As many as fit, in one step: Xlib misses a change that comes while it reads the last."""
        free = sorted(self._lent.keys() - self._down.values(), key=lambda c: _USED.get(c, 0))
        wanted = list(dict.fromkeys(keysyms))[: len(free)]
        spare = [code for code in free if self._lent[code] not in wanted]
        new = dict(zip(spare, (k for k in wanted if k not in self._lent.values()), strict=False))
        settled = max(_USED.get(code, 0) for code in new) + SETTLE_S
        time.sleep(max(APART_S, settled - time.monotonic()))
        self._x.grab_server()
        try:
            for code, keysym in new.items():
                self._x.change_keyboard_mapping(code, [(keysym, keysym)])
        finally:
            self._x.ungrab_server()
        self._lent |= new


def _keysym(character: str) -> int:
    return ord(character) if "\xa0" <= character <= "\xff" else _UNICODE + ord(character)


def _spare(row: Sequence[int]) -> bool:
    """Empty, or lent earlier, perhaps by another run: the same with Shift, and beyond ASCII."""
    return not any(row) or (row[0] == row[1] and (row[0] >> 24 == 1 or 0xA0 <= row[0] <= 0xFF))
