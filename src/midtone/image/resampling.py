"""Averages boxes of pixels into a grid, and enlarges a grid again."""

from collections.abc import Sequence

import cv2
import numpy as np

from midtone.image.ranges import Planes, Window, finite, full_scale, to_planes
from midtone.image.threads import strips


def reduction(shape: Sequence[int], side: int, least: int = 1) -> int:
    """The smallest whole factor, of `least` or more, that reduces the longer side to `side` at most.

    >>> reduction((3000, 4000), 1024)
    4
    """
    return max(least, -(-max(shape[:2]) // side))


def box_means(pixels: np.ndarray, down: int, across: int) -> Planes:
    """Average boxes of `down` x `across` pixels of (H, W, C), of any depth, into planes with white at 1.

    The last boxes repeat the image's edge.
    """
    if down == across == 1:
        return to_planes(pixels)
    height, width, channels = pixels.shape
    if pixels.dtype.kind == "f":
        pixels = finite(pixels)
    if below := -height % down:
        pixels = np.concatenate([pixels, pixels[-1:].repeat(below, axis=0)])
    # Whole rows are added first, which is quick and loses nothing to rounding.
    wide = "f4" if pixels.dtype.kind == "f" else "u2" if pixels.itemsize == 1 and down < 258 else "u4"
    rows = pixels[::down].astype(wide)
    for k in range(1, down):
        rows += pixels[k::down]
    if right := -width % across:
        rows = np.concatenate([rows, rows[:, -1:].repeat(right, axis=1)], axis=1)
    columns = rows.reshape(len(rows), -1, across, channels).transpose(2, 3, 0, 1)
    total = columns[0].astype(np.float32, order="C")
    for column in columns[1:]:
        total += column
    return np.divide(total, np.float32(down * across * full_scale(pixels.dtype)), out=total)


def reduced(pixels: np.ndarray, step: int) -> np.ndarray:
    """Pixels (H, W, C) averaged over boxes of `step` pixels a side, as float32 (h, w, C) with white at 1.

    >>> reduced(np.full((5, 8, 3), 255, np.uint8), 4).shape
    (2, 2, 3)
    """
    parts = [box_means(pixels[rows], step, step) for rows in strips(len(pixels), pixels.shape[1], 1 << 20, step)]
    return np.atleast_3d(cv2.merge(list(np.concatenate(parts, axis=1))))


def enlarged(grid: Planes, step: int, window: Window) -> Planes:
    """One window of the plane `grid`, once that is enlarged bilinearly by `step`. The rest is not computed."""
    top, left = (max(span.start // step - 1, 0) for span in window)
    part = grid[top : -(-window[0].stop // step) + 1, left : -(-window[1].stop // step) + 1]
    rows, columns = (
        slice(span.start - at * step, span.stop - at * step) for span, at in zip(window, (top, left), strict=True)
    )
    return cv2.resize(part, (part.shape[1] * step, part.shape[0] * step))[rows, columns]
