"""Finds the picture inside a frame, letterbox bars or transparent surroundings."""

from typing import NamedTuple

import numpy as np

from midtone.image.ranges import Window, to_planes
from midtone.image.raster import Raster

_SAMPLES = 256  # along each line
_ROUGHEST = 2 / 255  # the mean deviation that a scanned or compressed border may have
_RINGING = 16  # lines of a border that share a JPEG block with the picture
_SMALLEST = 16  # pixels a side that must remain


def _lines(pixels: np.ndarray, start: int, stop: int) -> np.ndarray:
    return to_planes(pixels[start:stop, :: max(1, pixels.shape[1] // _SAMPLES)])


class _Bar(NamedTuple):
    rows: int = 0
    stark: bool = False
    """It stands out along its whole length."""


def _bar(pixels: np.ndarray) -> _Bar:
    """The first rows, if they are one flat colour that ends in a straight, sharp edge.

    A blown sky or a black background is flat too, but meets its subject gradually or in few places. Leaving that out
    would draw a line across the photo.
    """
    first = _lines(pixels, 0, 1)
    colour = np.sort(first, axis=2)[..., first.shape[2] // 2, None]

    def deviation(start: int, stop: int) -> np.ndarray:
        return np.abs(_lines(pixels, start, stop) - colour).max(0)

    roughness, room = deviation(0, 1).mean(), len(pixels) - _SMALLEST
    if roughness > _ROUGHEST:
        return _Bar()
    tolerance = 2 * roughness + 0.5 / 255
    for start in range(0, room, 64):
        if (rough := deviation(start, min(start + 64, room)).mean(1) > tolerance).any():
            flat = start + int(rough.argmax())
            break
    else:
        return _Bar()
    near = deviation(flat - 1, flat + _RINGING + 4)
    typical = np.median(near, axis=1)
    edge = int(np.diff(typical[: _RINGING + 1]).argmax()) + 1
    step = typical[edge : edge + 2].max() - typical[max(edge - 2, 0)]  # resampling spreads an edge over two lines
    sharp = step > max(tolerance, 0.6 * typical[edge : edge + 8].max())
    contrast = near[edge : edge + 2].max(0) - typical[edge - 1]
    if not sharp or (contrast > tolerance).mean() < 0.6:
        return _Bar()
    return _Bar(flat - 1 + edge, stark=(contrast > 40 / 255).mean() > 0.97)


def _between_bars(pixels: np.ndarray) -> slice:
    """A faint bar counts only if it has a twin opposite. Alone it is a door frame or a wall in a dark photo."""
    first = _bar(pixels)
    last = _bar(pixels[first.rows :][::-1])
    twins = first.rows and last.rows and np.abs(_lines(pixels[[0, -1]], 0, 2).mean(2) @ (1, -1)).max() < _ROUGHEST
    top, bottom = (bar.rows if twins or bar.stark else 0 for bar in (first, last))
    return slice(top, len(pixels) - bottom)


def _inside_border(pixels: np.ndarray) -> tuple[int, int, int, int]:
    top, bottom, left, right = 0, pixels.shape[0], 0, pixels.shape[1]
    for _ in range(3):  # bars on one axis can hide those on the other, and a mount can hold a keyline
        before = (top, bottom, left, right)
        rows = _between_bars(pixels[top:bottom, left:right])
        top, bottom = top + rows.start, top + rows.stop
        columns = _between_bars(pixels[top:bottom, left:right].swapaxes(0, 1))
        left, right = left + columns.start, left + columns.stop
        if before == (top, bottom, left, right):
            break
    return top, bottom, left, right


def picture_window(raster: Raster) -> Window | None:
    """The part of a raster that is the picture; None where all of it is transparent."""
    top, bottom, left, right = 0, raster.height, 0, raster.width
    if (opacity := raster.opacity) is not None:
        rows, columns = (np.flatnonzero(opacity.any(axis)) for axis in (1, 0))
        if not len(rows):
            return None
        top, bottom, left, right = int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1
        if not opacity[top:bottom, left:right].all():  # hidden colours must not be taken for a border
            return slice(top, bottom), slice(left, right)
    first, last, start, stop = _inside_border(raster.colour[top:bottom, left:right])
    return slice(top + first, top + last), slice(left + start, left + stop)
