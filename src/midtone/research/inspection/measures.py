"""What can be measured on sRGB planes (3, H, W) in 0..1 without a model."""

import cv2
import numpy as np

from midtone.image.ranges import Planes, from_planes, to_planes

LEVELS = 256


def _levels(planes: Planes) -> np.ndarray:
    return from_planes(planes, np.uint8).reshape(-1, len(planes)).T


def histograms(planes: Planes) -> np.ndarray:
    """The share (3, 256) of the pixels at each 8-bit level.

    >>> float(histograms(np.ones((3, 2, 2), np.float32))[0, 255])
    1.0
    """
    return np.stack([np.bincount(channel, minlength=LEVELS) / channel.size for channel in _levels(planes)])


def compensation(first: Planes, second: Planes) -> Planes:
    """The absolute difference (H, W), averaged over the channels (HDFformer's figure 10)."""
    return np.abs(first - second).mean(0)


def mapping_curves(planes: Planes, reference: Planes) -> tuple[np.ndarray, np.ndarray]:
    """For each channel and level of a picture, the mean and the deviation (3, 256) of the reference's levels there.

    This is HDFformer's figure 8. A level that no pixel has is NaN.
    """
    pairs = zip(_levels(planes), _levels(reference).astype(np.float64), strict=True)
    sums = [[np.bincount(levels, wanted**power, LEVELS) for power in range(3)] for levels, wanted in pairs]
    count, total, squares = np.swapaxes(sums, 0, 1)
    count[count == 0] = np.nan
    mean = total / count
    return mean, np.sqrt(np.maximum(squares / count - mean**2, 0))


def hsv(planes: Planes) -> Planes:
    """Hue, saturation and value, each in 0..1 (HDFformer's figure 6)."""
    converted = to_planes(cv2.cvtColor(from_planes(planes, np.float32), cv2.COLOR_RGB2HSV))
    converted[0] /= 360
    return converted


def laplacian_pyramid(planes: Planes, levels: int) -> list[Planes]:
    """Burt and Adelson's pyramid, coarsest first: a small picture, and then the detail that each doubling adds."""
    pixels, bands = from_planes(planes, np.float32), []
    for _ in range(levels - 1):
        coarse = cv2.pyrDown(pixels)
        bands.append(pixels - cv2.pyrUp(coarse, dstsize=pixels.shape[1::-1]))
        pixels = coarse
    return [to_planes(level) for level in (pixels, *reversed(bands))]
