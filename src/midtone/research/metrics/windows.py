"""The local averages and the grey picture that the metrics share."""

from collections.abc import Callable

import cv2
import numpy as np

from midtone.errors import UsageError
from midtone.image.threads import strips

_REC_601 = np.array([0.298936021293775, 0.587043074451121, 0.114020904255103])  # as in MATLAB's rgb2gray


def gaussian(side: int, sigma: float) -> np.ndarray:
    """One axis of a window that sums to 1."""
    return cv2.getGaussianKernel(side, sigma, cv2.CV_64F)


def local_mean(values: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The weighted mean under the separable `window`, at each position where all of it fits.

    >>> local_mean(np.ones((20, 30)), gaussian(11, 1.5)).shape
    (10, 20)
    """
    radius = len(window) // 2
    return cv2.sepFilter2D(values, -1, window, window)[radius:-radius, radius:-radius]


def mean_of_map(local_map: Callable[[slice], np.ndarray], size: tuple[int, ...], side: int) -> float:
    """The mean of a map that reads windows of `side` pixels. It is asked for bands of rows, to bound the memory."""
    bands = strips(size[0] - side + 1, size[1], 1 << 17)
    means = [local_map(slice(rows.start, rows.stop + side - 1)).mean() for rows in bands]
    return float(np.average(means, weights=[rows.stop - rows.start for rows in bands]))


def grey(picture: np.ndarray) -> np.ndarray:
    """Whole levels from 0 to 255 as float64 (H, W), which is what the metrics' authors fitted them on."""
    return np.rint(picture @ _REC_601)


def check_pictures(metric: str, pictures: list[np.ndarray], min_side: int = 1) -> None:
    """Raise unless all are uint8 (H, W, 3) of one size, with at least `min_side` pixels a side."""
    if any(each.dtype != np.uint8 or each.shape[2:] != (3,) for each in pictures):
        raise UsageError(f"{metric} takes uint8 arrays of (height, width, 3)")
    sizes = list(dict.fromkeys(f"{each.shape[1]}x{each.shape[0]}" for each in pictures))
    if len(sizes) > 1:
        raise UsageError(f"{metric} compares pictures of one size, not {' and '.join(sizes)}")
    if min(pictures[0].shape[:2]) < min_side:
        raise UsageError(f"{metric} needs {min_side} pixels a side, and the picture is {sizes[0]}")
