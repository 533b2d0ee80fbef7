"""Finding the displays, and capturing them. A Screen must stay on one thread."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any
from zlib import crc32

import mss
import numpy as np
from mss.models import Monitor

from botledger.adapters.agent.desktop.pictures import Pixels
from botledger.application.ports.computer import ComputerRefused, Display

USUAL_DPI = 96


class Screen:
    def __init__(self) -> None:
        self._exits = ExitStack()

    def displays(self) -> dict[Display, tuple[int, int]]:
        """Each with its top left corner on the whole desktop, as they are at this moment."""
        with self._failing(), mss.MSS() as fresh:  # One that is kept would not look again.
            monitors = fresh.monitors[1:] or fresh.monitors
            found: dict[Display, tuple[int, int]] = {}
            for place, each in sorted(enumerate(monitors, 1), key=lambda m: not _primary(m[1])):
                id = _name(each) or str(place)
                if any(id == known.id for known in found):
                    id += f"-{place}"
                display = Display(id, each["width"], each["height"], self._dpi(each))
                found[display] = each["left"], each["top"]
            return found

    def find(self, id: str | None) -> Display:
        displays = self.displays()
        for display in displays:
            if id in (None, display.id):
                return display
        known = ", ".join(display.id for display in displays)
        raise ComputerRefused(f"There is no display {id!r:.80}. Choose from: {known}.", "display")

    def corner(self, display: Display) -> tuple[int, int]:
        """Refuses unless the display is still just as it was."""
        if corner := self.displays().get(display):
            return corner
        raise ComputerRefused(
            f"Display {display.id} was {_shape(display)}, and is now "
            f"{_shape(self.find(display.id))}. Set it back, or connect again.",
            "display",
        )

    def grab(self, left: int, top: int, width: int, height: int) -> Pixels:
        with self._failing():
            shot = self._camera.grab({"left": left, "top": top, "width": width, "height": height})
        return np.frombuffer(shot.raw, np.uint8).reshape(shot.height, shot.width, 4)

    def close(self) -> None:
        for name in ("_camera", "_x11"):
            vars(self).pop(name, None)
        with suppress(Exception):  # The display may be gone.
            self._exits.close()

    @cached_property
    def _camera(self) -> mss.MSS:
        return self._exits.enter_context(mss.MSS())

    @cached_property
    def _x11(self) -> Any:
        from Xlib.display import Display

        connection = Display()
        self._exits.callback(connection.close)
        return connection

    def _dpi(self, monitor: Monitor) -> int:
        if sys.platform == "win32":
            from ctypes import byref, c_uint, c_void_p, windll
            from ctypes.wintypes import POINT

            dpi, at = c_uint(USUAL_DPI), windll.user32["MonitorFromPoint"]
            at.restype = c_void_p
            handle = c_void_p(at(POINT(monitor["left"], monitor["top"]), 2))
            windll.shcore.GetDpiForMonitor(handle, 0, byref(dpi), byref(c_uint()))
            return dpi.value
        elif sys.platform == "linux":
            from botledger.adapters.agent.desktop.x11 import dpi_of

            return dpi_of(self._x11) or USUAL_DPI
        else:
            return USUAL_DPI

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each system's library has errors of its own.
            self.close()
            raise ComputerRefused(
                f"The display cannot be reached ({type(error).__name__}). Check that the agent "
                "runs in a desktop that is signed in and unlocked.",
                "display",
            ) from None


def _name(monitor: Monitor) -> str:
    """One that stays when displays are reordered. Windows gives only a long device path."""
    device = str(monitor.get("unique_id") or "")
    return str(monitor.get("output") or (device and f"display-{crc32(device.encode()):08x}"))


def _primary(monitor: Monitor) -> bool:
    return bool(monitor.get("is_primary"))


def _shape(display: Display) -> str:
    return f"{display.width}x{display.height} at {display.dpi} DPI"
