"""What is to be done to a picture: a model's look with the user's adjustments, applied to any part of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from midtone.image import grain, tiles
from midtone.image.colour import SRGB, Space, delta_e
from midtone.image.grain import Grain
from midtone.image.headroom import expose
from midtone.image.ranges import Planes, Window, from_planes, luma
from midtone.image.raster import Alpha, Raster, to_model
from midtone.image.statistics import ImageStatistics
from midtone.image.threads import in_parallel
from midtone.models.interface import Look, Model, positions
from midtone.photo.options import Adjustments

Advance = Callable[[float], None]
"""Told each further share of the job that is done. It may raise, to stop the job."""

_ALL = slice(None), slice(None)
_FRAMES_SEEN = 16
_UNSEEN_MEAN, _UNSEEN_PEAK = 1.0, 2.3  # colour differences, of which 2.3 is just noticeable side by side


def is_seen(change: Planes) -> bool:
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
    place: Callable[[Planes, int], Planes] = lambda places, axis: places
    """From places along an axis of the picture to those of the look."""
    grain: Grain | None = None
    """A large picture's denoising, which was worked out beforehand."""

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

    @property
    def margin(self) -> int | None:
        return self.look.margin and (self.look.margin if self.noise and not self.grain else 0)

    def _places(self, window: Window, shape: Sequence[int]) -> tuple[Planes, Planes]:
        return self.place(positions(window[0], shape[0]), 0), self.place(positions(window[1], shape[1]), 1)

    def _seen(
        self, stored: Planes, opacity: Planes | None, space: Space, bounded: bool
    ) -> tuple[Planes, Callable[[Planes, Window], Planes]]:
        planes, restore = to_model(stored, space, self.headroom, bounded)
        return planes if opacity is None else np.where(opacity > 0, planes, self.backdrop), restore

    def _render(self, planes: Planes, window: Window, shape: Sequence[int], denoise: float, inner: Window) -> Planes:
        """`planes` lie in `window` of a picture of this shape, and the result in `inner` of them."""
        if self.strength:
            planes = self.look.render(planes, *self._places(window, shape), self.strength, 0 if self.grain else denoise)
            if self.grain and denoise:
                self.grain.remove(planes := np.ascontiguousarray(planes), window, denoise)
        planes = planes[:, *inner]
        planes.clip(0, 1, out=planes)
        if self.grey:
            planes[:] = luma(planes)
        return expose(planes, self.adjustments.exposure) if self.adjustments.exposure else planes

    def change(self, reduced: Planes) -> Planes:
        """The colour difference that it makes to a reduced copy of the picture."""
        return delta_e(reduced, self._render(reduced.copy(), _ALL, reduced.shape[1:], 0, _ALL))

    def shows_in(self, surveys: Sequence[ImageStatistics]) -> bool:
        """Whether anyone would see the change."""
        reduced = (planes for each in surveys for planes in (each.thumbnail[:, 2::4, 2::4], each.sample))
        return not self.is_idle and any(is_seen(self.change(planes)) for planes in reduced)

    def for_picture(self, picture: Raster, advance: Advance = lambda share: None) -> "Correction":
        """With a large picture's denoising done now, on a reduced copy, after which its tiles need no margin."""
        step = grain.step_for(picture.height, picture.width)
        if step == 1 or not self.margin or self.look.accelerated:
            return self
        shape = -(-picture.height // step), -(-picture.width // step)
        remedy = np.empty((4, *shape), np.float32)

        def work(tile: tiles.Tile) -> None:
            rows, columns = (slice(span.start * step, span.stop * step) for span in tile.padded)
            stored, opacity, variance = grain.summarise(picture.crop((rows, columns)), step)
            source, places = self._seen(stored, opacity, picture.space, False)[0], self._places(tile.padded, shape)
            before, (toned, residual) = source[1].copy(), self.look.render_both(source, *places, self.strength)
            planes = grain.remedy(before, toned, residual, variance, step, self.look.banded)
            for whole, plane in zip(remedy, planes, strict=True):
                whole[tile.core] = plane[tile.inner]

        plan = [tile for row in tiles.plan(*shape, self.margin) for tile in row]
        for _ in in_parallel(work, plan):
            advance(1 / len(plan))
        return replace(self, grain=Grain(step, remedy))

    def planes(self, stored: Planes, space: Space, window: Window, shape: Sequence[int], denoise: float) -> Planes:
        """Stored planes in 0..1, which may be overwritten, corrected."""
        planes, restore = self._seen(stored, None, space, True)
        return restore(self._render(planes, window, shape, denoise, _ALL), _ALL)

    def tile(self, picture: Raster, tile: tiles.Tile, dtype: np.dtype | None = None) -> np.ndarray:
        """The stored colour of a tile's core, corrected."""
        part, shape, denoise = picture.crop(tile.padded), picture.pixels.shape, self.adjustments.denoise
        dtype = picture.pixels.dtype if dtype is None else dtype
        plain = part.space is SRGB and shape[2] == 3 and dtype == part.pixels.dtype == np.uint8
        if plain and self.look.accelerated and not (self.grey or self.adjustments.exposure):
            places = self._places(tile.padded, shape)
            return self.look.render_pixels(part.pixels, *places, self.strength, denoise)[tile.inner]
        stored, opacity = part.planes()
        bounded = part.pixels.dtype.kind == "u" and part.alpha is not Alpha.PREMULTIPLIED
        planes, restore = self._seen(stored, opacity, part.space, bounded)
        result = restore(self._render(planes, tile.padded, shape, denoise, tile.inner), tile.inner)
        if part.colours < 4 and (self.grey or part.colours == 1):
            result = np.broadcast_to(result[1], (part.colours, *result.shape[1:]))
        if opacity is None:
            return from_planes(result, dtype)
        opacity = opacity[tile.inner]
        if part.alpha is Alpha.PREMULTIPLIED:
            result = result * opacity
        return np.where(opacity[..., None] > 0, from_planes(result, dtype), picture.colour[tile.core])


def decide(
    surveys: Sequence[ImageStatistics], model: Model, adjustments: Adjustments, look: Look | None = None
) -> Correction:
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
