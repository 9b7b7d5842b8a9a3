"""Corrects the Y'CbCr planes of a clip's frames, one after the other.

Up to standard definition, and on a GPU, a frame is rendered and denoised as a photo is. A larger frame is denoised by
`TemporalFilter` alone, and gets Swift's tone through `YuvTables`. For HDR and for the grid models it is corrected at
the size of its chroma, a quarter of the work, and its luma follows the gain found there.
"""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from midtone import limits
from midtone.image.colour import SRGB
from midtone.image.ranges import Planes
from midtone.image.raster import Raster
from midtone.image.resampling import enlarged
from midtone.image.similarity import grey_thumbnail
from midtone.image.statistics import image_statistics
from midtone.image.threads import in_parallel, strips
from midtone.image.yuv import Coding, combined, resized
from midtone.photo.correction import Correction
from midtone.swift.model import SwiftLook
from midtone.video.tables import YuvTables
from midtone.video.temporal import TemporalFilter

METERED_SIDE = 480
"""About the long side, in pixels, at which the model sees a frame."""

_NOISE_SIDE = 640  # pixels a side of the middle of a frame, in which its noise is measured
_MARGIN = 0.004  # beyond black and white, which keeps their odds finite
_STRIP = 1 << 17  # pixels


def _raster(planes: Sequence[Planes], coding: Coding) -> Raster:
    return Raster(cv2.merge(list(coding.rgb(planes).clip(0, 1))), coding.space)


