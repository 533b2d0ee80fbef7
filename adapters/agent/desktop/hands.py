"""The real keyboard and mouse, and what is held down on them."""

import sys
from contextlib import suppress

from botledger.adapters.agent.desktop.strokes import Stroke
from botledger.adapters.agent.desktop.win32 import type_character
from botledger.application.ports.computer import ComputerRefused


class Hands:
    def __init__(self) -> None:
        from pynput import keyboard, mouse  # Importing it needs a display.

        self._keyboard, self._keys = keyboard.Controller(), keyboard.Key
        self._mouse, self._buttons = mouse.Controller(), mouse.Button
        self._held: dict[Stroke, None] = {}
        self._characters = self._keyboard
        if sys.platform == "linux":
            from botledger.adapters.agent.desktop.x11 import Characters

            self._characters = Characters()

    def check(self, stroke: Stroke) -> None:
        """pynput would press key code 0 for a key that X11 lacks, and hang on the error."""
        if sys.platform == "linux" and stroke.what in ("key", "type") and len(stroke.name) > 1:
            keysym = self._keys[stroke.name].value.vk
            if not self._characters.has(keysym):
                raise ComputerRefused(f"The keyboard there has no {stroke.name} key. Use another.")

    def make(self, stroke: Stroke, corner: tuple[int, int] = (0, 0)) -> None:
        match stroke.what:
            case "move":
                self._mouse.position = corner[0] + stroke.x, corner[1] + stroke.y
            case "wheel":
                self._mouse.scroll(stroke.x, -stroke.y)
            case "type" if sys.platform == "linux" and len(stroke.name) == 1:
                self._characters.type(stroke.name, stroke.text[stroke.x :])
            case "type" if sys.platform == "win32" and len(stroke.name) == 1:
                type_character(stroke.name)
            case "type":
                self.make(Stroke("key", stroke.name, True))
                self.make(Stroke("key", stroke.name))
            case _ if stroke.down:
                self._held[stroke._replace(down=False)] = None
                self._touch(stroke)
            case _:
                self._touch(stroke)
                self._held.pop(stroke, None)

    def release(self) -> None:
        for stroke in reversed(list(self._held)):
            self.make(stroke)

    def close(self) -> None:
        with suppress(Exception):  # If the display is gone, so is what was held on it.
            self.release()
            if sys.platform == "linux":
                self._characters.close()

    def _touch(self, stroke: Stroke) -> None:
        if stroke.what == "button":
            (self._mouse.press if stroke.down else self._mouse.release)(self._buttons[stroke.name])
        elif len(stroke.name) == 1:
            self._characters.touch(stroke.name, stroke.down)
        else:
            self._keyboard.touch(self._keys[stroke.name], stroke.down)
