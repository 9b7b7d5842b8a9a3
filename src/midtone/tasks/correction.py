"""Corrects rasters in place: survey the picture, decide its look once, then render it tile by tile."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from midtone.models.interface import Look, Model, positions
from midtone.pixels import thumbnails, tiles
from midtone.pixels.borders import picture_window
from midtone.pixels.colour import Space, delta_e
from midtone.pixels.headroom import expose
from midtone.pixels.ranges import Planes, Window, from_planes, luma
from midtone.pixels.raster import Alpha, Raster, to_model
from midtone.pixels.survey import Survey, survey
from midtone.tasks.options import Adjustments

Advance = Callable[[float], None]
"""Told each further share of the job that is done. It may raise, to stop the job."""

_ALL = slice(None), slice(None)
_FRAMES_SEEN = 16
_UNSEEN_MEAN, _UNSEEN_PEAK = 1.0, 2.3  # colour differences, of which 2.3 is just noticeable side by side

_whole_picture = threading.Lock()
"""A model that cannot be tiled takes every core and up to its limit of memory, so pictures take turns."""


def _is_seen(change: Planes) -> bool:
    return bool(change.mean() > _UNSEEN_MEAN or np.mean(change > _UNSEEN_PEAK) > 0.005)


@dataclass(frozen=True)
class Correction:
    look: Look
    adjustments: Adjustments
    signal: float
    headroom: float
    grey: bool
    backdrop: Planes
    """The colour (3, 1, 1) that the model sees in place of hidden pixels."""

    def _render(self, planes: Planes, rows: Planes, columns: Planes, denoise: float, inner: Window) -> Planes:
        if self.strength:
            planes = self.look.render(planes, rows, columns, self.strength, denoise)
        planes = planes[:, *inner]
        planes.clip(0, 1, out=planes)
        if self.grey:
            planes[:] = luma(planes)
        return expose(planes, self.adjustments.exposure) if self.adjustments.exposure else planes

    def change(self, reduced: Planes) -> Planes:
        """The colour difference that it makes to a reduced copy of the picture."""
        rows, columns = (positions(slice(None), side) for side in reduced.shape[1:])
        return delta_e(reduced, self._render(reduced.copy(), rows, columns, 0, _ALL))

    def shows_in(self, surveys: Sequence[Survey]) -> bool:
        """Whether anyone would see the change."""
        reduced = (planes for each in surveys for planes in (each.thumbnail, each.sample))
        return not self.is_idle and any(_is_seen(self.change(planes)) for planes in reduced)

    def adjusted(self, adjustments: Adjustments) -> "Correction":
        return replace(self, adjustments=adjustments)

    @property
    def strength(self) -> float:
        return self.adjustments.strength * self.signal

    @property
    def is_idle(self) -> bool:
        return (not self.strength or self.look.is_idle) and not self.adjustments.exposure

    @property
    def noise(self) -> float:
        """How much denoising is to be done, from 0 to 1."""
        return self.adjustments.denoise * min(self.look.noise * self.strength, 1)

    def planes(
        self,
        stored: Planes,
        space: Space,
        rows: Planes,
        columns: Planes,
        denoise: float,
        inner: Window = _ALL,
        opacity: Planes | None = None,
    ) -> Planes:
        """Stored planes, which may be overwritten, corrected within `inner`."""
        planes, restore = to_model(stored, space, self.headroom)
        if opacity is not None:
            planes = np.where(opacity > 0, planes, self.backdrop)
        return restore(self._render(planes, rows, columns, denoise, inner), inner)

    def tile(
        self,
        picture: Raster,
        tile: tiles.Tile,
        place: Callable[[Planes, int], Planes] = lambda places, axis: places,
        dtype: np.dtype | None = None,
    ) -> np.ndarray:
        """The stored colour of a tile's core, corrected. `place` maps an axis of the picture to that of the look."""
        stored, opacity = picture.crop(tile.padded).planes()
        rows, columns = (place(positions(tile.padded[k], picture.pixels.shape[k]), k) for k in (0, 1))
        result = self.planes(stored, picture.space, rows, columns, self.adjustments.denoise, tile.inner, opacity)
        if picture.colours < 4 and (self.grey or picture.colours == 1):
            result = np.broadcast_to(result[1], (picture.colours, *result.shape[1:]))
        if opacity is None:
            return from_planes(result, picture.pixels.dtype if dtype is None else dtype)
        opacity = opacity[tile.inner]
        if picture.alpha is Alpha.PREMULTIPLIED:
            result = result * opacity
        return np.where(opacity[..., None] > 0, from_planes(result, picture.pixels.dtype), picture.colour[tile.core])


def _shared_window(frames: Sequence[Raster]) -> Window | None:
    if not (windows := [window for frame in frames if (window := picture_window(frame))]):
        return None
    rows, columns = (
        slice(min(s.start for s in spans), max(s.stop for s in spans)) for spans in zip(*windows, strict=True)
    )
    return rows, columns


def decide(surveys: Sequence[Survey], model: Model, adjustments: Adjustments, look: Look | None = None) -> Correction:
    """One correction for the surveyed frames of a scene."""
    lit = [each for each in surveys if each.signal] or surveys
    return Correction(
        look=look or model.look(lit[:: -(-len(lit) // _FRAMES_SEEN)]),
        adjustments=adjustments,
        signal=max(each.signal for each in lit),
        headroom=max(each.headroom for each in lit),
        grey=all(each.grey for each in lit),
        backdrop=lit[0].thumbnail.mean((1, 2), keepdims=True),
    )


def _render(
    pictures: Sequence[Raster], surveys: Sequence[Survey], correction: Correction, margin: int | None, advance: Advance
) -> None:
    plan = tiles.plan(pictures[0].height, pictures[0].width, margin)
    for picture, seen in zip(pictures, surveys, strict=True):
        if seen.signal or correction.adjustments.exposure:
            work = partial(correction.tile, picture)
            tiles.edit_in_place(picture.colour, plan, work, lambda share: advance(share / len(pictures)))


def _render_whole(
    pictures: Sequence[Raster], surveys: Sequence[Survey], correction: Correction, advance: Advance
) -> bool:
    """A reduced copy does not foretell what such a model does, so render, judge, and undo what nobody would see."""

    def reduced(picture: Raster) -> Planes:
        return to_model(thumbnails.sample(picture)[0], picture.space, correction.headroom)[0]

    originals = [replace(picture, pixels=picture.pixels.copy()) for picture in pictures]
    _render(pictures, surveys, correction, None, advance)
    if correction.adjustments.exposure or any(
        map(_is_seen, map(delta_e, map(reduced, originals), map(reduced, pictures)))
    ):
        return True
    for picture, original in zip(pictures, originals, strict=True):
        picture.pixels[:] = original.pixels
    return False


def correct(
    frames: Sequence[Raster],
    model: Model,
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
    correction = decide(surveys, model, adjustments, look)
    if model.margin is None:
        with _whole_picture:
            advance(0)  # the job may have been stopped while it waited
            return _render_whole(pictures, surveys, correction, advance)
    # In a sequence even a change too small to see in one photo is seen as flicker.
    if correction.is_idle or not (look or adjustments.exposure or correction.shows_in(surveys)):
        return False
    _render(pictures, surveys, correction, model.margin if correction.noise else 0, advance)
    return True
