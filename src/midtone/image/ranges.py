"""Converts between stored pixels of any depth and the float planes that the arithmetic works on."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import DTypeLike, NDArray

from midtone.image.threads import strips

Planes = NDArray[np.float32]
Window = tuple[slice, slice]
"""Rows and columns."""

_LARGEST = 65504.0  # the largest float16, which also keeps every later power finite


def full_scale(dtype: DTypeLike) -> float:
    """The stored value of white.

    >>> full_scale(np.uint8), full_scale(np.uint16), full_scale(np.float32)
    (255.0, 65535.0, 1.0)
    """
    return 1.0 if np.dtype(dtype).kind == "f" else 256.0 ** np.dtype(dtype).itemsize - 1


def finite(values: np.ndarray) -> Planes:
    """A float32 copy in which NaN is black and an infinity is black or white."""
    values = np.array(values, np.float32, order="C")
    if not (values.min() >= -_LARGEST and values.max() <= _LARGEST):
        np.nan_to_num(values, copy=False, nan=0, posinf=1, neginf=0).clip(-_LARGEST, _LARGEST, out=values)
    return values


def to_planes(pixels: np.ndarray) -> Planes:
    """Pixels (H, W, C) of any depth to new float32 planes (C, H, W), with white at 1.

    >>> to_planes(np.array([[[0, 255]]], np.uint8)).tolist()
    [[[0.0]], [[1.0]]]
    """
    planar = pixels.transpose(2, 0, 1)
    if pixels.dtype.kind == "f":
        return finite(planar)
    scale = np.float32(full_scale(pixels.dtype))
    if pixels.size < 1 << 14 or pixels.strides[1:] != (pixels.shape[2] * pixels.itemsize, pixels.itemsize):
        return np.divide(planar, scale, order="C", dtype=np.float32)
    planes = np.empty(planar.shape, np.float32)
    # OpenCV splits the channels several times quicker than NumPy does.
    for rows in strips(len(pixels), pixels.shape[1], 1 << 18):
        for plane, channel in zip(planes[:, rows], cv2.split(pixels[rows]), strict=True):
            np.divide(channel, scale, out=plane)
    return planes


def quantise(plane: Planes, dtype: np.dtype, scale: float = 1.0) -> np.ndarray:
    """A plane times `scale`, rounded and saturated to uint8 or uint16."""
    return cv2.addWeighted(plane, scale, plane, 0, 0, dtype=cv2.CV_8U if dtype.itemsize == 1 else cv2.CV_16U)


def from_planes(planes: Planes, dtype: DTypeLike) -> np.ndarray:
    """Planes (C, H, W) to pixels (H, W, C). Integers are rounded and saturate; floats are not clipped.

    >>> from_planes(np.full((3, 1, 1), 1.5, np.float32), np.uint8).tolist()
    [[[255, 255, 255]]]
    """
    dtype, scale = np.dtype(dtype), full_scale(dtype)
    if dtype.kind == "f":
        return planes.transpose(1, 2, 0).astype(dtype, order="C")
    return cv2.merge([quantise(plane, dtype, scale) for plane in planes]).reshape(*planes.shape[1:], -1)


@cache
def _thresholds() -> Planes:
    """Evenly spread values in 0..1 with no visible pattern: Roberts's R2 sequence on a 64x64 grid."""
    rows, columns = np.indices((64, 64))
    return (0.01 + 0.98 * ((0.7548776662 * columns + 0.5698402910 * rows) % 1)).astype(np.float32)


def dither(planes: Planes, top: int = 0) -> Planes:
    """Add under half an 8-bit level, so that rounding keeps a gradient's local mean. Exact levels stay exact."""
    _, height, width = planes.shape
    noise = _thresholds()[np.arange(top, top + height) % 64][:, np.arange(width) % 64]
    return planes + (noise - 0.5) / 255


def widen(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Stretch samples of `bits` bits over the whole of uint8 or uint16.

    >>> widen(np.array([0, 1023], np.uint16), 10).tolist()
    [0, 65535]
    """
    dtype = np.dtype(np.uint8 if bits <= 8 else np.uint16)
    if bits == 8 * dtype.itemsize:
        return pixels
    table = np.rint(np.arange(1 << bits) * (full_scale(dtype) / ((1 << bits) - 1))).astype(dtype)
    return table[pixels.view(np.uint8) if pixels.dtype == bool else pixels]


def narrow(pixels: np.ndarray, bits: int) -> np.ndarray:
    """The inverse of `widen` for uint16 pixels."""
    return np.rint(np.arange(1 << 16) * (((1 << bits) - 1) / 65535)).astype(np.uint16)[pixels]


def luma(planes: Planes) -> Planes:
    """The grey (H, W) of RGB planes, by ITU-R BT.601."""
    return 0.299 * planes[0] + 0.587 * planes[1] + 0.114 * planes[2]


def smoothstep(value: float, low: float, high: float) -> float:
    """0 up to `low`, 1 from `high`, and smooth between."""
    share = min(max((value - low) / (high - low), 0.0), 1.0)
    return share * share * (3 - 2 * share)


def ramp(values: Any, low: float, high: float) -> Any:
    """`smoothstep` for each value of an array or a tensor."""
    share = ((values - low) / (high - low)).clip(0, 1)
    return share * share * (3 - 2 * share)
