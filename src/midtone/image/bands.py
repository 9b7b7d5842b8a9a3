"""Smooth gradients that were stored in whole levels, which gain would turn into bands."""

import cv2
import numpy as np

from midtone.image.ranges import Planes, smoothstep, to_planes
from midtone.image.raster import Raster

_PLATEAU = 6  # pixels of one exact value; narrower steps are left to the denoiser
_REACH = 41


def banded_share(raster: Raster) -> float:
    """From 0 to 1, as much of a picture's shadows lies on plateaus. Grain, or real depth, leaves none."""
    if min(raster.height, raster.width) <= _PLATEAU:
        return 0.0
    step = max(raster.height, raster.width) // 96 + 1
    tall, wide = raster.height - _PLATEAU, raster.width - _PLATEAU
    shifts = [(0, 0), (0, 1), (1, 0), (2, 3), (0, _PLATEAU), (_PLATEAU, 0)]
    first, *others = (to_planes(raster.colour[y : y + tall : step, x : x + wide : step]) for y, x in shifts)
    flat = np.logical_and.reduce([(other == first).all(0) for other in others])
    brightest = first.max(0)
    return smoothstep(float((flat & (brightest > 0) & (brightest < 0.3)).mean()), 0.08, 0.16)


def smooth_steps(planes: Planes, amount: float) -> Planes:
    """Move each value towards its surroundings' mean, by no more than the half level that rounding may have cost it."""
    smoothed, most = np.empty_like(planes), 0.5 * amount / 255
    for plane, result in zip(planes, smoothed, strict=True):
        np.add(plane, (cv2.blur(plane, (_REACH, _REACH)) - plane).clip(-most, most), out=result)
    return smoothed.clip(0, 1, out=smoothed)
