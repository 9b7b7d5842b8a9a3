"""Compares images of one scene across large gaps in exposure. A grey image is float32 (H, W) in 0..1."""

import cv2
import numpy as np

from midtone.image import transfer
from midtone.image.ranges import Planes

SAME_SCENE = 0.26
"""The `scene_similarity` from which two pictures show one scene."""

_BLACK, _WHITE = 4 / 255, 250 / 255
_THUMBNAIL_SIDE = 96


def grey_of(pixels: np.ndarray) -> Planes:
    """The luma (H, W) of float RGB (H, W, 3)."""
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _ranks(grey: Planes) -> Planes:
    """For each of 256 levels, the share of the pixels that are darker, and half of those that are equal."""
    counts = cv2.calcHist([grey], [0], None, [256], [-0.5 / 255, 255.5 / 255]).ravel() / grey.size
    return counts.cumsum() - counts / 2


def match_histogram(source: Planes, target: Planes) -> Planes:
    """Histogram matching: a lookup table (256,) from `source`'s levels to the values of equal rank in `target`."""
    levels = np.linspace(0, 1, 256)
    # The slight slope makes the ranks strictly increasing across levels that no pixel has.
    return np.interp(_ranks(source), _ranks(target) + 1e-7 * (levels - 0.5), levels).astype(np.float32)


def apply_lut(values: Planes, table: Planes) -> Planes:
    """Look values in 0..1 up in a table that spans that range, with linear interpolation.

    >>> apply_lut(np.array([[0.5]], np.float32), np.array([0, 10], np.float32)).tolist()
    [[5.0]]
    """
    flat = values.reshape(len(values), -1) * np.float32(len(table) - 1)
    return cv2.remap(table[None], flat, np.zeros_like(flat), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE).reshape(
        values.shape
    )


def matching_luts(first: Planes, second: Planes) -> tuple[Planes, Planes]:
    """Lookup tables that give two grey images the same tones, and flatten in both whatever either has clipped."""
    levels, tables = np.linspace(0, 1, 256, dtype=np.float32), []
    for own, other in ((first, second), (second, first)):
        theirs = match_histogram(own, other)
        unclipped = np.flatnonzero((np.minimum(levels, theirs) > _BLACK / 2) & (np.maximum(levels, theirs) < _WHITE))
        table = np.sqrt((levels + theirs) / 2)
        tables.append(table.clip(table[unclipped[0]], table[unclipped[-1]]) if len(unclipped) else 0 * table)
    return tables[0], tables[1]


def normalised_detail(grey: Planes, side: int, noise_floor: float) -> Planes:
    """The image less its local mean, divided by its local contrast. Contrast under `noise_floor` fades out."""
    detail = grey - cv2.blur(grey, (side, side))
    return detail / np.sqrt(cv2.blur(detail * detail, (side, side)).clip(0) + noise_floor**2)


def correlation(first: Planes, second: Planes) -> float:
    """The normalised correlation, from -1 to 1, of two images with zero mean."""
    return float((first * second).sum() / np.sqrt(np.square(first).sum() * np.square(second).sum() + 1e-6))


def grey_thumbnail(grey: Planes) -> Planes:
    """A 96x96 copy of a grey image, small enough to keep for every photo of a shoot."""
    return cv2.resize(grey, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)


def scene_similarity(first: Planes, second: Planes) -> float | None:
    """The normalised cross-correlation of two grey thumbnails at their best shift, whatever their exposures.

    It is near 1 for one scene and near 0 for different ones. It is None if too little is unclipped in both to tell.

    >>> image = np.random.default_rng(0).random((96, 96), np.float32)
    >>> scene_similarity(image, image / 4) > 0.9
    True
    """
    tables = matching_luts(first, second)
    ours, theirs = (normalised_detail(apply_lut(*pair), 13, 0.01) for pair in zip((first, second), tables, strict=True))
    ours, theirs = (cv2.GaussianBlur(each, (0, 0), 0.9) for each in (ours, theirs))
    if min(np.mean(np.abs(each) > 0.3) for each in (ours, theirs)) < 0.03:
        return None
    max_shift = _THUMBNAIL_SIDE // 6
    products = cv2.matchTemplate(cv2.copyMakeBorder(ours, *[max_shift] * 4, cv2.BORDER_CONSTANT), theirs, cv2.TM_CCORR)
    return float(products.max() / np.sqrt(np.square(ours).sum() * np.square(theirs).sum()))


def stops_apart(first: Planes, second: Planes) -> float:
    """How many stops more light the second grey thumbnail had, from the percentiles that neither has clipped."""
    shares = np.linspace(1, 99, 50)
    ours, theirs = (np.percentile(each, shares).astype(np.float32) for each in (first, second))
    unclipped = (np.minimum(ours, theirs) > _BLACK) & (np.maximum(ours, theirs) < 0.9)
    ours, theirs = (
        transfer.SRGB.decode(each[unclipped] if unclipped.any() else each) + 1e-4 for each in (ours, theirs)
    )
    return float(np.log2(theirs / ours).mean())
