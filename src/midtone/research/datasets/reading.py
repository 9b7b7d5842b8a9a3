"""Reads a picture of any format as the 8-bit sRGB on which models are trained and scored."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from midtone.errors import about
from midtone.image.colour import SRGB, RgbSpace
from midtone.image.conversion import convert
from midtone.image.ranges import from_planes
from midtone.image.raster import Alpha
from midtone.media.files import check_megapixels, format_of, read_picture
from midtone.media.storage import open_source


def read_rgb(path: Path, as_stored: bool = False) -> np.ndarray:
    """The first page as uint8 (H, W, 3): upright, in sRGB, and flattened on white. Not for `in_parallel`'s workers.

    `as_stored` ignores an ordinary RGB profile, as the loaders of detectors do. Converting Adobe RGB to eight bits of
    sRGB would turn its darkest four levels to black.
    """
    with about(path):
        format = format_of(path)
        with open_source(path) as file:
            raster = read_picture(file, format, check_megapixels).pages[0].raster
    if as_stored and isinstance(raster.space, RgbSpace) and not raster.hdr:
        raster = replace(raster, space=SRGB)
    if raster.space is SRGB and raster.alpha is Alpha.NONE and raster.pixels.dtype == np.uint8:
        return np.ascontiguousarray(raster.colour if raster.colours == 3 else raster.colour.repeat(3, axis=2))
    # By way of 16 bits, because a conversion to 8 dithers, and a reference must not gain noise.
    deep, _ = convert(raster, SRGB, np.uint16, 3, keep_alpha=False).planes()
    return np.ascontiguousarray(from_planes(deep, np.uint8))
