"""Applies Swift's tone to Y'CbCr planes through tables, with no conversion to RGB at full size.

The tone formula fills two tables over illumination and luma: the new luma, and the gain on chroma. They hold for
pale colours. What the formula does beyond that, for vivid colours and for white balance, is found on a reduced copy
and added.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from midtone.image.ranges import Planes
from midtone.image.resampling import enlarged
from midtone.image.threads import in_parallel, strips
from midtone.image.yuv import Coding, resized
from midtone.models.interface import positions
from midtone.swift import tone, tuning
from midtone.swift.illumination import log_brightness
from midtone.swift.model import SwiftLook

_ROWS, _COLUMNS = 48, 257  # of log illumination; of luma, in 8-bit levels
_DARKEST, _BRIGHTEST = np.log([tuning.TOE, 1 + tuning.TOE]).tolist()
_LIGHTS = (np.exp(np.linspace(_DARKEST, _BRIGHTEST, _ROWS, dtype=np.float32)) - tuning.TOE).clip(0, 1)[:, None]
_STRIP = 1 << 17  # pixels


def _halved(plane: Planes) -> Planes:
    height, width = plane.shape
    even = (
        cv2.copyMakeBorder(plane, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE) if (height | width) % 2 else plane
    )
    return cv2.resize(even, None, fx=0.5, fy=0.5)


class YuvTables:
    """The tables of one look, for one coding. `place` takes positions in the frame to those of the look."""

    def __init__(self, look: SwiftLook, coding: Coding, place: Callable[[Planes, int], Planes]) -> None:
        self._coding = coding
        stored = coding.level * np.arange(_COLUMNS, dtype=np.float32)
        grey = ((stored - coding.black) / coding.span).clip(0, 1)
        tinge = 0.05 * np.minimum(grey, 1 - grey) + 2e-4
        stages = [replace(stage, warmth=0.0, tint=0.0) for stage in look.tables.stages]
        red, green, blue = tone.relight([grey + tinge, grey - 0.509 * tinge, grey], _LIGHTS, stages)  # equal in luma
        # Values beyond black and white keep their distance from them.
        self._luma = stored + coding.span * (tone.luma(red, green, blue) - grey)
        self._gain = (red - green) / (1.509 * tinge)
        rows, columns = (place(positions(slice(None), tuning.SIDE), axis) * tuning.SIDE - 0.5 for axis in (0, 1))
        slope, offset = (self._look_up(each, *np.meshgrid(columns, rows)) for each in look.coefficients)
        scale = (_ROWS - 1) / (_BRIGHTEST - _DARKEST)
        self._slope, self._offset = scale * slope, scale * (offset - _DARKEST)

    @staticmethod
    def _look_up(table: Planes, columns: Planes, rows: Planes) -> Planes:
        return cv2.remap(table, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _columns(self, luma: np.ndarray) -> Planes:
        return np.asarray(luma, np.float32) if self._coding.level == 1 else luma * np.float32(1 / self._coding.level)

    def _rows(self, luma: Planes) -> Planes:
        """Each pixel's illumination, as a fractional row of the tables."""
        grey = cv2.max(luma - self._coding.black, 0)
        grey *= 1 / self._coding.span
        rows = log_brightness(grey, grey)
        rows *= resized(self._slope, luma.shape)
        rows += resized(self._offset, luma.shape)
        return rows

    def _residuals(self, small: Sequence[Planes], changes: Planes) -> list[Planes]:
        """What the tables lack, given the formula's own changes to these equally sized planes."""
        (luma, *chroma), neutral = small, self._coding.neutral
        cells = self._columns(luma), self._rows(luma)
        more = self._look_up(self._gain, *cells) - 1
        tabled = [self._look_up(self._luma, *cells) - luma, *(more * (plane - neutral) for plane in chroma)]
        return [exact - change for exact, change in zip(changes, tabled, strict=True)]

    def apply(
        self, sources: Sequence[np.ndarray], planes: Sequence[np.ndarray], formula: Callable[[list[Planes]], Planes]
    ) -> None:
        """Fill `planes` with `sources`, corrected. `formula` gives the exact changes to equally sized planes."""
        coding, (luma, *chroma) = self._coding, sources
        height, width = luma.shape
        half = np.concatenate(
            [_halved(np.asarray(luma[rows], np.float32)) for rows in strips(height, width, _STRIP, 2)]
        )
        chroma = [np.asarray(plane, np.float32) for plane in chroma]
        small = [_halved(half), *(_halved(resized(plane, half.shape)) for plane in chroma)]
        (brighter, *tinted), lights = self._residuals(small, formula(small)), self._rows(half)

        def correct_luma(rows: slice) -> None:
            window = rows, slice(0, width)
            result = self._look_up(self._luma, self._columns(luma[rows]), enlarged(lights, 2, window))
            coding.store(result, planes[0][rows], enlarged(brighter, 4, window))

        list(in_parallel(correct_luma, strips(height, width, _STRIP, 4)))
        if chroma:
            gain = resized(self._look_up(self._gain, self._columns(half), lights), chroma[0].shape)
            for source, residual, plane in zip(chroma, tinted, planes[1:], strict=True):
                colour = source - coding.neutral
                colour *= gain
                coding.store(colour, plane, resized(residual + coding.neutral, source.shape))
