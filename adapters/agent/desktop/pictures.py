"""From pixels to what is sent."""

from collections.abc import Iterator

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from botledger.application.ports.computer import Patch

Pixels = NDArray[np.uint8]
"""Rows of blue, green, red and one unused byte."""

BLOCK = 16
"""JPEG's own unit, so that a patch leaves no seam."""
GAP = 4 * BLOCK
"""Changes nearer than this share a patch, since each JPEG costs 600 bytes of tables."""
MAX_PATCHES = 32
GLANCE = 32


def jpeg(pixels: Pixels, quality: int) -> bytes:
    rows = np.ascontiguousarray(pixels)
    return bytes(simplejpeg.encode_jpeg(rows, quality, "BGRX", "420", fastdct=True))


def patches(before: Pixels | None, now: Pixels, quality: int) -> tuple[Patch, ...]:
    return tuple(
        Patch(x, y, width, height, jpeg(now[y : y + height, x : x + width], quality))
        for x, y, width, height in changes(before, now)
    )


def changes(before: Pixels | None, now: Pixels) -> list[tuple[int, int, int, int]]:
    """Rectangles that cover every pixel that differs."""
    whole = [(0, 0, now.shape[1], now.shape[0])]
    if before is None:
        return whole
    differs = before.view(np.uint32)[..., 0] != now.view(np.uint32)[..., 0]
    found = [
        (left, top, right - left, bottom - top)
        for top, bottom in _runs(differs.any(axis=1))
        for left, right in _runs(differs[top:bottom].any(axis=0))
    ]
    return found if len(found) <= MAX_PATCHES else whole


def _runs(marks: NDArray[np.bool_] | np.bool_) -> Iterator[tuple[int, int]]:
    at = np.flatnonzero(marks)
    for run in np.split(at, np.flatnonzero(np.diff(at) > GAP) + 1) if at.size else ():
        yield int(run[0]) // BLOCK * BLOCK, min(marks.size, (int(run[-1]) // BLOCK + 1) * BLOCK)


def glance(pixels: Pixels) -> bytes:
    """The mean grey of each cell of a grid."""
    grey = pixels[..., :3].mean(axis=2, dtype=np.float32)
    for axis, size in enumerate(grey.shape):
        starts = np.arange(GLANCE) * size // GLANCE
        counts = np.maximum(np.diff(starts, append=size), 1)
        grey = np.add.reduceat(grey, starts, axis) / np.expand_dims(counts, 1 - axis)
    return bytes(grey.round().astype(np.uint8).tobytes())
