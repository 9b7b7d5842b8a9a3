"""What is to be done to a picture: a model's look with the user's adjustments, applied to any part of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from midtone.image import grain, tiles
from midtone.image.colour import SRGB, Space, delta_e
from midtone.image.grain import Grain
from midtone.image.ranges import Planes, Window, from_planes, luma, smoothstep
from midtone.image.raster import Alpha, Raster, to_model
from midtone.image.statistics import ImageStatistics
from midtone.image.threads import in_parallel, once
from midtone.media.metadata.capture import Capture
from midtone.models.interface import Look, Model, positions
from midtone.photo.options import Adjustments
from midtone.swift import tone, tuning
from midtone.swift.controls import Controls
from midtone.swift.editing import edited
from midtone.swift.illumination import small_copy
from midtone.swift.white_balance import neutralising

if TYPE_CHECKING:
    from midtone.swift.matching import Shot

Advance = Callable[[float], None]
"""Told each further share of the job that is done. It may raise, to stop the job."""

_ALL = slice(None), slice(None)
_FRAMES_METERED = 16
_TESTED = 1 << 18  # the most pixels in which a change is looked for
_INVISIBLE_MEAN, _INVISIBLE_PEAK = 1.0, 2.3  # colour differences, of which 2.3 is just noticeable side by side


def is_visible(change: Planes) -> bool:
    """Whether anyone would notice these colour differences."""
    return bool(change.mean() > _INVISIBLE_MEAN or np.mean(change > _INVISIBLE_PEAK) > 0.005)


@dataclass(frozen=True)
class Correction:
    automatic: Look
    """The model's look, at full strength."""
    adjustments: Adjustments
    statistics: ImageStatistics
    neutral: Callable[[], Controls[float]]
    """The white balance that would make the picture neutral."""
    signal: float
    headroom: float
    grey: bool
    sample: Callable[[], Planes] | None = None
    """A reduced copy of a later frame than the one that was analysed."""
    place: Callable[[Planes, int], Planes] = lambda places, axis: places
    """From places along an axis of the picture to those of the look."""
    grain: Grain | None = None
    """A large picture's denoising, which was worked out beforehand."""
    matched: Controls[float] | None = None
    """The controls that make it match another photo. They stand in for the strength and the white balance."""

    @cached_property
    def look(self) -> Look:
        """At the user's strength, and with their controls."""
        asked = self.adjustments
        look = self.automatic.scaled(asked.strength * self.signal)
        if self.matched is not None:
            return self._matched_look(look, self.matched)
        if self.sample and (asked.edits or not look.is_idle):
            look = look.following(self.sample)
        if not asked.edits:
            return look
        manual = asked.controls + self._white_balance()
        return edited(look, manual, self.statistics, self.sample or (lambda: self.statistics.sample))

    def _white_balance(self) -> Controls[float]:
        return self.neutral() if self.adjustments.white_balance == "auto" else Controls()

    def _matched_look(self, look: Look, matched: Controls[float]) -> Look:
        """They replace a model's own controls, and follow the look of a model that has none."""
        manual = self.adjustments.controls
        if look.controls is None:
            manual += matched
        else:
            look = look.with_numbers(np.array(matched.values(), np.float32))
        edits = manual or self.adjustments.denoise > 1
        return edited(look, manual, self.statistics, lambda: self.statistics.sample) if edits else look

    def shot(self, capture: Capture) -> "Shot":
        """What `like` needs of a picture: its result at this strength and white balance, before the user's sliders."""
        from midtone.swift.matching import Shot

        asked, planes, (height, width) = self.adjustments, self.statistics.sample, self.statistics.size
        look = self.automatic.scaled(asked.strength * self.signal)
        controls = Controls(**look.controls or {}) + self._white_balance()
        return Shot.of(look.preview(planes) if look.controls is None else planes, width / height, controls, capture)

    def like(self, reference: "Shot", capture: Capture) -> "Correction":
        """With the controls under which the picture matches `reference`. The user's sliders still act on top."""
        from midtone.swift.matching import match

        return replace(self, matched=self.statistics.signal * match(self.shot(capture), reference))

    def adjusted(self, adjustments: Adjustments) -> "Correction":
        return self if adjustments == self.adjustments else replace(self, adjustments=adjustments)

    def on(self, statistics: ImageStatistics) -> "Correction":
        """The same decision for another frame of the scene."""
        if statistics is self.statistics:
            return self
        return replace(
            self, automatic=self.automatic.following(lambda: statistics.sample, statistics), statistics=statistics
        )

    def after_developing(self, statistics: ImageStatistics) -> "Correction":
        """For a RAW photo that was developed again at the user's exposure. The noise that this exposed remains."""
        asked = self.adjustments
        exposed = smoothstep(2 ** (asked.exposure / tone.GAMMA), *tuning.EXPOSED_GAINS)
        denoise = max(asked.denoise, 1 + exposed) if asked.denoise >= 1 else asked.denoise
        return self.on(statistics).adjusted(replace(asked, exposure=0, denoise=denoise))

    @property
    def is_idle(self) -> bool:
        return not self.adjustments.edits and self.look.is_idle

    @property
    def noise(self) -> float:
        """How much denoising is to be done, from 0 to 1."""
        return self.look.denoising(self.adjustments.denoise)

    @property
    def margin(self) -> int | None:
        return self.look.margin and (self.look.margin if self.noise and not self.grain else 0)

    @property
    def _stays_grey(self) -> bool:
        return self.grey and not (self.adjustments.warmth or self.adjustments.tint)

    def _places(self, window: Window, shape: Sequence[int]) -> tuple[Planes, Planes]:
        return self.place(positions(window[0], shape[0]), 0), self.place(positions(window[1], shape[1]), 1)

    def _model_input(
        self, stored: Planes, opacity: Planes | None, space: Space, bounded: bool
    ) -> tuple[Planes, Callable[[Planes, Window], Planes]]:
        """In place of hidden pixels the model sees the picture's mean colour."""
        planes, restore = to_model(stored, space, self.headroom, bounded)
        if opacity is not None:
            planes = np.where(opacity > 0, planes, self.statistics.thumbnail.mean((1, 2), keepdims=True))
        return planes, restore

    def _render(self, planes: Planes, window: Window, shape: Sequence[int], denoise: float, inner: Window) -> Planes:
        """`planes` lie in `window` of a picture of this shape, and the result in `inner` of them."""
        if not self.is_idle:
            planes = self.look.render(planes, *self._places(window, shape), 0 if self.grain else denoise)
            if self.grain and denoise:
                self.grain.remove(planes := np.ascontiguousarray(planes), window)
        planes = planes[:, *inner]
        planes.clip(0, 1, out=planes)
        if self._stays_grey:
            planes[:] = luma(planes)
        return planes

    def model_planes(self, part: Raster) -> tuple[Planes, Planes | None]:
        """Pixels of the picture as sRGB planes (3, H, W) in 0..1, and their opacity if they have any."""
        stored, opacity = part.planes()
        return self._model_input(stored, opacity, part.space, False)[0], opacity

    def preview(self, reduced: Planes) -> Planes:
        """A reduced copy of the picture, as sRGB planes (3, H, W), corrected without denoising."""
        return self._render(reduced.copy(), _ALL, reduced.shape[1:], 0, _ALL)

    def change(self, reduced: Planes) -> Planes:
        """The colour difference that it makes to a reduced copy of the picture."""
        return delta_e(reduced, self.preview(reduced))

    def if_visible(self, frames: Sequence[ImageStatistics]) -> "Correction":
        """Without the automatic look, if nobody would see it in these frames. A coarse test settles most photos."""
        if self.automatic.margin is None:
            return self  # a reduced copy does not foretell what such a model does
        alone = self.adjusted(Adjustments(self.adjustments.strength)) if self.adjustments.edits else self
        reduced = (
            (statistics, statistics.sample[:, step // 2 :: step, step // 2 :: step])
            for step in (16, 2, 1)
            for statistics in frames
        )
        tests = (
            is_visible(alone.on(statistics).change(planes))
            for statistics, planes in reduced
            if 0 < planes[0].size <= _TESTED
        )
        return (
            self if not alone.is_idle and any(tests) else replace(self, signal=0, matched=self.matched and Controls())
        )

    def for_picture(
        self, picture: Raster, advance: Advance = lambda share: None, part: Window | None = None
    ) -> "Correction":
        """With a large picture's denoising done now, on a reduced copy, after which its tiles need no margin.

        Only `part` of the picture can then be rendered, if that is given.
        """
        look, step = self.look, self.look.denoising_step(picture.height, picture.width)
        if step == 1 or not self.margin:
            return self
        height, width = shape = -(-picture.height // step), -(-picture.width // step)
        remedy = np.zeros((4, *shape), np.float32)

        def work(tile: tiles.Tile) -> None:
            rows, columns = (slice(span.start * step, span.stop * step) for span in tile.padded)
            stored, opacity, variance = grain.summarise(picture.crop((rows, columns)), step)
            source, places = (
                self._model_input(stored, opacity, picture.space, False)[0],
                self._places(tile.padded, shape),
            )
            before, (toned, residual) = (
                source[1].copy(),
                look.toned_and_residual(source, *places, self.adjustments.denoise),
            )
            if residual is not None:
                for whole, plane in zip(remedy, grain.remedy(before, toned, residual, variance, step), strict=True):
                    whole[tile.core] = plane[tile.inner]

        if part:
            rows, columns = (
                slice(max(span.start // step - 2, 0), min(span.stop // step + 3, side))
                for span, side in zip(part, shape, strict=True)
            )
            plan = tiles.cover((rows, columns), height, width, self.margin)
        else:
            plan = [tile for row in tiles.plan(height, width, self.margin) for tile in row]
        for _ in in_parallel(work, plan):
            advance(1 / len(plan))
        prepared = replace(self, grain=Grain(step, remedy))
        vars(prepared)["look"] = look  # with its tables
        return prepared

    def planes(self, stored: Planes, space: Space, window: Window, shape: Sequence[int], denoise: float) -> Planes:
        """Stored planes in 0..1, which may be overwritten, corrected."""
        planes, restore = self._model_input(stored, None, space, True)
        return restore(self._render(planes, window, shape, denoise, _ALL), _ALL)

    def tile(self, picture: Raster, tile: tiles.Tile, dtype: np.dtype | None = None) -> np.ndarray:
        """The stored colour of a tile's core, corrected."""
        part, shape, denoise = picture.crop(tile.padded), picture.pixels.shape, self.adjustments.denoise
        dtype = picture.pixels.dtype if dtype is None else dtype
        plain = part.space is SRGB and shape[2] == 3 and dtype == part.pixels.dtype == np.uint8
        if plain and not (self._stays_grey or self.grain or self.is_idle):
            return self.look.render_pixels(part.pixels, *self._places(tile.padded, shape), denoise)[tile.inner]
        stored, opacity = part.planes()
        bounded = part.pixels.dtype.kind == "u" and part.alpha is not Alpha.PREMULTIPLIED
        planes, restore = self._model_input(stored, opacity, part.space, bounded)
        result = restore(self._render(planes, tile.padded, shape, denoise, tile.inner), tile.inner)
        if part.colours < 4 and (self._stays_grey or part.colours == 1):
            result = np.broadcast_to(result[1], (part.colours, *result.shape[1:]))
        if opacity is None:
            return from_planes(result, dtype)
        opacity = opacity[tile.inner]
        if part.alpha is Alpha.PREMULTIPLIED:
            result = result * opacity
        return np.where(opacity[..., None] > 0, from_planes(result, dtype), picture.colour[tile.core])


def _neutral(statistics: ImageStatistics) -> Controls[float]:
    warmth, tint = map(float, neutralising(small_copy(statistics.sample)))
    return Controls(warmth=warmth, tint=tint)


def decide(
    frames: Sequence[ImageStatistics], model: Model, adjustments: Adjustments, look: Look | None = None
) -> Correction:
    """One correction for the frames of a scene, with the model's own look or else with `look`."""
    lit = [each for each in frames if each.signal] or frames
    first = lit[0]
    return Correction(
        automatic=look.following(lambda: first.sample, first)
        if look
        else model.look(lit[:: -(-len(lit) // _FRAMES_METERED)]),
        adjustments=adjustments,
        statistics=first,
        neutral=once(lambda: _neutral(first)),
        signal=max(each.signal for each in lit),
        headroom=max(each.headroom for each in lit),
        grey=all(each.grey for each in lit),
    )
