"""Corrects the Y'CbCr planes of a clip's frames, one after the other.

A frame of standard definition takes a photo's way. A larger one is corrected at the size of its chroma, a quarter of
the work, and its luma follows the gain found there; its noise is left to `TemporalFilter`.
"""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from midtone import limits
from midtone.image.colour import SRGB
from midtone.image.ranges import Planes, quantise
from midtone.image.raster import Raster
from midtone.image.resampling import enlarged
from midtone.image.similarity import grey_thumbnail
from midtone.image.threads import in_parallel, strips
from midtone.image.yuv import Coding, combined
from midtone.models.interface import Model
from midtone.photo.correction import Correction
from midtone.photo.options import Adjustments
from midtone.video.steadier import Steadier
from midtone.video.temporal import TemporalFilter

_SEEN = 480  # about the long side at which the model sees a frame
_MARGIN = 0.004  # beyond black and white, which keeps their odds finite


def _resized(plane: Planes, shape: Sequence[int]) -> Planes:
    """Bilinear, which is the mean of the pixels when it halves a side."""
    return plane if plane.shape == tuple(shape) else cv2.resize(plane, (shape[1], shape[0]))


def _odds(luma: Planes, coding: Coding) -> Planes:
    above = (luma - coding.black).clip(0, coding.span) + np.float32(_MARGIN * coding.span)
    return above / (np.float32((1 + 2 * _MARGIN) * coding.span) - above)


class Relighter:
    def __init__(self, model: Model, adjustments: Adjustments, coding: Coding, interlaced: bool) -> None:
        self.model, self.coding, self.interlaced = model, coding, interlaced
        self.steadier, self.filter = Steadier(model, adjustments, limits.VIDEO_FLICKER), TemporalFilter(coding.level)

    def _reduced(self, planes: Sequence[np.ndarray]) -> Raster:
        height, width = planes[0].shape
        step = max(1, round(max(height, width) / _SEEN))
        size = max(width // step, 1), max(height // step, 1)
        small = [cv2.resize(plane.astype(np.float32), size, interpolation=cv2.INTER_AREA) for plane in planes]
        return Raster(cv2.merge(list(self.coding.rgb(small).clip(0, 1))), self.coding.space)

    def decide(self, planes: Sequence[np.ndarray], seconds: float) -> Correction:
        step = max(1, max(planes[0].shape) // _SEEN)
        stored = grey_thumbnail(planes[0][::step, ::step].astype(np.float32))
        grey = (stored - self.coding.black) / np.float32(self.coding.span)
        correction = self.steadier.next(grey, partial(self._reduced, planes), seconds)
        if self.steadier.light.cut or correction.is_idle:
            self.filter.forget()
        return correction

    def _changes(self, planes: Sequence[Planes], correction: Correction, rows: slice, denoise: float) -> Planes:
        """What to add to equally sized planes. Values beyond black and white keep their distance."""
        rgb = self.coding.rgb([plane[rows] for plane in planes])
        rgb.clip(0, 1, out=rgb)
        after = correction.planes(rgb.copy(), self.coding.space, (rows, slice(None)), planes[0].shape, denoise)
        if self.coding.space is not SRGB:
            after = after.clip(0, 1)
        return combined(self.coding.to_stored[: len(planes)], np.subtract(after, rgb, out=rgb))

    def _is_whole(self, correction: Correction) -> bool:
        return correction.look.prefers_whole(self.interlaced)

    def _store(self, values: Planes, plane: np.ndarray) -> None:
        stored = quantise(values, plane.dtype)
        plane[:] = stored if self.coding.bits in (8, 16) else stored.clip(max=(1 << self.coding.bits) - 1)

    def _at_full_size(self, sources: list[Planes], correction: Correction, planes: Sequence[np.ndarray]) -> None:
        height, width = shape = sources[0].shape
        full = [_resized(plane, shape) for plane in sources]
        whole = self._is_whole(correction) or (height * width <= limits.VIDEO_DETAIL_PIXELS and not self.interlaced)
        work = partial(self._changes, full, correction, denoise=correction.adjustments.denoise if whole else 0)
        cuts = [slice(0, height)] if whole else strips(height, width, 1 << 17)
        for source, change, plane in zip(
            sources, np.concatenate(list(in_parallel(work, cuts)), 1), planes, strict=True
        ):
            self._store(source + _resized(change, source.shape), plane)

    def _at_chroma_size(self, sources: list[Planes], correction: Correction, planes: Sequence[np.ndarray]) -> None:
        luma, *chroma = sources
        (height, width), gains, coding = chroma[0].shape, np.empty_like(chroma[0]), self.coding
        small = [_resized(luma, (height, width)), *chroma]

        def correct(rows: slice) -> None:
            brighter, *changes = self._changes(small, correction, rows, 0)
            gains[rows] = _odds(small[0][rows] + brighter, coding) / _odds(small[0][rows], coding) - 1
            for source, change, plane in zip(chroma, changes, planes[1:], strict=True):
                self._store(source[rows] + change, plane[rows])

        def follow(rows: slice) -> None:
            """The odds times the gain, as a change: v (1 - v) (gain - 1) / (1 + v (gain - 1))."""
            full = np.float32((1 + 2 * _MARGIN) * coding.span)
            value = luma[rows] / full + np.float32((_MARGIN * coding.span - coding.black) / full)
            push = value.clip(0, 1, out=value) * enlarged(gains, 2, (rows, slice(0, luma.shape[1])))
            self._store(luma[rows] + cv2.divide((1 - value) * push, 1 + push, scale=float(full)), planes[0][rows])

        list(in_parallel(correct, strips(height, width, 1 << 17)))
        list(in_parallel(follow, strips(len(luma), luma.shape[1], 1 << 17, multiple=2)))

    def apply(self, planes: Sequence[np.ndarray], correction: Correction) -> None:
        """Correct the luma and any chroma planes in place."""
        height, width = planes[0].shape
        halved = planes[-1].shape == (-(-height // 2), -(-width // 2)) and not self.interlaced
        large = height * width > limits.VIDEO_DETAIL_PIXELS and not self._is_whole(correction)
        sources = self.filter(planes, correction.noise, spatial=large and not self.interlaced)
        (self._at_chroma_size if halved and large else self._at_full_size)(sources, correction, planes)
