"""Blends frames at full size by weights that were decided on reduced copies."""

from collections.abc import Sequence

import cv2
import numpy as np

from midtone.image.ranges import Planes, full_scale, quantise
from midtone.image.resampling import enlarged, reduction
from midtone.image.threads import in_parallel, strips

LEVELS = 7
"""Of the reduced frames' pyramids, which end at no more than four pixels a side."""

_SIDE = 256


def fusion_step(shape: Sequence[int]) -> int:
    """The factor by which frames of this shape are reduced before their weights are found.

    >>> fusion_step((3000, 4000, 3))
    16
    """
    return reduction(shape, _SIDE, least=2)


def blend(frames: Sequence[np.ndarray], weights: Planes, offset: Planes, step: int) -> np.ndarray:
    """The sum of N frames (H, W, 3) times their weights, plus the offset, in the frames' dtype.

    `weights` is (N, h, w) and `offset` is (3, h, w) with white at 1. Both are enlarged by `step`.
    """
    result, (height, width, _) = np.empty_like(frames[0]), frames[0].shape
    offset = offset * full_scale(result.dtype)

    def blend_strip(rows: slice) -> None:
        totals = [enlarged(plane, step, (rows, slice(0, width))) for plane in offset]
        for frame, grid in zip(frames, weights, strict=True):
            weight = enlarged(grid, step, (rows, slice(0, width)))
            for total, plane in zip(totals, cv2.split(frame[rows]), strict=True):
                cv2.accumulateProduct(plane.astype(np.float32), weight, total)
        result[rows] = cv2.merge([quantise(total, result.dtype) for total in totals])

    list(in_parallel(blend_strip, strips(height, width, max(1 << 17, 6 * step * width), multiple=step)))
    return result
