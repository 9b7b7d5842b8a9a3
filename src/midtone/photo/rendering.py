"""Corrects rasters in place: survey the picture, decide its look once, then render it tile by tile."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from midtone import limits
from midtone.image import thumbnails, tiles
from midtone.image.borders import picture_window
from midtone.image.colour import delta_e
from midtone.image.ranges import Planes, Window
from midtone.image.raster import Raster, to_model
from midtone.image.statistics import ImageStatistics, survey
from midtone.models.interface import Look, Model
from midtone.photo.correction import Advance, Correction, decide, is_seen
from midtone.photo.options import Adjustments

_whole_picture = threading.Lock()
"""A model that cannot be tiled takes every core and up to its limit of memory, so pictures take turns."""


def _shared_window(frames: Sequence[Raster]) -> Window | None:
    if not (windows := [window for frame in frames if (window := picture_window(frame))]):
        return None
    rows, columns = (
        slice(min(s.start for s in spans), max(s.stop for s in spans)) for spans in zip(*windows, strict=True)
    )
    return rows, columns


def render(picture: Raster, correction: Correction, advance: Advance, source: Raster | None = None) -> None:
    """Correct a picture in place, or fill it with a deeper version of itself, corrected."""
    source = source or picture
    prepared = correction.for_picture(source, lambda share: advance(share / 2))
    room = (1, limits.GPU_TILE_PIXELS) if prepared.look.accelerated else ()
    plan, rest = tiles.plan(picture.height, picture.width, prepared.margin, *room), 0.5 if prepared.grain else 1
    work = partial(prepared.tile, source, dtype=picture.pixels.dtype)
    tiles.edit_in_place(picture.colour, plan, work, lambda share: advance(share * rest))


def _render(
    pictures: Sequence[Raster], surveys: Sequence[ImageStatistics], correction: Correction, advance: Advance
) -> None:
    for picture, seen in zip(pictures, surveys, strict=True):
        if seen.signal or correction.adjustments.exposure:
            render(picture, correction, lambda share: advance(share / len(pictures)))


def _render_whole(
    pictures: Sequence[Raster], surveys: Sequence[ImageStatistics], correction: Correction, advance: Advance
) -> bool:
    """A reduced copy does not foretell what such a model does, so render, judge, and undo what nobody would see."""

    def reduced(picture: Raster) -> Planes:
        return to_model(thumbnails.sample(picture)[0], picture.space, correction.headroom)[0]

    originals = [replace(picture, pixels=picture.pixels.copy()) for picture in pictures]
    _render(pictures, surveys, correction, advance)
    changes = map(delta_e, map(reduced, originals), map(reduced, pictures))
    if correction.adjustments.exposure or any(map(is_seen, changes)):
        return True
    for picture, original in zip(pictures, originals, strict=True):
        picture.pixels[:] = original.pixels
    return False


def correct(
    frames: Sequence[Raster],
    model: Model | Callable[[], Model],
    adjustments: Adjustments,
    advance: Advance = lambda share: None,
    look: Look | None = None,
) -> bool:
    """Correct equally sized frames of one scene in place, with one look: their own, or else `look`.

    False if no change would be visible.
    """
    if not (adjustments.strength or adjustments.exposure) or (window := _shared_window(frames)) is None:
        return False
    pictures = [frame.crop(window) for frame in frames]
    surveys = [survey(picture) for picture in pictures]
    model = model() if callable(model) else model  # it may have been loading until now
    correction = decide(surveys, model, adjustments, look)
    if not model.local:
        with _whole_picture:
            advance(0)  # the job may have been stopped while it waited
            return _render_whole(pictures, surveys, correction, advance)
    # In a sequence even a change too small to see in one photo is seen as flicker.
    if correction.is_idle or not (look or adjustments.exposure or correction.shows_in(surveys)):
        return False
    _render(pictures, surveys, correction, advance)
    return True
