"""Compares pictures of one scene across large gaps in exposure."""

import cv2
import numpy as np

from midtone.image import transfer
from midtone.image.ranges import Planes

SAME_SCENE = 0.26
"""The `likeness` from which two pictures show one scene."""

_BLACK, _WHITE = 4 / 255, 250 / 255
_GLIMPSE = 96


def grey_of(pixels: np.ndarray) -> Planes:
    """Of float RGB (H, W, 3)."""
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _ranks(grey: Planes) -> Planes:
    """For each of 256 levels, the share of the pixels that are darker, and half of those that are equal."""
    counts = cv2.calcHist([grey], [0], None, [256], [-0.5 / 255, 255.5 / 255]).ravel() / grey.size
    return counts.cumsum() - counts / 2


def level_map(source: Planes, target: Planes) -> Planes:
    """For each of 256 levels of `source`, the value in 0..1 that has the same rank in `target`."""
    levels = np.linspace(0, 1, 256)
    # The slight slope orders the levels that no pixel has.
    return np.interp(_ranks(source), _ranks(target) + 1e-7 * (levels - 0.5), levels).astype(np.float32)


def mapped(values: Planes, table: Planes) -> Planes:
    """Look values in 0..1 up in a table, between whose entries it interpolates."""
    flat = values.reshape(len(values), -1) * np.float32(len(table) - 1)
    return cv2.remap(table[None], flat, np.zeros_like(flat), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE).reshape(
        values.shape
    )


def common_tones(first: Planes, second: Planes) -> tuple[Planes, Planes]:
    """Tables that give two grey pictures the same tones, and flatten in both what either has lost to black or white."""
    levels, tables = np.linspace(0, 1, 256, dtype=np.float32), []
    for own, other in ((first, second), (second, first)):
        theirs = level_map(own, other)
        intact = np.flatnonzero((np.minimum(levels, theirs) > _BLACK / 2) & (np.maximum(levels, theirs) < _WHITE))
        table = np.sqrt((levels + theirs) / 2)
        tables.append(table.clip(table[intact[0]], table[intact[-1]]) if len(intact) else 0 * table)
    return tables[0], tables[1]


def texture(grey: Planes, side: int, quiet: float) -> Planes:
    """The picture less its local mean, over its local contrast. Contrast under `quiet` fades out."""
    detail = grey - cv2.blur(grey, (side, side))
    return detail / np.sqrt(cv2.blur(detail * detail, (side, side)).clip(0) + quiet**2)


def agreement(first: Planes, second: Planes) -> float:
    """The correlation of two textures."""
    return float((first * second).sum() / np.sqrt(np.square(first).sum() * np.square(second).sum() + 1e-6))


def glimpse(grey: Planes) -> Planes:
    """A copy small enough to keep for every photo of a shoot."""
    return cv2.resize(grey, (_GLIMPSE, _GLIMPSE), interpolation=cv2.INTER_AREA)


def likeness(first: Planes, second: Planes) -> float | None:
    """How well two glimpses correlate at the best shift, or None if too little is intact in both to tell."""
    tables = common_tones(first, second)
    ours, theirs = (texture(mapped(*pair), 13, 0.01) for pair in zip((first, second), tables, strict=True))
    ours, theirs = (cv2.GaussianBlur(each, (0, 0), 0.9) for each in (ours, theirs))
    if min(np.mean(np.abs(each) > 0.3) for each in (ours, theirs)) < 0.03:
        return None
    reach = _GLIMPSE // 6
    products = cv2.matchTemplate(cv2.copyMakeBorder(ours, *[reach] * 4, cv2.BORDER_CONSTANT), theirs, cv2.TM_CCORR)
    return float(products.max() / np.sqrt(np.square(ours).sum() * np.square(theirs).sum()))


def stops_apart(first: Planes, second: Planes) -> float:
    """How much more light the second glimpse had, by the ranks that are intact in both."""
    shares = np.linspace(1, 99, 50)
    ours, theirs = (np.percentile(each, shares).astype(np.float32) for each in (first, second))
    intact = (np.minimum(ours, theirs) > _BLACK) & (np.maximum(ours, theirs) < 0.9)
    ours, theirs = (transfer.SRGB.decode(each[intact] if intact.any() else each) + 1e-4 for each in (ours, theirs))
    return float(np.log2(theirs / ours).mean())
