"""Everything about a picture that must be known before its first tile is corrected."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from midtone.errors import SourceError
from midtone.image import thumbnails
from midtone.image.bands import banded_share
from midtone.image.colour import InkSpace
from midtone.image.ranges import Planes, full_scale, smoothstep, to_planes
from midtone.image.raster import Raster, to_model
from midtone.image.threads import strips


@dataclass(frozen=True, eq=False)
class ImageStatistics:
    headroom: float
    """How many times brighter than white its highlights are."""
    sample: Planes
    """A reduced copy as the model sees it."""
    thumbnail: Planes
    grey: bool
    banded: float
    size: tuple[int, int]
    """Its height and width."""

    @cached_property
    def signal(self) -> float:
        """0 for a frame that is all black or all white, where a model would only invent a colour; else 1."""
        return smoothstep(255 * min(float(self.sample.max()), 1 - float(self.sample.min())), 1, 4)


def _is_grey(raster: Raster, thumbnail: Planes) -> bool:
    """Also when stored as RGB, where lossy compression leaves the channels a level or two apart."""
    if raster.colours == 1:
        return True
    if np.ptp(thumbnail, axis=0).max() > min(1.5 / 255, 0.03 * thumbnail.max() + 1e-6):
        return False
    if isinstance(raster.space, InkSpace):
        return True
    for rows in strips(raster.height, raster.width):
        strip = raster.crop(rows)
        spread = np.ptp(to_planes(strip.colour), axis=0)
        if (spread if strip.opacity is None else spread * (strip.opacity > 0)).max() > 3.5 / 255:
            return False
    return True


def _headroom(raster: Raster, stored: Planes) -> float:
    if not raster.hdr and (full_scale(raster.pixels.dtype) > 1 or stored.max() <= 1):
        return 1.0
    if np.median(stored) > 2:
        raise SourceError(f"its float values reach {stored.max():.0f}, but white must be 1: divide them first")
    return max(1.0, float(np.percentile(raster.space.decode(stored).max(0), 99.5)))


def survey(picture: Raster) -> ImageStatistics:
    stored, opacity = thumbnails.sample(picture)
    headroom = _headroom(picture, stored)
    sample, _ = to_model(stored, picture.space, headroom)
    thumbnail = thumbnails.thumbnail(sample, opacity)
    if opacity is not None:
        sample = thumbnails.fill_hidden(sample, opacity).clip(0, 1)
    grey = _is_grey(picture, thumbnail)
    return ImageStatistics(headroom, sample, thumbnail, grey, banded_share(picture), (picture.height, picture.width))
