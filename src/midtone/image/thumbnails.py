"""Area averages of a picture, from which its look is decided."""

from dataclasses import replace

import cv2
import numpy as np

from midtone.image.ranges import Planes, Window, from_planes, luma
from midtone.image.raster import Alpha, Raster, to_model
from midtone.image.resampling import box_means
from midtone.image.similarity import grey_thumbnail
from midtone.image.threads import in_parallel, strips

THUMBNAIL = 128
"""The side of the square that the grid network looks at."""

_SAMPLE = 512


def sampled_window(height: int, width: int) -> tuple[Window, tuple[int, int]]:
    """The middle of a picture that whole boxes cover, and the height and the width of a box."""
    down, across = (max(1, side // _SAMPLE) for side in (height, width))
    top, left = height % down // 2, width % across // 2
    return (slice(top, top + height // down * down), slice(left, left + width // across * across)), (down, across)


def sample(raster: Raster) -> tuple[Planes, Planes | None]:
    """Average whole boxes of pixels down to under 1024 a side. Returns stored colour, weighted by opacity, and that."""
    window, (down, across) = sampled_window(raster.height, raster.width)
    raster = raster.crop(window)

    def shrink(rows: slice) -> Planes:
        strip = raster.crop(rows)
        if strip.alpha is Alpha.NONE and strip.pixels.dtype.kind == "u" and strip.colours > 1:
            return box_means(strip.colour, down, across)
        colour, opacity = strip.planes()
        planes = colour if opacity is None else [*(colour * opacity), opacity]
        return np.concatenate([box_means(plane[..., None], down, across) for plane in planes])

    planes = np.concatenate(list(in_parallel(shrink, strips(raster.height, raster.width, 1 << 20, down))), axis=1)
    if raster.alpha is Alpha.NONE:
        return planes, None
    return planes[:-1] / np.maximum(planes[-1], 1e-9), planes[-1]


def _bin_means(planes: Planes) -> Planes:
    """Means over runs of rows, which are those of PyTorch's adaptive pooling, as the networks use."""
    count, bins = planes.shape[1], np.arange(THUMBNAIL)
    first, last = bins * count // THUMBNAIL, -(-(bins + 1) * count // THUMBNAIL) - 1
    total = planes[:, first]
    for step in range(1, int((last - first).max()) + 1):
        inside = first + step <= last
        total += planes[:, np.minimum(first + step, last)] * (1 if inside.all() else inside[:, None].astype(np.float32))
    return total / (last - first + 1)[:, None].astype(np.float32)


def _pool(planes: Planes) -> Planes:
    return np.ascontiguousarray(_bin_means(np.ascontiguousarray(_bin_means(planes).swapaxes(1, 2))).swapaxes(1, 2))


def fill_hidden(planes: Planes, opacity: np.ndarray) -> Planes:
    """Give wholly transparent pixels the colour of the visible ones around them, by pushing and pulling a pyramid."""
    if opacity.all() or not opacity.any():
        return planes
    height, width = opacity.shape
    half = (-(-width // 2), -(-height // 2))
    weight = cv2.resize(opacity, half, interpolation=cv2.INTER_AREA)
    coarse = np.stack([cv2.resize(plane * opacity, half, interpolation=cv2.INTER_AREA) for plane in planes])
    coarse = fill_hidden(coarse / np.maximum(weight, 1e-20), weight)
    return np.where(opacity > 0, planes, np.stack([cv2.resize(plane, (width, height)) for plane in coarse]))


def thumbnail(planes: Planes, opacity: Planes | None = None) -> Planes:
    """(3, THUMBNAIL, THUMBNAIL) in 0..1, in which hidden pixels have no say."""
    if opacity is None:
        return _pool(planes).clip(0, 1)
    [weight] = _pool(opacity[None])
    weight[weight < 1e-6] = 0
    return fill_hidden(_pool(planes * opacity) / np.maximum(weight, 1e-6), weight).clip(0, 1)


def shrunk(raster: Raster, side: int) -> Raster:
    """About `side` pixels long, as 16-bit colour without alpha. Every few pixels say as much as all of them."""
    step = max(1, max(raster.height, raster.width) // (3 * side))
    planes, _ = replace(raster, pixels=raster.pixels[::step, ::step]).planes()
    scale = min(side / max(planes.shape[1:]), 1)
    size = [max(round(length * scale), 1) for length in planes.shape[:0:-1]]
    planes = np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes])
    return Raster(from_planes(planes, np.float32 if raster.pixels.dtype.kind == "f" else np.uint16), raster.space)


def grey_thumbnail_of(raster: Raster) -> Planes:
    return grey_thumbnail(luma(to_model(shrunk(raster, 192).planes()[0], raster.space)[0]))
