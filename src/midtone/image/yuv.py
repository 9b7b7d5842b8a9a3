"""Y'CbCr as video stores it (ITU-T H.273, section 8.3), and the way to R'G'B' and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from midtone.image.colour import RgbSpace
from midtone.image.ranges import Planes

BT709, BT601, BT2020 = (0.2126, 0.0722), (0.299, 0.114), (0.2627, 0.0593)
"""The shares of red and of blue in luma."""


@dataclass(frozen=True)
class Coding:
    """How a video's Y'CbCr samples encode colour. `shares` is the matrix's Kr and Kb."""

    shares: tuple[float, float]
    bits: int
    full_range: bool
    space: RgbSpace

    @property
    def level(self) -> int:
        """One 8-bit level, in stored units."""
        return 1 << self.bits - 8

    @property
    def black(self) -> int:
        """The stored luma of black."""
        return 0 if self.full_range else 16 * self.level

    @property
    def span(self) -> int:
        """The stored luma of white, less that of black."""
        return (1 << self.bits) - 1 if self.full_range else 219 * self.level

    @property
    def neutral(self) -> int:
        """The stored chroma of grey."""
        return 128 * self.level

    @cached_property
    def to_stored(self) -> np.ndarray:
        """The matrix from R'G'B' in 0..1 to stored Y'CbCr, less its offsets."""
        red, blue = self.shares
        luma, reach = np.array([red, 1 - red - blue, blue]), self.span if self.full_range else 224 * self.level
        differences = [(np.eye(3)[axis] - luma) * reach / (2 - 2 * share) for axis, share in ((2, blue), (0, red))]
        return np.stack([self.span * luma, *differences])

    @cached_property
    def _to_rgb(self) -> np.ndarray:
        inverse = np.linalg.inv(self.to_stored)
        return np.column_stack([inverse, -inverse @ (self.black, self.neutral, self.neutral)])

    def rgb(self, planes: Sequence[Planes]) -> Planes:
        """R'G'B' (3, H, W) in 0..1, from stored planes of one size. A single plane is grey."""
        if len(planes) == 1:
            return ((planes[0] - self.black) / np.float32(self.span))[None].repeat(3, axis=0)
        return combined(self._to_rgb, planes)

    def store(self, values: Planes, plane: np.ndarray, more: Planes) -> None:
        """Write the sum of `values` and `more`, in stored units, into an integer plane, rounded and saturated."""
        total = cv2.addWeighted(values, 1, more, 1, 0, dtype=cv2.CV_8U if self.bits == 8 else cv2.CV_16U)
        plane[:] = total if self.bits in (8, 16) else total.clip(max=(1 << self.bits) - 1)


def resized(plane: Planes, shape: Sequence[int]) -> Planes:
    """A plane at this height and width. It is bilinear, which is the mean of the pixels when it halves a side."""
    return plane if plane.shape == tuple(shape) else cv2.resize(plane, (shape[1], shape[0]))


def combined(matrix: np.ndarray, planes: Sequence[Planes] | Planes) -> Planes:
    """Three planes times a matrix, whose fourth column, if it has one, is added."""
    result = np.empty((len(matrix), *planes[0].shape), np.float32)
    for (a, b, c, *offset), plane in zip(matrix.tolist(), result, strict=True):
        cv2.addWeighted(planes[0], a, planes[1], b, sum(offset), plane)
        cv2.scaleAdd(planes[2], c, plane, plane)
    return result
