"""Corrects rasters in place: take the picture's statistics, decide its look once, then render it tile by tile."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from midtone.image import thumbnails, tiles
from midtone.image.borders import picture_window
from midtone.image.colour import delta_e
from midtone.image.ranges import Planes, Window
from midtone.image.raster import Raster, to_model
from midtone.image.statistics import ImageStatistics, image_statistics
from midtone.media.metadata.capture import UNKNOWN, Capture
from midtone.models.interface import Look, Model
from midtone.photo.correction import Advance, Correction, decide, is_visible
from midtone.photo.options import Adjustments

if TYPE_CHECKING:
    from midtone.swift.matching import Shot

_whole_picture = threading.Lock()
"""A model that cannot be tiled takes every core and up to its limit of memory, so pictures take turns."""


class Applied(NamedTuple):
    changed: bool
    """False if no change would have been visible, and none was made."""
    controls: dict[str, float] | None = None
    """The automatic controls plus the user's, if the model has any."""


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
    plan, rest = prepared.look.tiles(picture.height, picture.width, prepared.margin), 0.5 if prepared.grain else 1
    work = partial(prepared.tile, source, dtype=picture.pixels.dtype)
    tiles.edit_in_place(picture.colour, plan, work, lambda share: advance(share * rest))


def _render(
    pictures: Sequence[Raster], frames: Sequence[ImageStatistics], correction: Correction, advance: Advance
) -> None:
    for picture, statistics in zip(pictures, frames, strict=True):
        if statistics.signal or correction.adjustments.edits:
            render(picture, correction.on(statistics), lambda share: advance(share / len(pictures)))


def _render_whole(
    pictures: Sequence[Raster], frames: Sequence[ImageStatistics], correction: Correction, advance: Advance
) -> bool:
    """A reduced copy does not foretell what such a model does, so render, compare, and undo what nobody would see."""

    def reduced(picture: Raster) -> Planes:
        return to_model(thumbnails.sample(picture)[0], picture.space, correction.headroom)[0]

    with _whole_picture:
        advance(0)  # the job may have been stopped while it waited
        originals = [replace(picture, pixels=picture.pixels.copy()) for picture in pictures]
        _render(pictures, frames, correction, advance)
    if correction.adjustments.edits or any(
        map(is_visible, map(delta_e, map(reduced, originals), map(reduced, pictures)))
    ):
        return True
    for picture, original in zip(pictures, originals, strict=True):
        picture.pixels[:] = original.pixels
    return False


def analyse(frames: Sequence[Raster]) -> tuple[list[Raster], list[ImageStatistics]]:
    """The frames without their border, and the statistics of each. There are none if all is transparent."""
    window = _shared_window(frames)
    pictures = [frame.crop(window) for frame in frames] if window else []
    return pictures, [image_statistics(picture) for picture in pictures]


class Decision(NamedTuple):
    pictures: list[Raster]
    """The frames without their border."""
    statistics: list[ImageStatistics]
    correction: Correction


def prepare(
    frames: Sequence[Raster],
    model: Model | Callable[[], Model],
    adjustments: Adjustments,
    look: Look | None = None,
    like: "Shot | None" = None,
    capture: Capture = UNKNOWN,
) -> Decision | None:
    """Decide one correction for equally sized frames of a scene. None if all is transparent.

    It is their own, or has `look`, or matches them to the photo `like`, in which their `capture` settings help.
    """
    pictures, statistics = analyse(frames)
    if not pictures:
        return None
    model = model() if callable(model) else model  # it may have been loading until now
    correction = decide(statistics, model, adjustments, look)
    if like:
        correction = correction.like(like, capture)
    if not look:  # in a sequence, even a change too small to see in one photo shows as flicker
        correction = correction.if_visible(statistics)
    return Decision(pictures, statistics, correction)


def correct(
    frames: Sequence[Raster],
    model: Model | Callable[[], Model],
    adjustments: Adjustments,
    advance: Advance = lambda share: None,
    look: Look | None = None,
    like: "Shot | None" = None,
    capture: Capture = UNKNOWN,
) -> Applied:
    """Correct equally sized frames of one scene in place, as `prepare` decides."""
    wanted = adjustments.strength or adjustments.edits or like
    if not (wanted and (decision := prepare(frames, model, adjustments, look, like, capture))):
        return Applied(False)
    pictures, statistics, correction = decision
    controls = correction.look.controls
    if correction.is_idle:
        return Applied(False, controls)
    if adjustments.exposure and (develop := (raw := frames[0]).develop):
        raw.pixels[:] = develop(adjustments.exposure, raw.height, raw.width)
        statistics = [image_statistics(pictures[0])]
        correction = correction.after_developing(statistics[0])
    if correction.look.margin is None:
        return Applied(_render_whole(pictures, statistics, correction, advance) or adjustments.edits, controls)
    _render(pictures, statistics, correction, advance)
    return Applied(True, controls)
