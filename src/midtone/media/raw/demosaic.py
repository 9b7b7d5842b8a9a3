"""Interpolates the two colours that each pixel of a Bayer mosaic lacks.

The method follows Pekkucuksen and Altunbasak, "Gradient based threshold free color filter array interpolation" (2010),
with two directions in place of four. It is made of small linear filters, which OpenCV runs quicker than LibRaw runs any
of its own methods.
"""

import cv2
import numpy as np

from midtone.image.ranges import Planes

MARGIN = 6
"""A result depends on pixels up to this far away."""

Site = tuple[int, int]
"""A row and a column in the mosaic's 2x2 cell."""

# Hamilton and Adams's estimate of the line's other colour, less the pixel's own.
_DIFFERENCE = np.array([-0.25, 0.5, -0.5, 0.5, -0.25])
# The signs alternate because neighbours hold the opposite difference.
_SMOOTHED = np.convolve(_DIFFERENCE, [-0.25, 0.5, -0.25]).astype(np.float32)[None]
_CHANGE = np.convolve(_DIFFERENCE, [1, 0, -1]).astype(np.float32)[None]
_WINDOW = np.ones(5, np.float32)
_BILINEAR = np.array([0.5, 1, 0.5], np.float32)
_PEDESTAL = 0.01  # keeps the noise below black, whose loss would tint the shadows


def _roughness(mosaic: Planes, kernel: np.ndarray) -> Planes:
    """How much the colour difference varies along the kernel's direction."""
    change = cv2.filter2D(mosaic, -1, kernel)
    return cv2.sepFilter2D(np.abs(change, out=change), -1, _WINDOW, _WINDOW, delta=1e-5)


def demosaic(mosaic: Planes, red: Site) -> Planes:
    """RGB planes (3, H, W) of a white-balanced linear mosaic (H, W), which is overwritten.

    It works on square roots, in which colour differences stay more even across a bright edge.
    """
    mosaic += _PEDESTAL
    np.sqrt(mosaic.clip(0, np.inf, out=mosaic), out=mosaic)
    across, down = (cv2.filter2D(mosaic, -1, kernel) for kernel in (_SMOOTHED, _SMOOTHED.T))
    rough_across, rough_down = (_roughness(mosaic, kernel) for kernel in (_CHANGE, _CHANGE.T))
    planes = np.empty((3, *mosaic.shape), np.float32)
    planes[1] = mosaic
    for plane, (row, column) in ((planes[0], red), (planes[2], (1 - red[0], 1 - red[1]))):
        sites = slice(row, None, 2), slice(column, None, 2)
        weight_down, weight_across = np.square(rough_across[sites]), np.square(rough_down[sites])
        excess = (weight_across * across[sites] + weight_down * down[sites]) / (weight_across + weight_down)
        planes[1][sites] += excess
        sparse = np.zeros_like(mosaic)
        sparse[sites] = excess
        cv2.sepFilter2D(sparse, -1, _BILINEAR, _BILINEAR, dst=plane)
    np.subtract(planes[1], planes[::2], out=planes[::2])
    np.square(planes.clip(0, np.inf, out=planes), out=planes)
    planes -= _PEDESTAL
    return planes
