"""The few array operations on which Swift's analysis is written, here for NumPy. `torch_backend` has their twins."""

from collections.abc import Callable, Hashable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from midtone.models.onnx_graph import Graph

Array = Any
"""A NumPy array or a tensor."""

DETECTOR = Path(__file__).with_name("blazeface.onnx")


@cache
def detector() -> Graph:
    return Graph(DETECTOR)


@lru_cache(maxsize=256)
def _made(make: Callable[..., Any], *arguments: Hashable) -> np.ndarray:
    return np.asarray(make(*arguments), np.float32)


class Backend:
    """Planes are float32 (H, W). The analysis avoids `@`, after which OpenBLAS's threads would spin on every core."""

    xp: Any = np
    """For the functions that NumPy and PyTorch name alike."""

    def constant(self, make: Callable[..., Any], *arguments: Hashable) -> Array:
        """`make(*arguments)` as float32, made once."""
        return _made(make, *arguments)

    def box(self, plane: Array, side: int) -> Array:
        """The mean of the square around each pixel."""
        return cv2.blur(plane, (side, side), borderType=cv2.BORDER_REFLECT)

    def dilated(self, plane: Array, side: int) -> Array:
        """The maximum of that square."""
        return cv2.dilate(plane, np.ones((side, side), np.uint8))

    def resized(self, plane: Array, height: int, width: int) -> Array:
        """By averaging areas."""
        return cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA)

    def pooled(self, planes: Array, step: int) -> Array:
        """The means of squares, for planes (N, H, W) whose sides are multiples of `step`."""
        count, height, width = planes.shape
        means = self.resized(planes.reshape(-1, width), count * height // step, width // step)
        return means.reshape(count, height // step, -1)

    def padded(self, planes: Array, below: int, right: int) -> Array:
        """Planes (N, H, W), with zeros."""
        return np.pad(planes, ((0, 0), (0, below), (0, right)))

    def histogram(self, places: Array, weights: Array | None, bins: int) -> Array:
        """The weight that falls into each bin, for places from 0 to under `bins`."""
        counts = np.bincount(places.astype(np.intp).ravel(), None if weights is None else weights.ravel(), bins)
        return counts.astype(np.float32)

    def detect(self, planes: Array) -> tuple[Array, Array]:
        """The face detector's logits (1, H / 4, W / 4) and boxes, for planes (3, H, W) from -1 to 1."""
        logits, boxes = detector()(planes)
        return logits, boxes


NUMPY = Backend()