def reduced_frame(planes: Sequence[np.ndarray], coding: Coding, side: int = METERED_SIDE) -> Raster:
    """A frame in RGB, with about `side` pixels along its longer side. Each is the mean of a few of the frame's."""
    height, width = planes[0].shape
    step = max(1, round(max(height, width) / side))
    size = max(width // step, 1), max(height // step, 1)

    def shrink(plane: np.ndarray) -> Planes:
        down, across = (max(1, length // (2 * new)) for length, new in zip(plane.shape, size[::-1], strict=True))
        return cv2.resize(plane[::down, ::across].astype(np.float32), size, interpolation=cv2.INTER_AREA)

    return _raster([shrink(plane) for plane in planes], coding)


def luma_thumbnail(luma: np.ndarray, coding: Coding) -> Planes:
    """A frame's grey thumbnail (96, 96) in 0..1."""
    step = max(1, max(luma.shape) // METERED_SIDE)
    return (grey_thumbnail(luma[::step, ::step].astype(np.float32)) - coding.black) / np.float32(coding.span)


def _odds(luma: Planes, coding: Coding) -> Planes:
    above = (luma - coding.black).clip(0, coding.span) + np.float32(_MARGIN * coding.span)
    return above / (np.float32((1 + 2 * _MARGIN) * coding.span) - above)


class FrameRenderer:
    """Applies corrections to the frames of one clip, in their order."""

    def __init__(self, coding: Coding, interlaced: bool) -> None:
        self.coding, self.interlaced, self._filter = coding, interlaced, TemporalFilter(coding.level)
        self._clean = False

    def _changes(self, correction: Correction, planes: Sequence[Planes], rows: slice, denoise: float = 0) -> Planes:
        """What to add to equally sized planes. Values beyond black and white keep their distance."""
        rgb = self.coding.rgb([plane[rows] for plane in planes])
        rgb.clip(0, 1, out=rgb)
        after = correction.planes(rgb.copy(), self.coding.space, (rows, slice(None)), planes[0].shape, denoise)
        if self.coding.space is not SRGB:
            after = after.clip(0, 1)
        return combined(self.coding.to_stored[: len(planes)], np.subtract(after, rgb, out=rgb))

    def _as_a_photo(self, sources: Sequence[Planes], correction: Correction, planes: Sequence[np.ndarray]) -> None:
        full = [resized(plane, sources[0].shape) for plane in sources]
        if correction.noise:  # the denoiser is told the noise that the temporal filter has left
            top, left = (max(side - _NOISE_SIDE, 0) // 2 for side in sources[0].shape)
            middle = [plane[top : top + _NOISE_SIDE, left : left + _NOISE_SIDE] for plane in full]
            correction = correction.on(image_statistics(_raster(middle, self.coding)))
        changes = self._changes(correction, full, slice(None), correction.adjustments.denoise)
        for source, change, plane in zip(sources, changes, planes, strict=True):
            self.coding.store(source, plane, resized(change, source.shape))

    def _at_chroma_size(self, sources: Sequence[Planes], correction: Correction, planes: Sequence[np.ndarray]) -> None:
        (luma, *chroma), coding = sources, self.coding
        height, width = shape = -(-len(luma) // 2), -(-luma.shape[1] // 2)
        small = [resized(plane, shape) for plane in sources]
        parts = in_parallel(partial(self._changes, correction, small), strips(height, width, _STRIP))
        brighter, *changes = np.concatenate(list(parts), 1)
        gains = _odds(small[0] + brighter, coding) / _odds(small[0], coding) - 1
        for source, change, plane in zip(chroma, changes, planes[1:], strict=True):
            coding.store(source, plane, resized(change, source.shape))

        def follow(rows: slice) -> None:
            """The odds times the gain, as a change: v (1 - v) (gain - 1) / (1 + v (gain - 1))."""
            full = np.float32((1 + 2 * _MARGIN) * coding.span)
            value = luma[rows] / full + np.float32((_MARGIN * coding.span - coding.black) / full)
            push = value.clip(0, 1, out=value) * enlarged(gains, 2, (rows, slice(0, luma.shape[1])))
            coding.store(luma[rows], planes[0][rows], cv2.divide((1 - value) * push, 1 + push, scale=float(full)))

        list(in_parallel(follow, strips(len(luma), luma.shape[1], _STRIP, multiple=2)))

    def _is_large(self, luma: np.ndarray, correction: Correction) -> bool:
        return luma.size > limits.VIDEO_DETAIL_PIXELS and not correction.look.prefers_whole(self.interlaced)

    def start_shot(self, frames: Sequence[Sequence[np.ndarray]], correction: Correction) -> None:
        """Run the temporal filter backwards over a shot's first frames, so that the very first is as clean as any."""
        self._filter.reset()
        luma = frames[-1][0]
        self._clean = self._is_large(luma, correction) and not self.interlaced and self._filter.is_clean(luma)
        if not (correction.is_idle or self._clean) and (amount := correction.noise):
            for planes in frames[:0:-1]:
                self._filter(planes, amount)

    def skip(self) -> None:
        """Note that a frame was left as it is."""
        self._filter.reset()

    def apply(self, planes: Sequence[np.ndarray], correction: Correction) -> None:
        """Correct the luma and any chroma planes in place."""
        look, large = correction.look, self._is_large(planes[0], correction)
        self._clean = self._clean and large and self._filter.is_clean(planes[0], was_clean=True)
        tabled = large and isinstance(look, SwiftLook) and self.coding.space is SRGB
        sources, amount = planes, correction.noise
        if self._clean and amount:
            sources = [self._filter.cored(plane, amount) for plane in planes]
        elif amount or not tabled:
            sources = self._filter(planes, amount, spatial=large and not self.interlaced)
        else:
            self._filter.reset()
        if tabled:
            assert isinstance(look, SwiftLook)
            tables = YuvTables(look, self.coding, correction.place)
        # The two fields of an interlaced frame were taken at different times, so nothing may mix them.
        by_field = self.interlaced and look.margin is not None and len(planes[-1]) > 1
        for field in (slice(0, None, 2), slice(1, None, 2)) if by_field else (slice(None),):
            before, after = [plane[field] for plane in sources], [plane[field] for plane in planes]
            if tabled:
                tables.apply(before, after, partial(self._changes, correction, rows=slice(None)))
            else:
                (self._at_chroma_size if large else self._as_a_photo)(before, correction, after)
