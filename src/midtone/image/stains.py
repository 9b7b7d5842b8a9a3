"""Wide, faint errors of colour in the shadows, which a camera's own denoising leaves and gain turns into blotches.

They are too wide for a local network to see, so they are found once, on a reduced copy.
"""

from collections.abc import Callable

import cv2
import numpy as np

from midtone.image.ranges import Planes, luma

_SIDE = 256
_SHADOW = 40 / 255
_FAINT = 4.4 / 255  # a larger difference from the surroundings is the scene's own


def find_stains(sample: Planes, relight: Callable[[Planes], Planes]) -> Planes:
    """A small grid (3, H, W) that, added to the relit picture, gives its shadows the hue of the shadows around them."""
    _, height, width = sample.shape
    size = min(-(-width // 2), _SIDE), min(-(-height // 2), _SIDE)
    # The sample is at most four times as large, so two bilinear steps average it, three times as fast as by area.
    small = np.stack([cv2.resize(cv2.resize(plane, (2 * size[0], 2 * size[1])), size) for plane in sample])
    grey = luma(small)
    colour, depth = small - grey, 1 / (1 + np.square(np.square(grey / _SHADOW)))
    grey += 2 / 255

    def around(plane: Planes) -> Planes:
        return cv2.blur(cv2.blur(plane * depth, (17, 17)), (17, 17))

    error = np.stack([around(plane) for plane in colour]) * (grey / around(grey)) - colour
    error *= depth * np.exp(np.square(error).sum(0) / -(_FAINT**2))
    return relight((small + error).clip(0, 1)) - relight(small)


def add_grid(planes: Planes, grid: Planes, rows: Planes, columns: Planes) -> None:
    """Add a grid, interpolated bilinearly, to planes that lie at the evenly spaced `rows` and `columns`, in 0..1."""
    (down, top), (across, left) = (
        (cells * float(places[:2][-1] - places[0]), cells * float(places[0]) - 0.5)
        for places, cells in zip((rows, columns), grid.shape[1:], strict=True)
    )
    warp, flags = np.array([[across, 0, left], [0, down, top]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for plane, cells in zip(planes, grid, strict=True):
        plane += cv2.warpAffine(cells, warp, plane.shape[::-1], None, flags, cv2.BORDER_REPLICATE)
