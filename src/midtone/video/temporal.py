"""Temporal denoising: averages each pixel with its own past where nothing has moved, and elsewhere spatially."""

from collections.abc import Sequence

import cv2
import numpy as np

from midtone.image.ranges import Planes
from midtone.image.threads import in_parallel, strips

_BLOCK = 8
_MEMORY = 0.8  # the share of the past in a still pixel, which leaves a third of the noise
_LEAST, _MOST = 0.5, 6.0  # the mean difference between two frames that can be noise, in 8-bit levels
_CLEAN = 1.0  # the grain, in 8-bit levels, that is little more than rounding
_CORING = 0.8  # the amplitude, in 8-bit levels, of such grain
_THIRDS = np.full(3, 1 / 3, np.float32)
_ROUNDING = 0.2, 0.4  # a codec moves whole blocks by a level, and those of the smaller, chroma planes more freely


def _blocks(plane: Planes, grid: Sequence[int]) -> Planes:
    """Means over a grid. Halving is the quick kind of resizing."""
    while plane.shape[1] >= 2 * grid[0] and plane.shape[0] >= 2 * grid[1]:
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5)
    return cv2.resize(plane, grid, interpolation=cv2.INTER_AREA)


def _quantile(values: Planes, share: float) -> float:
    sample = values[::2, ::2].ravel()
    return float(np.partition(sample, rank := int(share * len(sample)))[rank])


def _grain(plane: np.ndarray) -> float:
    """The mean difference between nearby pixels in the flattest parts of a plane."""
    rows = np.asarray(plane[:: 2 * _BLOCK], np.float32)
    return 1.5 * _quantile(cv2.blur(cv2.absdiff(rows, np.roll(rows, 4, 1)), (32, 1))[:, ::4], 0.2)


def _smooth(plane: Planes, noise: float, need: Planes, scratch: Planes) -> None:
    """Shrink the fine detail of each block that holds no more of it than noise would, by Wiener's rule."""
    detail = np.subtract(cv2.blur(plane, (5, 5), scratch), plane, out=scratch)
    energy = cv2.blur(_blocks(cv2.absdiff(detail, 0), need.shape[::-1]), (3, 3))
    share = need * cv2.min(np.square(0.65 * noise / (energy + 1e-3)), _MEMORY)
    cv2.accumulateProduct(detail, cv2.resize(share, plane.shape[::-1]), plane)


class TemporalFilter:
    """A recursive, motion-adaptive filter for the planes of consecutive frames."""

    def __init__(self, level: float) -> None:
        """`level` is one 8-bit level in the planes' units."""
        self.level, self.past, self._averaged = level, list[Planes](), 0

    def reset(self) -> None:
        """Start afresh, as after a cut."""
        self.past = []

    def _movement(
        self, change: Planes, frame: Planes, grid: tuple[int, int], rounding: float
    ) -> tuple[Planes, float, float]:
        """How surely each block has moved, from 1 up; the change of light, which all share; and the noise."""
        drift, energy = _blocks(change, grid), _blocks(cv2.absdiff(change, 0), grid)
        shared = _quantile(drift, 0.5)
        # When the camera moves every block differs, so noise is also bounded by the grain within the frame.
        noise = float(np.clip(min(_quantile(energy, 0.4), _grain(frame)), _LEAST * self.level, _MOST * self.level))
        drift = np.abs(drift - shared)
        # A faint object changes a block's mean long before its energy.
        usual = max(float(np.clip(_quantile(drift, 0.5), 0.15 * noise, 0.6 * noise)), rounding * self.level)
        return (
            np.maximum((energy - abs(shared)) / (1.6 * max(noise, 2.5 * rounding * self.level)), drift / (4 * usual)),
            shared,
            noise,
        )

    def is_clean(self, plane: np.ndarray, was_clean: bool = False) -> bool:
        """Whether a plane has too little grain for the filter to be worth its time. It has hysteresis."""
        return _grain(plane) < (1.5 if was_clean else 1) * _CLEAN * self.level

    def cored(self, plane: np.ndarray, amount: float) -> Planes:
        """A clean plane without its faintest detail, which is rounding. This is far quicker than the filter."""
        result, most = np.empty(plane.shape, np.float32), amount * _CORING * self.level
        for rows in strips(len(plane), plane.shape[1], 1 << 16):
            top = max(rows.start - 1, 0)
            values = plane[top : rows.stop + 1].astype(np.float32)
            change = cv2.sepFilter2D(values, -1, _THIRDS, _THIRDS)
            change -= values
            inner = slice(rows.start - top, rows.stop - top)
            np.add(values[inner], change.clip(-most, most, out=change)[inner], out=result[rows])
        return result

    def __call__(self, planes: Sequence[np.ndarray], amount: float, spatial: bool = False) -> list[Planes]:
        """The planes, the largest first, with `amount` of the filter, from 0 to 1. They are valid until the next call.

        With `spatial`, what has moved is smoothed within the frame instead.
        """
        frames = [plane.astype(np.float32) for plane in planes]
        if (
            not amount
            or min(frames[-1].shape) < _BLOCK
            or [each.shape for each in frames] != [each.shape for each in self.past]
        ):
            self.past, self._averaged = frames, 1
            return frames
        height, width = frames[0].shape
        grid, numbers = (-(-width // _BLOCK), -(-height // _BLOCK)), range(len(frames))

        def compare(k: int) -> tuple[Planes, float, float]:
            change = np.subtract(self.past[k], frames[k], out=self.past[k])
            return self._movement(change, frames[k], grid, _ROUNDING[frames[k].size < frames[0].size])

        movements, shared, noises = zip(*in_parallel(compare, numbers), strict=True)
        moved = cv2.dilate(np.maximum.reduce(movements), np.ones((3, 3), np.uint8))
        # A plain mean of the first few frames is the quickest way down to the steady level of noise.
        most, self._averaged = min(self._averaged / (self._averaged + 1), _MEMORY), self._averaged + 1
        memory = np.float32(amount * most) * ((1.6 - moved) / 0.6).clip(0, 1)

        def mix(k: int) -> None:
            self.past[k] -= shared[k]
            cv2.accumulateProduct(self.past[k], cv2.resize(memory, frames[k].shape[::-1]), frames[k])
            if spatial and noises[k] > _LEAST * self.level:
                _smooth(frames[k], noises[k], amount - memory / _MEMORY, self.past[k])

        list(in_parallel(mix, numbers))
        self.past = frames
        return frames
