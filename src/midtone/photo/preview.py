"""Shows any part of a picture, before and after, at any scale. The look is decided once."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from midtone.image import tiles
from midtone.image.borders import picture_window
from midtone.image.colour import SRGB
from midtone.image.ranges import Window, from_planes
from midtone.image.raster import Alpha, Raster, to_model
from midtone.image.resampling import reduced
from midtone.image.statistics import ImageStatistics, survey
from midtone.image.threads import in_parallel, strips
from midtone.media import storage
from midtone.media.catalogue import Format
from midtone.media.files import read_picture
from midtone.media.picture import Admit
from midtone.models.interface import Model
from midtone.photo.correction import decide
from midtone.photo.options import Adjustments

_CHECK = 12  # the side of the squares that show through transparency


def read_still(path: Path, format: Format, admit: Admit) -> Raster:
    """A photo's first page, or a frame from the start of a clip."""
    with storage.open_source(path) as file:
        if not format.is_clip:
            return read_picture(file, format, admit).pages[0].raster
        from midtone.media.video.poster import read_poster

        return read_poster(file, format, admit)


class View:
    """A picture as it is."""

    def __init__(self, raster: Raster) -> None:
        self.raster = replace(raster, pixels=raster.pixels[..., : raster.colours + (raster.alpha is not Alpha.NONE)])
        self.window = picture_window(raster) or (slice(0, raster.height), slice(0, raster.width))
        self.seen = survey(raster.crop(self.window))
        own = self.raster  # not `self`, whose memory would then wait for the collector of cycles
        self.at = lru_cache(4)(lambda step: own if step == 1 else replace(own, pixels=reduced(own.pixels, step)))

    def shown(self, part: Raster) -> np.ndarray:
        """8-bit sRGB for a screen."""
        if part.space is SRGB and part.pixels.dtype == np.uint8 and part.pixels.shape[2] == 3:
            return np.ascontiguousarray(part.pixels)

        def show(rows: slice) -> np.ndarray:
            stored, opacity = part.crop(rows).planes()
            planes = to_model(stored, part.space, self.seen.headroom)[0]
            if opacity is not None:
                checks = (np.arange(rows.start, rows.stop)[:, None] // _CHECK + np.arange(part.width) // _CHECK) % 2
                planes = planes * opacity + (1 - opacity) * (0.4 + 0.15 * checks).astype(np.float32)
            return from_planes(planes, np.uint8)

        return np.concatenate(list(in_parallel(show, strips(part.height, part.width, 1 << 17))))

    def before(self, region: Window, step: int) -> np.ndarray:
        """`region` is in the pixels of the picture reduced by `step`."""
        return self.shown(self.at(step).crop(region))


def _developed(at: Callable[[int], Raster], stops: float, step: int) -> tuple[Raster, ImageStatistics]:
    """A RAW photo, reduced by `step`, developed again at another exposure."""
    raster = at(step)
    assert raster.develop
    raster = replace(raster, pixels=raster.develop(stops, raster.height, raster.width))
    return raster, survey(raster)


class Preview(View):
    def __init__(self, raster: Raster, model: Model) -> None:
        super().__init__(raster)
        self._correction = decide([self.seen], model, Adjustments())
        usual, seen = self._correction, self.seen
        self._visible = lru_cache(4)(lambda strength: usual.adjusted(Adjustments(strength)).if_visible([seen]))
        self._developed = lru_cache(2)(partial(_developed, self.at))

    @property
    def controls(self) -> dict[str, float] | None:
        """The automatic ones."""
        return self._visible(1.0).look.controls

    @property
    def change(self) -> float:
        """The mean colour difference that the default fix makes."""
        correction = self._visible(1.0)
        return 0.0 if correction.is_idle else float(correction.change(self.seen.thumbnail).mean())

    def after(self, region: Window, step: int, adjustments: Adjustments) -> np.ndarray:
        """At full size this is the result itself. Reducing averages the noise away, so denoising is left out there."""
        adjustments = adjustments if step == 1 else replace(adjustments, denoise=0)
        correction, raster = self._visible(adjustments.strength).adjusted(adjustments), self.at(step)
        if correction.is_idle:
            return self.before(region, step)
        if adjustments.exposure and raster.develop:
            raster, seen = self._developed(adjustments.exposure, step)
            correction = correction.after_developing(seen)
        window = tuple(slice(span.start // step, -(-span.stop // step)) for span in self.window)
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
        return self.shown(part)
