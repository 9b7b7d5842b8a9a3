"""Deghosting: finds what moved between a frame and its neighbour, and replaces it by the neighbour's version.

The neighbour is brought to the frame's own exposure first, so a repaired bracket fuses like a still one, with no
seam.
"""

import cv2
import numpy as np

from midtone.image.ranges import Planes, full_scale, quantise
from midtone.image.resampling import enlarged
from midtone.image.similarity import apply_lut, grey_of, match_histogram
from midtone.image.threads import in_parallel, strips

_SEED_ERROR, _GROW_ERROR = (
    0.09,
    0.03,
)  # hysteresis thresholds on `_excess`: a ghost starts at one, and spreads to the other
_SEED_ERROR_IN_GLARE = 0.24
_NOISE_MARGIN = 4 / 255
_CLIPPED_BLACK, _CLIPPED_WHITE = 6 / 255, 245 / 255


def _disc(side: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def tone_tables(source: np.ndarray, target: np.ndarray, usable: np.ndarray | None = None) -> list[Planes]:
    """A lookup table (256,) for each channel, from `source`'s exposure to `target`'s. Both are (H, W, 3) in 0..1."""
    if usable is not None and usable.any():
        source, target = source[usable][None], target[usable][None]
    return [match_histogram(*pair) for pair in zip(cv2.split(source), cv2.split(target), strict=True)]


def _bounds(table: Planes, levels: np.ndarray, slack: float) -> tuple[Planes, Planes]:
    """The range that each level in 0..1 may map to. A clipped level gives a bound on one side only."""
    lower, upper = (
        np.interp(edge, np.linspace(0, 1, len(table)), table)
        for edge in (np.minimum(levels, _CLIPPED_WHITE) - slack, np.maximum(levels, _CLIPPED_BLACK) + slack)
    )
    lower *= np.interp(levels, (_CLIPPED_BLACK / 2, _CLIPPED_BLACK), (0, 1))
    upper += (1 - upper) * np.interp(levels, (_CLIPPED_WHITE - 0.02, _CLIPPED_WHITE + 0.01), (0, 1))
    return lower.astype(np.float32), upper.astype(np.float32)


def _excess(source: np.ndarray, target: np.ndarray, inside: np.ndarray) -> Planes:
    """How far `target` lies outside the range that the 3x3 neighbourhood in `source` predicts for it."""
    low, high, total = cv2.erode(source, _disc(3)), cv2.dilate(source, _disc(3)), np.zeros(inside.shape, np.float32)
    tables = tone_tables(source, target, inside)
    for lowest, highest, actual, table in zip(*map(cv2.split, (low, high, target)), tables, strict=True):
        lower, upper = _bounds(table, np.linspace(0, 1, 256), _NOISE_MARGIN)
        total += np.abs(actual - actual.clip(apply_lut(lowest, lower), apply_lut(highest, upper)))
    return total / np.float32(3)


def ghost_mask(neighbour: np.ndarray, frame: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """A mask (H, W) of where two frames (H, W, 3) in 0..1 show different things, within the mask `inside`."""
    # Compare both ways, since a difference that is clear in the brighter frame is faint in the darker one.
    error = np.maximum(_excess(neighbour, frame, inside), _excess(frame, neighbour, inside)) * inside
    # Near highlights, flare and partly clipped detail give false differences, so the threshold is higher there.
    glare = cv2.dilate(np.maximum(grey_of(neighbour), grey_of(frame)), _disc(5)) > 0.9
    # Flare and a camera's local tone mapping give smooth differences, and a moving object gives a sharp outline.
    outline = cv2.morphologyEx(error, cv2.MORPH_GRADIENT, _disc(5))
    seeds = np.minimum(error, outline) > np.where(glare, _SEED_ERROR_IN_GLARE, _SEED_ERROR)
    likely = cv2.morphologyEx((cv2.blur(error, (3, 3)) > _GROW_ERROR).astype(np.uint8), cv2.MORPH_CLOSE, _disc(7))
    count, regions = cv2.connectedComponents(likely)
    votes, sizes = np.bincount(regions[seeds], minlength=count), np.bincount(regions.ravel(), minlength=count)
    moving = (votes >= np.maximum(6, 0.5 * np.sqrt(sizes))) & (np.arange(count) > 0)
    return cv2.morphologyEx(moving[regions].astype(np.uint8), cv2.MORPH_CLOSE, _disc(21)) > 0


def feathered(area: np.ndarray) -> Planes:
    """A soft version of the mask (H, W): 1 on it and a little beyond, fading to 0."""
    wide = cv2.dilate(area.astype(np.uint8), _disc(13)).astype(np.float32)
    return cv2.blur(cv2.blur(wide, (5, 5)), (5, 5))


def replace_ghosts(frame: np.ndarray, neighbour: np.ndarray, tables: list[Planes], mask: Planes, step: int) -> None:
    """Where the reduced `cover` is 1, replace `frame`, in place, by `neighbour` at the frame's exposure.

    Where the neighbour is clipped, the frame keeps whatever does not contradict it.
    """
    white = full_scale(frame.dtype)
    bounds = [white * np.stack(_bounds(table, np.arange(white + 1) / white, 0)) for table in tables]

    def paint(rows: slice) -> None:
        touched = np.flatnonzero(mask[max(rows.start // step - 1, 0) : rows.stop // step + 2].max(0) > 1e-3)
        if not len(touched):
            return
        shares = enlarged(mask, step, (rows, slice(0, frame.shape[1])))
        for run in np.split(touched, np.flatnonzero(np.diff(touched) > 3) + 1):
            columns = slice(max(run[0] - 1, 0) * step, (run[-1] + 2) * step)
            pairs = zip(cv2.split(frame[rows, columns]), cv2.split(neighbour[rows, columns]), bounds, strict=True)
            planes = [
                own + shares[:, columns] * (np.minimum(np.maximum(own, lower.take(theirs)), upper.take(theirs)) - own)
                for own, theirs, (lower, upper) in pairs
            ]
            frame[rows, columns] = cv2.merge([quantise(plane, frame.dtype) for plane in planes])

    list(in_parallel(paint, strips(len(frame), frame.shape[1], 1 << 18, multiple=step)))
