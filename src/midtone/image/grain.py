"""Carries the denoising of a reduced copy over to the picture itself, for a fraction of the work.

A large photo's noise is mostly wider than a pixel, and goes with the reduced copy's. The finer grain is shrunk wherever
there is no more of it than that noise foretells, by Wiener's rule.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from midtone import limits
from midtone.image.ranges import Planes, Window, luma
from midtone.image.raster import Raster
from midtone.image.resampling import box_means, enlarged

_EXPECTED = 2.7  # of the fine grain's variance if the noise is white, since only some of the noise is removed
_KEPT = 0.15  # of the fine grain, without which skin looks waxy
_SMOOTHED = 0.75  # of the noise in brightness; at the reduced scale the rest is also lashes and pores


def step_for(height: int, width: int) -> int:
    """By how much a picture is reduced for denoising."""
    return 1 + sum(height * width > pixels for pixels in limits.REDUCED_PIXELS)


def summarise(part: Raster, step: int) -> tuple[Planes, Planes | None, Planes]:
    """For each box: the mean stored colour and opacity, and the variance of its brightness."""
    means = box_means(part.pixels[..., : part.colours + (part.opacity is not None)], step, step)
    stored, opacity = (
        Raster(means.transpose(1, 2, 0), part.space, part.alpha).planes() if len(means) != 3 else (means, None)
    )
    if part.pixels.shape[2] == 3 and part.pixels.dtype == np.uint8:
        grey = cv2.cvtColor(part.pixels, cv2.COLOR_RGB2GRAY)
        squares, scale = cv2.multiply(grey, grey, dtype=cv2.CV_16U), 65535 / 255**2
    else:
        squares, scale = np.square(grey := luma(part.planes()[0])), 1
    [mean], [square] = (box_means(each[..., None], step, step) for each in (grey, squares))
    return stored, opacity, cv2.scaleAdd(square, scale, -mean * mean)


def remedy(before: Planes, toned: Planes, residual: Planes, variance: Planes, step: int) -> list[Planes]:
    """Four planes: what to add to the relit picture, and the share of it that is first taken away.

    `before` is the reduced copy's green, as it was.
    """
    rise, run = (cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((3, 3))) for plane in (toned[1], before))
    slope = np.square((rise + 1e-4) / (run + 1e-4))  # of the curves, and squared, as it acts on a variance
    noise, scale = cv2.sqrBoxFilter(residual[1], cv2.CV_32F, (9, 9)), _EXPECTED * (step * step - 1)
    shares = cv2.divide(noise, cv2.max(cv2.blur(variance * slope, (5, 5)), 1e-7), scale=scale)
    shrink = cv2.blur(cv2.min(shares, 1 - _KEPT), (3, 3))
    spared = (_SMOOTHED - 1) * residual[1]
    return [
        *(cv2.accumulateProduct(shrink, plane, change + spared) for plane, change in zip(toned, residual, strict=True)),
        shrink,
    ]


@dataclass(frozen=True, eq=False)
class Grain:
    step: int
    remedy: Planes

    def remove(self, toned: Planes, window: Window) -> None:
        """From relit planes that lie in `window` of the picture, in place."""
        kept = 1 - enlarged(self.remedy[3], self.step, window)
        for plane, change in zip(toned, self.remedy[:3], strict=True):
            np.add(np.multiply(plane, kept, out=plane), enlarged(change, self.step, window), out=plane)
