"""Blends frames at full size by weights that were decided on reduced copies."""

from collections.abc import Sequence

import cv2
import numpy as np

from midtone.pixels.ranges import Planes, full_scale, quantise
from midtone.pixels.workers import in_parallel, strips

LEVELS = 7
"""Of the reduced frames' pyramids, which end at no more than four pixels a side."""

_SIDE = 256


def reduction(shape: Sequence[int], side: int = _SIDE, least: int = 2) -> int:
    """The side of the boxes of pixels whose averages make a copy of at most `side`."""
    return max(least, -(-max(shape[:2]) // side))


def reduced(frame: np.ndarray, step: int) -> np.ndarray:
    """Float (H, W, C) in 0..1: the averages of boxes of `step` pixels. The last boxes repeat the frame's edge."""
    height, width, channels = frame.shape
    result = np.empty((-(-height // step), -(-width // step), channels), np.float32)
    for rows in strips(height, width, 1 << 18, multiple=step):
        strip, part = frame[rows], result[rows.start // step : -(-rows.stop // step)]
        if len(strip) % step or width % step:
            strip = cv2.copyMakeBorder(strip, 0, -len(strip) % step, 0, -width % step, cv2.BORDER_REPLICATE)
        part[:] = cv2.resize(strip.astype(np.float32), part.shape[1::-1], interpolation=cv2.INTER_AREA).reshape(
            part.shape
        )
    result /= full_scale(frame.dtype)
    return result


def enlarged(grid: np.ndarray, step: int, rows: slice, width: int) -> np.ndarray:
    """Rows of a reduced grid (H, W) or (H, W, C), enlarged bilinearly. They start at a multiple of `step`."""
    top = max(rows.start // step - 1, 0)
    part = grid[top : -(-rows.stop // step) + 1, : -(-width // step) + 1]
    large = cv2.resize(part, (part.shape[1] * step, part.shape[0] * step))
    return large[rows.start - top * step : rows.stop - top * step, :width]


def blend(frames: Sequence[np.ndarray], weights: Planes, offset: Planes, step: int) -> np.ndarray:
    """The frames (H, W, 3) times their weights, summed, plus the offset, at the frames' depth."""
    result, (height, width, _) = np.empty_like(frames[0]), frames[0].shape
    offset = offset * full_scale(result.dtype)

    def blend_strip(rows: slice) -> None:
        totals = [enlarged(plane, step, rows, width) for plane in offset]
        for frame, grid in zip(frames, weights, strict=True):
            weight = enlarged(grid, step, rows, width)
            for total, plane in zip(totals, cv2.split(frame[rows]), strict=True):
                cv2.accumulateProduct(plane.astype(np.float32), weight, total)
        result[rows] = cv2.merge([quantise(total, result.dtype) for total in totals])

    list(in_parallel(blend_strip, strips(height, width, max(1 << 17, 6 * step * width), multiple=step)))
    return result
