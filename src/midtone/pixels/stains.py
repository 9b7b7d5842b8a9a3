"""Wide, faint errors of colour in the shadows, which a camera's own denoising leaves and gain turns into blotches.

They are too wide for a local network to see, so they are found once, on a reduced copy.
"""

import cv2
import numpy as np

from midtone.pixels.ranges import Planes, luma

_SIDE = 256
_SHADOW = 40 / 255
_FAINT = 4.4 / 255  # a larger difference from the surroundings is the scene's own


def find_stains(sample: Planes) -> Planes:
    """A small grid (3, H, W) that, added to the picture, gives its shadows the hue of the shadows around them."""
    _, height, width = sample.shape
    size = min(-(-width // 2), _SIDE), min(-(-height // 2), _SIDE)
    small = np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in sample])
    grey = luma(small)
    colour, depth = small - grey, 1 / (1 + np.square(np.square(grey / _SHADOW)))
    grey += 2 / 255

    def around(plane: Planes) -> Planes:
        return cv2.blur(cv2.blur(plane * depth, (17, 17)), (17, 17))

    error = np.stack([around(plane) for plane in colour]) * (grey / around(grey)) - colour
    return error * (depth * np.exp(np.square(error).sum(0) / -(_FAINT**2)))


def _weights(positions: Planes, cells: int) -> tuple[np.ndarray, np.ndarray, Planes]:
    place = (positions * cells - 0.5).clip(0, cells - 1)
    first = place.astype(np.intp)
    return first, np.minimum(first + 1, cells - 1), (place - first).astype(np.float32)


def remove_stains(planes: Planes, stains: Planes, rows: Planes, columns: Planes) -> None:
    """Add the grid, interpolated bilinearly, to planes that lie at `rows` and `columns`, in 0..1, of the picture."""
    (above, below, down), (left, right, across) = _weights(rows, stains.shape[1]), _weights(columns, stains.shape[2])
    near = stains[:, above[0] : below[-1] + 1]
    wide = near.take(left, 2) * (1 - across) + near.take(right, 2) * across
    starts = np.flatnonzero(np.diff(above, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
        band, first, second = planes[:, start:stop], wide[:, above[start] - above[0]], wide[:, below[start] - above[0]]
        band += first[:, None] + down[start:stop, None] * (second - first)[:, None]
        band.clip(0, 1, out=band)
