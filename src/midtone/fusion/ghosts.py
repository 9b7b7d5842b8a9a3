"""Finds what moved between a frame and its neighbour, and paints the neighbour's version over it.

The neighbour is brought to the frame's own exposure first, so a repaired bracket fuses like a still one, with no seam.
"""

import cv2
import numpy as np

from midtone.image.ranges import Planes, full_scale, quantise
from midtone.image.resampling import enlarged
from midtone.image.similarity import grey_of, level_map, mapped
from midtone.image.threads import in_parallel, strips

_SURE, _LIKELY = 0.09, 0.03  # how far a value lies from all that its neighbourhood in the other frame allows
_SURE_IN_GLARE = 0.24
_SLACK = 4 / 255
_LOST_BLACK, _LOST_WHITE = 6 / 255, 245 / 255


def _disc(side: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def tone_tables(source: np.ndarray, target: np.ndarray, usable: np.ndarray | None = None) -> list[Planes]:
    """For each channel of reduced frames, the table from `source`'s exposure to `target`'s."""
    if usable is not None and usable.any():
        source, target = source[usable][None], target[usable][None]
    return [level_map(*pair) for pair in zip(cv2.split(source), cv2.split(target), strict=True)]


def _bounds(table: Planes, levels: np.ndarray, slack: float) -> tuple[Planes, Planes]:
    """The least and the most that each level in 0..1 may become. A clipped level says only "at least this"."""
    least, most = (
        np.interp(edge, np.linspace(0, 1, len(table)), table)
        for edge in (np.minimum(levels, _LOST_WHITE) - slack, np.maximum(levels, _LOST_BLACK) + slack)
    )
    least *= np.interp(levels, (_LOST_BLACK / 2, _LOST_BLACK), (0, 1))
    most += (1 - most) * np.interp(levels, (_LOST_WHITE - 0.02, _LOST_WHITE + 0.01), (0, 1))
    return least.astype(np.float32), most.astype(np.float32)


def _excess(source: np.ndarray, target: np.ndarray, inside: np.ndarray) -> Planes:
    """By how much `target` lies outside what the neighbourhood in `source` makes possible."""
    low, high, total = cv2.erode(source, _disc(3)), cv2.dilate(source, _disc(3)), np.zeros(inside.shape, np.float32)
    tables = tone_tables(source, target, inside)
    for lowest, highest, actual, table in zip(*map(cv2.split, (low, high, target)), tables, strict=True):
        least, most = _bounds(table, np.linspace(0, 1, 256), _SLACK)
        total += np.abs(actual - actual.clip(mapped(lowest, least), mapped(highest, most)))
    return total / np.float32(3)


def find_movement(neighbour: np.ndarray, frame: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Where two reduced frames show different things, among the pixels that are `inside` both."""
    # Each way, since a difference that is plain in the brighter frame is faint in the darker one.
    error = np.maximum(_excess(neighbour, frame, inside), _excess(frame, neighbour, inside)) * inside
    # Light bleeds around a highlight, and fine detail that clipped in part averages to anything.
    glare = cv2.dilate(np.maximum(grey_of(neighbour), grey_of(frame)), _disc(5)) > 0.9
    # Flare and a camera's local tone mapping differ smoothly. What moved has an outline.
    outline = cv2.morphologyEx(error, cv2.MORPH_GRADIENT, _disc(5))
    seeds = np.minimum(error, outline) > np.where(glare, _SURE_IN_GLARE, _SURE)
    likely = cv2.morphologyEx((cv2.blur(error, (3, 3)) > _LIKELY).astype(np.uint8), cv2.MORPH_CLOSE, _disc(7))
    count, regions = cv2.connectedComponents(likely)
    votes, sizes = np.bincount(regions[seeds], minlength=count), np.bincount(regions.ravel(), minlength=count)
    moving = (votes >= np.maximum(6, 0.5 * np.sqrt(sizes))) & (np.arange(count) > 0)
    return cv2.morphologyEx(moving[regions].astype(np.uint8), cv2.MORPH_CLOSE, _disc(21)) > 0


def feathered(area: np.ndarray) -> Planes:
    """1 on an area and a little beyond, fading to 0."""
    wide = cv2.dilate(area.astype(np.uint8), _disc(13)).astype(np.float32)
    return cv2.blur(cv2.blur(wide, (5, 5)), (5, 5))


def paint_over(frame: np.ndarray, neighbour: np.ndarray, tables: list[Planes], cover: Planes, step: int) -> None:
    """Where the reduced `cover` is 1, replace `frame`, in place, by `neighbour` at the frame's exposure.

    Where the neighbour is clipped, the frame keeps whatever does not contradict it.
    """
    white = full_scale(frame.dtype)
    bounds = [white * np.stack(_bounds(table, np.arange(white + 1) / white, 0)) for table in tables]

    def paint(rows: slice) -> None:
        touched = np.flatnonzero(cover[max(rows.start // step - 1, 0) : rows.stop // step + 2].max(0) > 1e-3)
        if not len(touched):
            return
        shares = enlarged(cover, step, (rows, slice(0, frame.shape[1])))
        for run in np.split(touched, np.flatnonzero(np.diff(touched) > 3) + 1):
            columns = slice(max(run[0] - 1, 0) * step, (run[-1] + 2) * step)
            pairs = zip(cv2.split(frame[rows, columns]), cv2.split(neighbour[rows, columns]), bounds, strict=True)
            planes = [
                own + shares[:, columns] * (np.minimum(np.maximum(own, least.take(theirs)), most.take(theirs)) - own)
                for own, theirs, (least, most) in pairs
            ]
            frame[rows, columns] = cv2.merge([quantise(plane, frame.dtype) for plane in planes])

    list(in_parallel(paint, strips(len(frame), frame.shape[1], 1 << 18, multiple=step)))
