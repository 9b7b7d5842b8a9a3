"""Measures how each frame differs from the one before: in its light, and in its scene.

A log level is the natural logarithm of a stored value, so 0.31 is about one stop.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from midtone.image.ranges import Planes
from midtone.image.similarity import SAME_SCENE, scene_similarity

JUMP = 0.3
"""The change of log level between two frames that no movement of a subject explains."""

_CELLS = 24  # along each side
_BLACK = 1.5 / 255
_PEDESTAL = 0.005  # keeps the logarithms finite, and understates each change in the dark
_LEAST_CUT = 0.05  # the change of log level under which two frames are not compared for a cut


def smoothing_share(seconds: float, time_constant: float) -> float:
    """The share of the way to its target that an exponential moving average covers in this time."""
    return 1 - math.exp(-seconds / time_constant)


def interquartile_mean(values: Planes) -> float:
    """The mean of the middle half, which a lamp or a passer-by does not move."""
    ordered = np.sort(values, axis=None)
    return float(ordered[len(ordered) // 4 : -len(ordered) // 4].mean())


@dataclass(frozen=True, eq=False)
class FrameLevels:
    """The brightness of one frame, from its grey thumbnail (96, 96) in 0..1."""

    thumbnail: Planes

    @cached_property
    def _means(self) -> Planes:
        return cv2.resize(self.thumbnail, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).clip(0)

    @cached_property
    def cells(self) -> Planes:
        """The log level of each cell of a coarse grid."""
        return np.log(self._means + _PEDESTAL)

    @cached_property
    def mean(self) -> float:
        """From 0 to 1."""
        return float(self._means.mean())

    @cached_property
    def level(self) -> float:
        """The log level of most of the frame."""
        return interquartile_mean(self.cells)

    @cached_property
    def black(self) -> bool:
        """Whether it shows nothing."""
        return bool(self._means.max() < _BLACK)

    def distance(self, other: "FrameLevels") -> float:
        """How far most cells are from those of another frame, in log level."""
        return interquartile_mean(np.abs(self.cells - other.cells))

    def shift(self, before: "FrameLevels") -> float:
        """The change of log level that the whole frame shares. A moving camera or subject adds little to it."""
        understated = max(interquartile_mean(self._means / (self._means + _PEDESTAL)), 0.5)
        in_most_cells = interquartile_mean(self.cells - before.cells) / understated
        in_the_mean = math.log((self.mean + 1e-4) / (before.mean + 1e-4))
        return min(in_the_mean, 1.5 * in_most_cells, key=abs) if in_the_mean * in_most_cells > 0 else 0.0

    def same_scene(self, other: "FrameLevels") -> bool | None:
        """Whether both show one scene, in whatever light. None if they have too little texture to tell."""
        similarity = scene_similarity(self.thumbnail, other.thumbnail)
        return None if similarity is None else similarity >= 1.3 * SAME_SCENE


class Motion:
    """How much consecutive frames have differed of late. A cut must stand out from that."""

    def __init__(self) -> None:
        self._usual = 0.0

    def is_exceeded_by(self, distance: float) -> bool:
        """Whether a distance between two frames is too large for the present movement."""
        return distance >= max(_LEAST_CUT, 2.5 * self._usual)

    def add(self, distance: float, seconds: float) -> None:
        """Take in the distance between two frames of one shot."""
        self._usual += smoothing_share(seconds, 0.1) * (min(distance, 2 * JUMP) - self._usual)
