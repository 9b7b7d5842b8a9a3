"""The eight orientations of EXIF (CIPA DC-008, tag 274)."""

import cv2
import numpy as np

_FLIPS = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}  # the axes to reverse, after any transposition


def upright_view(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """The pixels (H, W, C) as a viewer shows them, sharing their memory.

    >>> upright_view(np.zeros((20, 30, 3)), 6).shape
    (30, 20, 3)
    """
    return np.flip(pixels.swapaxes(0, 1) if orientation in range(5, 9) else pixels, _FLIPS.get(orientation, ()))


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """The same as a contiguous array."""
    if pixels.dtype.kind == "f" or pixels.shape[2] > 4 or orientation not in range(2, 9):
        return np.ascontiguousarray(upright_view(pixels, orientation))
    # OpenCV moves whole pixels in cache-sized blocks, which is several times quicker than NumPy's copy.
    turned = cv2.transpose(pixels) if orientation >= 5 else pixels.copy()
    if axes := _FLIPS.get(orientation):
        cv2.flip(turned, axes[0] if len(axes) == 1 else -1, turned)
    return np.atleast_3d(turned)
