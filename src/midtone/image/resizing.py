"""Reduces a raster to a given size, for delivery."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from midtone.image.ranges import from_planes, to_planes
from midtone.image.raster import Alpha, Raster
from midtone.image.threads import in_parallel, strips

_REACH = 3  # of Lanczos's kernel, in pixels of the result
_STRIP = 1 << 21  # pixels of the source


def fitted(shape: Sequence[int], long_side: int | None) -> tuple[int, int]:
    """The height and the width at which the longer side is `long_side` at most. Nothing is enlarged.

    >>> fitted((3000, 4000), 1000), fitted((300, 400), 1000)
    ((750, 1000), (300, 400))
    """
    scale = min((long_side or math.inf) / max(shape[:2]), 1)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def resized(raster: Raster, height: int, width: int) -> Raster:
    """The raster at a smaller size, by Lanczos's filter. Hidden colours do not bleed into visible ones."""
    from PIL import Image  # a photo that keeps its size is spared the import

    source, step = raster.pixels, raster.height / height
    if source.shape[:2] == (height, width):
        return raster
    straight, colours = raster.alpha is Alpha.STRAIGHT, raster.colours
    # Floats may hold highlights far above white, around which a kernel with negative lobes would leave black rings.
    kernel = Image.Resampling.HAMMING if source.dtype.kind == "f" else Image.Resampling.LANCZOS

    def reduce(rows: slice) -> np.ndarray:
        top = max(math.floor((rows.start - _REACH) * step), 0)
        part = source[top : math.ceil((rows.stop + _REACH) * step)]
        box = 0, rows.start * step - top, raster.width, min(rows.stop * step - top, len(part))

        def filtered(values: np.ndarray) -> np.ndarray:
            return np.asarray(Image.fromarray(values).resize((width, rows.stop - rows.start), kernel, box))

        if part.dtype == np.uint8 and part.shape[2] == 3 and not straight:
            return filtered(part)
        planes = to_planes(part)
        if straight:
            planes[:colours] *= planes[colours]
        planes = np.stack([filtered(plane) for plane in planes])
        if straight:
            planes[:colours] /= np.maximum(planes[colours], 1e-6)
        elif raster.alpha is Alpha.PREMULTIPLIED and part.dtype.kind == "u":
            planes[:colours] = planes[:colours].clip(max=planes[colours])
        return from_planes(planes, part.dtype)

    runs = strips(height, math.ceil(raster.width * step), _STRIP, multiple=4 * _REACH)
    return replace(raster, pixels=np.concatenate(list(in_parallel(reduce, runs))))
