"""Follows the light in a shot from frame to frame: its cuts, its fades, its flicker and its real changes."""

import math

import cv2
import numpy as np

from midtone.image.ranges import Planes, smoothstep
from midtone.image.similarity import SAME_SCENE, likeness

_CELLS = 24
_BLACK = 1.5 / 255
_PEDESTAL = 0.005  # keeps the logarithms finite, and understates each change in the dark
_JUMP, _HINT = 0.3, 0.05  # differences of log level between two frames: a cut; and one if the scene differs too
_FADING = 0.07  # of log level a second


def share_of(seconds: float, lag: float) -> float:
    """How far a value that follows with this lag gets in that time."""
    return 1 - math.exp(-seconds / lag)


def _typical(values: Planes) -> float:
    """The mean of the middle half, which a lamp or a passer-by does not move."""
    ordered = np.sort(values, axis=None)
    return float(ordered[len(ordered) // 4 : -len(ordered) // 4].mean())


class Light:
    """All levels are logarithms of stored values."""

    def __init__(self) -> None:
        self.cut = self.black = self.fading = False
        self.flicker = 0.0
        """How far the light is from its recent mean."""
        self._glimpse: Planes | None = None
        self._cells = self._settled = np.zeros((_CELLS, _CELLS), np.float32)
        self._trend = self._restless = 0.0
        self._since_black, self._woke_by = math.inf, 0.0

    def _is_cut(self, glimpse: Planes, jump: float) -> bool:
        if self._glimpse is None:
            return True
        if self.black or self._since_black == 1:
            return False  # only the next frame tells a cut from a fade in
        if self._since_black == 2:
            return jump < 0.1 * self._woke_by
        if jump < max(_HINT, 2.5 * self._restless):
            return False
        alike = likeness(self._glimpse, glimpse)
        return (alike is not None and alike < 1.3 * SAME_SCENE) or (jump > _JUMP and not self.fading)

    def see(self, glimpse: Planes, seconds: float) -> None:
        """Take the next frame, `seconds` after the last."""
        means = cv2.resize(glimpse, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).clip(0)
        cells, self.black = np.log(means + _PEDESTAL), bool(means.max() < _BLACK)
        shift, jump = _typical(cells - self._cells), _typical(np.abs(cells - self._cells))
        self._since_black = 0 if self.black else self._since_black + 1
        self.cut = self._is_cut(glimpse, jump)
        self._glimpse, self._cells, self._woke_by = glimpse, cells, jump
        if self.cut:
            self._settled, self._trend, self.flicker, self.fading = cells, 0.0, 0.0, False
            return
        self._restless += share_of(seconds, 0.1) * (min(jump, 2 * _JUMP) - self._restless)
        self._trend += share_of(seconds, 0.12) * (float(np.clip(shift / seconds, -1, 1)) - self._trend)
        understated = max(_typical(means / (means + _PEDESTAL)), 0.5)
        self.flicker = (self.flicker + shift / understated) * (1 - share_of(seconds, 0.3))
        returning = self._trend > _FADING and (cells.mean() < self._settled.mean() or self._since_black < 1 / seconds)
        self.fading = self.black or self._trend < -_FADING or bool(returning)

    @property
    def urgency(self) -> float:
        """From 0 to 1, as the light differs from that for which the look was made. A shaking camera does not count."""
        placed = _typical(np.abs(self._cells - self._settled))
        ranked = _typical(np.abs(np.sort(self._cells, axis=None) - np.sort(self._settled, axis=None)))
        return smoothstep(min(placed, ranked), 0.03, 0.12)

    def settle(self, share: float) -> None:
        """The look has moved this share of the way to the present light."""
        self._settled = self._settled + share * (self._cells - self._settled)
