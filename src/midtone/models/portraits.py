"""Exposes for the faces in a photo: holds back a correction that would spoil one, and lifts one that is in shadow.

The bounds are in L*. Each only draws a face towards a range, so fixing a photo twice moves nothing.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from midtone.image.colour import to_lab
from midtone.image.ranges import Planes, smoothstep
from midtone.models.faces import Face, lightness
from midtone.models.interface import Look, positions

_BRIGHTEST = 57.0  # no face is brightened past this, so one at 50 moves by 7
_DARKEST = 68.0  # and none is darkened past this
_BURNT, _MOST_SHADE = 83.0, 1.9  # a brighter face is drawn down to this, by at most that much log gain
_LIFTED = 34.0  # where a face in shadow is brought
_SHADOW = 42.0, 58.0  # a face whose highlights stay under this is in shadow; dark skin in good light has bright ones
_MOST_LIFT = 1.5  # of log gain


class Portrait(NamedTuple):
    face: Face
    planes: Planes
    rows: Planes
    columns: Planes

    @classmethod
    def of(cls, face: Face, picture: Planes) -> "Portrait":
        rows, columns = (
            slice(span.start, span.stop, -(-(span.stop - span.start) // 24)) for span in face.patch(picture)
        )
        planes = np.ascontiguousarray(picture[:, rows, columns])
        return cls(face, planes, positions(rows, picture.shape[1]), positions(columns, picture.shape[2]))

    def under(self, look: Look) -> Planes:
        return look.render(self.planes.copy(), self.rows, self.columns, 1, 0)


def _furthest(acceptable: Callable[[float], bool], most: float) -> float:
    """The largest amount up to `most` that is acceptable, given that 0 is, by bisection."""
    if acceptable(most):
        return most
    low, high = 0.0, most
    for _ in range(7):
        middle = (low + high) / 2
        low, high = (middle, high) if acceptable(middle) else (low, middle)
    return low


def restraint(portraits: Sequence[Portrait], render: Callable[[Portrait, float], Planes]) -> float:
    """The share of the correction that every face can bear."""

    def bearable(portrait: Portrait) -> float:
        now = lightness(portrait.planes)
        low, high = min(now - 0.5, _DARKEST), max(now + 0.5, _BRIGHTEST)
        share = _furthest(lambda share: low <= lightness(render(portrait, share)) <= high, 1)
        return 1 - portrait.face.weight * (1 - share)

    return min(map(bearable, portraits), default=1.0)


def shade(portraits: Sequence[Portrait], curves: Planes, render: Callable[[Portrait, Planes], Planes]) -> Planes:
    """The curves, darkened all over if every face is over-exposed."""

    def all_burnt(amount: float) -> bool:
        return all(lightness(render(portrait, curves - amount)) >= _BURNT for portrait in portraits)

    if not portraits or not all_burnt(0):
        return curves
    return curves - max(portrait.face.weight for portrait in portraits) * _furthest(all_burnt, _MOST_SHADE)


def _glow(face: Face, cells: int) -> Planes:
    """A lift of the toe and the body around a face. It is wide, and spares the top, so it draws no halo on the sky."""
    place = positions(slice(None), cells)
    rows, columns = (
        (place - centre) / max(1.5 * size, 0.15) for centre, size in ((face.y, face.height), (face.x, face.width))
    )
    return np.array([1, 1, 0], np.float32)[:, None, None] * np.exp(-0.5 * (rows[:, None] ** 2 + columns**2))


def fill_light(portraits: Sequence[Portrait], curves: Planes, render: Callable[[Portrait, Planes], Planes]) -> Planes:
    """The curves with each face that is in shadow lifted."""
    for portrait in portraits:
        highlights = float(np.percentile(to_lab(portrait.planes)[0], 98))
        need = portrait.face.weight * (1 - smoothstep(highlights, *_SHADOW))
        glow = _glow(portrait.face, curves.shape[-1])

        def too_dark(
            amount: float, portrait: Portrait = portrait, curves: Planes = curves, glow: Planes = glow
        ) -> bool:
            return lightness(render(portrait, curves + amount * glow)) <= _LIFTED

        if need and too_dark(0):
            curves = curves + need * _furthest(too_dark, _MOST_LIFT) * glow
    return curves
