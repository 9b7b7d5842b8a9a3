"""Swift's tone as tables of two variables, a pixel's illumination and its level, for NumPy planes."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from midtone.image.ranges import Planes
from midtone.image.threads import strips
from midtone.swift import tone, tuning
from midtone.swift.controls import Controls
from midtone.swift.illumination import log_brightness

_ROWS, _COLUMNS = 80, 511  # of log illumination; of level, with a column for each 8-bit level and one between
_DARKEST, _BRIGHTEST = np.log([tuning.TOE, 1 + tuning.TOE]).tolist()
_LIGHTS = (np.exp(np.linspace(_DARKEST, _BRIGHTEST, _ROWS, dtype=np.float32)) - tuning.TOE).clip(0, 1)[:, None]
_LEVELS = np.linspace(0, 1, _COLUMNS, dtype=np.float32)
_STRIP = 1 << 17  # pixels; fewer would stay in a nearer cache, but threads would wait for the interpreter
_FINER = 32  # the table of colour has this many more rows, so the nearest one is near enough
_WIDEST = 32_000  # OpenCV remaps no longer side


def _neighbours(positions: Planes) -> tuple[np.ndarray, Planes]:
    """For positions in 0..1, the cell of a map that lies before each, and how far on it is."""
    place = (positions * tuning.SIDE - 0.5).clip(0, tuning.SIDE - 1)
    before = place.astype(np.intp).clip(max=tuning.SIDE - 2)
    return before, (place - before).astype(np.float32)


def _look_up(table: Planes, columns: Planes, rows: Planes, how: int = cv2.INTER_LINEAR) -> Planes:
    return cv2.remap(table, columns, rows, how, borderMode=cv2.BORDER_REPLICATE)


class ToneTables:
    def __init__(self, stages: Sequence[Controls[float]]) -> None:
        self.stages = stages

    @cached_property
    def exposed_noise(self) -> float:
        """The most that any pixel is denoised at the usual setting, from 0 to 1."""
        return float(tone.denoising(_LIGHTS, self.stages, 1.0).max())

    def denoising(self, rows: Planes, denoise: float) -> list[Planes]:
        """`tone.noise_gain` and `tone.denoising`, for pixels at these fractional rows."""
        tables = tone.noise_gain(_LIGHTS, self.stages), tone.denoising(_LIGHTS, self.stages, denoise)
        return [_look_up(table, np.zeros_like(rows), rows) for table in tables]

    @cached_property
    def _tables(self) -> list[tuple[Controls[float], Planes, Planes | None]]:
        """For each stage: its controls, its new levels, and the share of colour that it keeps."""
        finer = np.arange(_FINER * (_ROWS - 1) + 1) / _FINER
        tables = []
        for light, stage in tone.staged(_LIGHTS, self.stages):
            trust = np.interp(finer, np.arange(_ROWS), tone.colour_trust(light, stage)[:, 0]).astype(np.float32)
            tables.append((stage, tone.curve(_LEVELS, light, stage), trust[:, None] if stage.shadows > 0 else None))
        return tables

    def _relight(self, planes: Planes, slope: Planes, offset: Planes, rows: Planes) -> None:
        grey, ends = tone.luma(*planes), tone.extremes(*planes)
        np.add(np.multiply(slope, log_brightness(grey, ends[1]), out=slope), offset, out=rows)
        for number, (controls, levels, trust) in enumerate(self._tables):
            if tinted := controls.warmth or controls.tint:
                planes[:] = tone.balanced(planes, controls.warmth, controls.tint)
            if number or tinted:
                grey, ends = tone.luma(*planes), tone.extremes(*planes)
            low, high = (_look_up(levels, end * (_COLUMNS - 1), rows) for end in ends)
            kept = 1.0 if trust is None else _look_up(trust, np.zeros_like(rows), _FINER * rows, cv2.INTER_NEAREST)
            slope, offset = tone.colour_line(grey, ends, (low, high), controls, kept)
            planes *= slope
            planes += offset

    def relight(self, planes: Planes, coefficients: Planes, rows: Planes, columns: Planes) -> Planes:
        """Relight planes (3, H, W) in place that lie at `rows` and `columns`, in 0..1, of the picture.

        Returns each pixel's illumination, as a fractional row of the tables.
        """
        (above, down), (left, across) = _neighbours(rows), _neighbours(columns)
        lights, first, scale = (
            np.empty(planes.shape[1:], np.float32),
            above.min(),
            (_ROWS - 1) / (_BRIGHTEST - _DARKEST),
        )
        maps = scale * (coefficients[:, first : above.max() + 2] - np.array([0, _DARKEST], np.float32)[:, None, None])
        for start in range(0, len(columns), _WIDEST):
            span = slice(start, start + _WIDEST)
            wide = maps.take(left[span], 2) + across[span] * np.diff(maps, axis=2).take(left[span], 2)
            steps = np.diff(wide, axis=1)
            for strip in strips(len(rows), max(wide.shape[2], 4), _STRIP):
                at = above[strip] - first
                slope, offset = interpolated = steps.take(at, 1)
                interpolated *= down[strip, None]
                interpolated += wide.take(at, 1)
                self._relight(planes[:, strip, span], slope, offset, lights[strip, span])
        return lights
