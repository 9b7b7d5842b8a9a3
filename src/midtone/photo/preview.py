"""Shows any part of a picture, before and after, at any scale. The photo is analysed once."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from midtone.image import tiles
from midtone.image.borders import picture_window
from midtone.image.colour import SRGB
from midtone.image.ranges import Window, from_planes
from midtone.image.raster import Alpha, Raster, to_model
from midtone.image.resampling import reduced
from midtone.image.statistics import ImageStatistics, image_statistics
from midtone.image.threads import in_parallel, strips
from midtone.media.metadata.capture import UNKNOWN, Capture
from midtone.models.catalogue import load_model
from midtone.models.interface import Model
from midtone.photo.correction import Correction, decide
from midtone.photo.options import Adjustments
from midtone.photo.rendering import correct

if TYPE_CHECKING:
    from midtone.swift.matching import Shot

_CHECK = 12  # the side of the squares that show through transparency


class View:
    """A picture before correction, with its statistics and its reduced copies."""

    def __init__(self, raster: Raster, capture: Capture = UNKNOWN) -> None:
        self.capture = capture
        self.raster = replace(raster, pixels=raster.pixels[..., : raster.colours + (raster.alpha is not Alpha.NONE)])
        self.window = picture_window(raster) or (slice(0, raster.height), slice(0, raster.width))
        self.statistics = image_statistics(raster.crop(self.window))
        own = self.raster  # a closure over `self` would be a reference cycle, and delay freeing the pixels
        self.at = lru_cache(4)(lambda step: own if step == 1 else replace(own, pixels=reduced(own.pixels, step)))

    def shown(self, part: Raster) -> np.ndarray:
        """8-bit sRGB (H, W, 3) for a screen, with a checkerboard behind any transparency."""
        if part.space is SRGB and part.pixels.dtype == np.uint8 and part.pixels.shape[2] == 3:
            return np.ascontiguousarray(part.pixels)

        def show(rows: slice) -> np.ndarray:
            stored, opacity = part.crop(rows).planes()
            planes = to_model(stored, part.space, self.statistics.headroom)[0]
            if opacity is not None:
                checks = (np.arange(rows.start, rows.stop)[:, None] // _CHECK + np.arange(part.width) // _CHECK) % 2
                planes = planes * opacity + (1 - opacity) * (0.4 + 0.15 * checks).astype(np.float32)
            return from_planes(planes, np.uint8)

        return np.concatenate(list(in_parallel(show, strips(part.height, part.width, 1 << 17))))

    def before(self, region: Window, step: int) -> np.ndarray:
        """8-bit sRGB (H, W, 3) of `region`, in the pixels of the picture reduced by `step`."""
        return self.shown(self.at(step).crop(region))


def _developed(at: Callable[[int], Raster], stops: float, step: int) -> tuple[Raster, ImageStatistics]:
    """A RAW photo, reduced by `step`, developed again at another exposure."""
    raster = at(step)
    assert raster.develop
    raster = replace(raster, pixels=raster.develop(stops, raster.height, raster.width))
    return raster, image_statistics(raster)


def _rendered(view: View, model: Model, adjustments: Adjustments, like: "Shot | None") -> "Preview":
    """The result of a model that needs the whole picture, ready for the user's controls."""
    raster = replace(view.raster, pixels=view.raster.pixels.copy())
    correct([raster], model, adjustments, like=like, capture=view.capture)
    return Preview(View(replace(raster, develop=None)), load_model(device="cpu"), automatic=False)


def _decided(usual: Correction, capture: Capture, adjustments: Adjustments, like: "Shot | None") -> Correction:
    correction = usual.adjusted(adjustments)
    return (correction.like(like, capture) if like else correction).if_visible([usual.statistics])


def before_sliders(adjustments: Adjustments) -> Adjustments:
    """Only those that shape the automatic result, on top of which the other controls act."""
    return Adjustments(adjustments.strength, white_balance=adjustments.white_balance)


class Preview:
    """A picture as a model corrects it, by itself or to match the photo `like`.

    Without `automatic` the model's own correction is left out, as it is for a file that was corrected before.
    """

    def __init__(self, view: View, model: Model, automatic: bool = True) -> None:
        model.card.admit(view.raster.height * view.raster.width)
        self.view, self.automatic = view, automatic
        usual = decide([view.statistics], model, Adjustments())
        self._decided = lru_cache(4)(partial(_decided, usual, view.capture))
        self._developed = lru_cache(2)(partial(_developed, view.at))
        self._is_tiled = usual.automatic.margin is not None
        self._rendered, self._rendering = lru_cache(1)(partial(_rendered, view, model)), threading.Lock()

    def _correction(self, adjustments: Adjustments, like: "Shot | None") -> Correction:
        adjustments = adjustments if self.automatic else replace(adjustments, strength=0)
        return self._decided(before_sliders(adjustments), like).adjusted(adjustments)

    def controls(self, adjustments: Adjustments, like: "Shot | None" = None) -> dict[str, float]:
        """The controls that are set automatically, at this strength and white balance, before the user's own."""
        return (self._is_tiled and self._correction(before_sliders(adjustments), like).look.controls) or {}

    @property
    def change(self) -> float:
        """The mean colour difference (delta E) that the default fix makes."""
        correction = self._correction(Adjustments(), None)
        return 0.0 if correction.is_idle else float(correction.change(self.view.statistics.thumbnail).mean())

    def after(
        self, region: Window, step: int, adjustments: Adjustments, like: "Shot | None" = None, draft: bool = False
    ) -> np.ndarray:
        """8-bit sRGB (H, W, 3) of `region`, in the pixels of the picture reduced by `step`.

        At full size this is the result itself. Denoising is left out of a `draft`, and out of a reduced picture, whose
        noise is averaged away.
        """
        if not self._is_tiled and self.automatic and adjustments.strength:
            # A reduced copy does not predict what such a model does, so it runs once at full size.
            developed = adjustments.exposure if self.view.raster.develop else 0
            first = replace(before_sliders(adjustments), exposure=developed, denoise=min(adjustments.denoise, 1))
            rest = replace(adjustments, exposure=adjustments.exposure - developed, white_balance="keep")
            with self._rendering:
                result = self._rendered(first, like)
            return result.after(region, step, rest, draft=draft)
        adjustments = replace(adjustments, denoise=0) if draft or step > 1 else adjustments
        correction, raster = self._correction(adjustments, like), self.view.at(step)
        if correction.is_idle:
            return self.view.before(region, step)
        if adjustments.exposure and raster.develop:
            raster, statistics = self._developed(adjustments.exposure, step)
            correction = correction.after_developing(statistics)
        window = tuple(slice(span.start // step, -(-span.stop // step)) for span in self.view.window)
        picture, part = raster.crop((window[0], window[1])), raster.crop(region)
        part = replace(part, pixels=part.pixels.copy())
        rows, columns = (
            slice(max(wanted.start, inside.start) - inside.start, min(wanted.stop, inside.stop) - inside.start)
            for wanted, inside in zip(region, window, strict=True)
        )

        def render(tile: tiles.Tile) -> None:
            down, across = (
                slice(core.start + inside.start - wanted.start, core.stop + inside.start - wanted.start)
                for core, inside, wanted in zip(tile.core, window, region, strict=True)
            )
            part.colour[down, across] = correction.tile(picture, tile)

        if rows.start < rows.stop and columns.start < columns.stop:
            correction = correction.for_picture(picture, part=(rows, columns))
            margin = correction.margin or 0
            list(in_parallel(render, tiles.cover((rows, columns), picture.height, picture.width, margin)))
        return self.view.shown(part)
