"""Turns a frame into a row of numbers that can be smoothed over time, and such a row into a frame's correction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from midtone.image import thumbnails
from midtone.image.borders import picture_window
from midtone.image.ranges import Planes, luma
from midtone.image.raster import Raster, to_model
from midtone.image.statistics import image_statistics
from midtone.image.threads import once
from midtone.models.interface import Look, Model
from midtone.photo.correction import Correction, decide
from midtone.photo.options import Adjustments
from midtone.swift.controls import Controls

LOOK = slice(0, -4)
"""The part of a row of settings that holds `Look.numbers`. The headroom, the warmth and the tint follow."""
FLICKER_GAIN = -1
"""The last of the settings: the log gain that cancels one log level of flicker."""

_THUMBNAIL = 48  # pixels a side
_PROBE = 0.03  # the smallest change of log level at which the flicker gain is measured


class Bounds(NamedTuple):
    """Where the picture lies inside any black bars, in 0..1 of the frame."""

    top: float = 0.0
    left: float = 0.0
    bottom: float = 1.0
    right: float = 1.0

    def crop(self, frame: Raster) -> Raster:
        """The picture in a frame of any size."""
        top, left = int(self.top * frame.height + 1e-3), int(self.left * frame.width + 1e-3)
        bottom, right = round(self.bottom * frame.height), round(self.right * frame.width)
        return frame.crop((slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))))

    def place(self, positions: Planes, axis: int) -> Planes:
        """Positions in 0..1 of the frame, as positions in the picture."""
        return (positions - self[axis]) / (self[axis + 2] - self[axis])


@dataclass(frozen=True, eq=False)
class Reading:
    """What the model makes of one frame alone."""

    correction: Correction
    settings: Planes
    bounds: Bounds
    thumbnail: Planes
    """sRGB (3, 48, 48), on which other settings can be tried."""

    def look(self, settings: Planes) -> Look:
        """The automatic look of other settings."""
        return self.correction.automatic.with_numbers(settings[LOOK])

    def applied(
        self, settings: Planes, flicker: float, bounds: Bounds, grey: bool, frame: Callable[[], Raster] | None = None
    ) -> Correction:
        """The correction by `settings` of another frame, which is `flicker` too bright, in log level.

        `frame` gives a reduced copy of it, so that the illumination is that frame's own.
        """
        headroom, warmth, tint, gain = settings[LOOK.stop :].tolist()

        def sample(frame: Callable[[], Raster]) -> Planes:
            picture = bounds.crop(frame())
            return to_model(thumbnails.sample(picture)[0], picture.space, headroom)[0]

        return replace(
            self.correction,
            automatic=self.look(settings).brightened(-gain * flicker),
            neutral=partial(Controls, warmth=warmth, tint=tint),
            signal=1,
            headroom=headroom,
            grey=grey,
            sample=once(partial(sample, frame)) if frame else None,
            place=bounds.place,
        )


def log_level(planes: Planes) -> float:
    """The logarithm of the mean luma of sRGB planes (3, H, W)."""
    return float(np.log(luma(planes).mean() + 1e-4))


def flicker_gain(look: Look, thumbnail: Planes, flicker: float = 0.0) -> float:
    """The log gain, for each log level of `flicker`, that gives the result of a frame without that flicker."""
    step = -flicker if abs(flicker) > _PROBE else -_PROBE
    steady = (thumbnail * np.exp(step, dtype=np.float32)).clip(max=1)
    now, wanted = log_level(look.preview(thumbnail)), log_level(look.following(lambda: steady).preview(steady))
    gain = 1.0
    for _ in range(1 if abs(flicker) <= _PROBE else 2):  # the secant method
        reached = log_level(look.brightened(gain * step).preview(thumbnail))
        gain = float(np.clip(gain * (wanted - now) / (reached - now), 0.1, 4)) if abs(reached - now) > 1e-5 else gain
    return gain


def meter(frame: Raster, model: Model, adjustments: Adjustments) -> Reading:
    """Run the model on a reduced copy of a frame. A change that nobody would see is read as none."""
    rows, columns = window = picture_window(frame) or (slice(0, frame.height), slice(0, frame.width))
    seen = image_statistics(frame.crop(window))
    correction = decide([seen], model, adjustments)
    numbers = correction.automatic.numbers()
    if len(numbers) and correction.adjusted(Adjustments()).if_visible([seen]).is_idle:
        numbers = correction.automatic.scaled(0).numbers()
    neutral = correction.neutral() if adjustments.white_balance == "auto" else Controls()
    height, width, size = frame.height, frame.width, (_THUMBNAIL, _THUMBNAIL)
    return Reading(
        correction,
        np.append(numbers, (correction.headroom, neutral.warmth, neutral.tint, 0)).astype(np.float32),
        Bounds(rows.start / height, columns.start / width, rows.stop / height, columns.stop / width),
        np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in seen.sample]).clip(0, 1),
    )
