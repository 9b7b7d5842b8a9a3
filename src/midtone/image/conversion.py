"""Converts a raster to another colour space, depth or set of channels, for a format that cannot hold its own."""

import numpy as np
from numpy.typing import DTypeLike

from midtone.image.colour import SRGB, Space
from midtone.image.ranges import dither, from_planes
from midtone.image.raster import Alpha, Raster, to_model
from midtone.image.statistics import image_statistics
from midtone.image.threads import in_parallel, strips


def convert(raster: Raster, space: Space, dtype: DTypeLike, colours: int, keep_alpha: bool) -> Raster:
    """A new raster with `colours` colour channels, whose alpha is straight or else flattened on white.

    Converting to sRGB rolls off whatever lies beyond it, and converting to 8 bits dithers.
    """
    seen = image_statistics(raster) if space is SRGB and space is not raster.space else None
    keep_alpha = keep_alpha and raster.alpha is not Alpha.NONE
    coarser = np.dtype(dtype).itemsize == 1 and (raster.pixels.itemsize > 1 or space is not raster.space)
    pixels = np.empty((raster.height, raster.width, colours + keep_alpha), dtype)

    def convert_strip(rows: slice) -> None:
        planes, opacity = raster.crop(rows).planes()
        if seen:
            planes, _ = to_model(planes, raster.space, seen.headroom)
        elif space is not raster.space:
            planes = space.encode(raster.space.decode(planes), planes)
        if opacity is not None and not keep_alpha:
            planes = planes * opacity + (0 if colours == 4 else 1 - opacity)
        planes = dither(planes[:colours], rows.start) if coarser else planes[:colours]
        if opacity is not None and keep_alpha:
            planes = np.concatenate([planes, opacity[None]])
        pixels[rows] = from_planes(planes, dtype)

    list(in_parallel(convert_strip, strips(raster.height, raster.width, 1 << 17)))
    return Raster(pixels, space, Alpha.STRAIGHT if keep_alpha else Alpha.NONE)
