"""Everything about a picture that must be known before its first tile is corrected."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from midtone.errors import SourceError
from midtone.image import grain, thumbnails
from midtone.image.colour import CmykSpace
from midtone.image.ranges import Planes, Window, full_scale, smoothstep, to_planes
from midtone.image.raster import Raster, to_model
from midtone.image.resampling import box_means
from midtone.image.threads import strips

_PATCHES, _PATCH = 6, 64  # along each side of the picture; pixels a side


def patch_windows(height: int, width: int, step: int) -> list[Window]:
    """Evenly spread squares, in which a picture's noise is measured after it is reduced by `step`."""
    rows, columns = (
        [slice(start, start + length) for start in (k * (side - length) // (_PATCHES - 1) for k in range(_PATCHES))]
        for side, length in ((side, min(side, step * _PATCH)) for side in (height, width))
    )
    return [(down, across) for down in rows for across in columns]


@dataclass(frozen=True, eq=False)
class ImageStatistics:
    headroom: float
    """How many times brighter than white its highlights are."""
    sample: Planes
    """A reduced copy as the model sees it."""
    opacity: Planes | None
    """Of `sample`, whose hidden pixels have the colours around them."""
    grey: bool
    size: tuple[int, int]
    """The picture's height and width."""
    crops: Raster
    """Small parts of the picture at full size, one under the other."""

    @cached_property
    def thumbnail(self) -> Planes:
        return thumbnails.thumbnail(self.sample, self.opacity)

    def patches(self, reduced: bool) -> Planes:
        """(3, N, H, W): the crops as a denoiser sees them, at the size of its reduced copy or at their own."""
        step, count = grain.step_for(*self.size), _PATCHES**2
        pixels = self.crops.pixels.reshape(count, -1, *self.crops.pixels.shape[1:])
        step = step if reduced and min(pixels.shape[1:3]) >= step * _PATCH else 1
        pixels = np.concatenate(pixels[:, : step * _PATCH, : step * _PATCH])
        stored, opacity = replace(self.crops, pixels=box_means(pixels, step, step).transpose(1, 2, 0)).planes()
        planes = to_model(stored, self.crops.space, self.headroom)[0]
        return (planes if opacity is None else planes * (opacity > 0)).reshape(3, count, -1, planes.shape[2])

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
    if isinstance(raster.space, CmykSpace):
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


def image_statistics(picture: Raster) -> ImageStatistics:
    """Nothing in the result shares the picture's memory, so the picture may then be edited in place."""
    stored, opacity = thumbnails.sample(picture)
    headroom = _headroom(picture, stored)
    sample, _ = to_model(stored, picture.space, headroom)
    if opacity is not None:
        sample = thumbnails.fill_hidden(sample, opacity).clip(0, 1)
    size = picture.height, picture.width
    crops = np.concatenate([picture.pixels[window] for window in patch_windows(*size, grain.step_for(*size))])
    grey = _is_grey(picture, np.stack([cv2.resize(plane, (64, 64), interpolation=cv2.INTER_AREA) for plane in sample]))
    return ImageStatistics(headroom, sample, opacity, grey, size, Raster(crops, picture.space, picture.alpha))
