"""Measures the faults that matter when a folder is fixed unattended. Pictures are uint8 (H, W, 3), with no
reference.
"""

from collections.abc import Callable

import cv2
import numpy as np

from midtone.image import transfer
from midtone.image.colour import delta_e, to_lab
from midtone.image.ranges import from_planes, luma, to_planes

Fix = Callable[[np.ndarray], np.ndarray]

STEP, SWEEP = 0.05, (-2.0, 1.0)
"""In stops."""


def _mean_luma(pixels: np.ndarray) -> float:
    return 255 * float(luma(to_planes(pixels)).mean())


def change(before: np.ndarray, after: np.ndarray) -> float:
    """The mean CIE76 difference."""
    return float(delta_e(to_planes(before), to_planes(after)).mean())


def re_exposed(pixels: np.ndarray, stops: float) -> np.ndarray:
    """The picture with its linear light multiplied by 2 ** `stops`, and clipped.

    >>> re_exposed(np.full((1, 1, 3), 128, np.uint8), -1).tolist()
    [[[92, 92, 92]]]
    """
    return from_planes(transfer.SRGB.encode(transfer.SRGB.decode(to_planes(pixels)) * 2.0**stops), np.uint8)


def steadiness(pixels: np.ndarray, fix: Fix) -> tuple[float, float]:
    """Sweep the exposure. Returns, in mean L*, the largest step and the most by which a darker input ends brighter."""
    sweep = np.arange(SWEEP[0], SWEEP[1] + STEP / 2, STEP).tolist()
    lightness = np.array([to_lab(to_planes(fix(re_exposed(pixels, stops))[::2, ::2]))[0].mean() for stops in sweep])
    return float(np.abs(np.diff(lightness)).max()), float((np.maximum.accumulate(lightness) - lightness).max())


def turning(pixels: np.ndarray, fix: Fix) -> float:
    """The most that a rotation or a flip of the input moves the result's mean luma, in levels of 255."""
    views = [np.rot90(pixels, k) for k in range(4)] + [pixels[:, ::-1], pixels[::-1]]
    first, *others = (_mean_luma(fix(view)) for view in views)
    return max(abs(other - first) for other in others)


def second_fix(after: np.ndarray, fix: Fix) -> float:
    """How far fixing a result again moves its mean luma, in levels."""
    return abs(_mean_luma(fix(after)) - _mean_luma(after))


def black(before: np.ndarray, after: np.ndarray) -> tuple[float, float] | None:
    """The level and the CIE chroma that the 99th percentile of the regions at level 3 or less reach.

    None without such regions, or without a lit subject: there the darkest levels are all the signal there is.
    """
    brightest = before.max(2)
    regions = cv2.dilate(brightest, np.ones((5, 5), np.uint8)) <= 3
    if regions.mean() < 0.002 or (brightest > 100).mean() < 0.0005:
        return None
    result = after[regions][None]
    chroma = np.hypot(*to_lab(to_planes(result))[1:])
    return float(np.percentile(result.max(2), 99)), float(np.percentile(chroma, 99))


def clipped(before: np.ndarray, after: np.ndarray) -> float:
    """The percentage of pixels in which a channel went from under 250 to 254 or more."""
    return 100 * float(((before < 250) & (after >= 254)).any(2).mean())


def cast(before: np.ndarray, after: np.ndarray) -> float:
    """How much the CIE chroma of the picture's mean colour grew."""
    old, new = (np.hypot(*to_lab(to_planes(pixels))[1:].mean((1, 2))) for pixels in (before, after))
    return float(new - old)


def blotches(before: np.ndarray, after: np.ndarray) -> float | None:
    """The RMS chroma, between 3 and 25 pixels wide, in the flattest shadows that were lifted at least twofold."""
    old, new = (cv2.blur(luma(to_planes(pixels)), (25, 25)) for pixels in (before, after))
    texture = cv2.blur(np.abs(cv2.blur(luma(to_planes(after)), (5, 5)) - new), (25, 25))
    if (lifted := (new > 2 * old) & (new > 0.08)).mean() < 0.01:
        return None
    flat = lifted & (texture <= np.percentile(texture[lifted], 25))
    bands = [cv2.blur(plane, (3, 3)) - cv2.blur(plane, (25, 25)) for plane in to_lab(to_planes(after))[1:]]
    return float(np.sqrt(np.square(bands).sum(0)[flat].mean()))
