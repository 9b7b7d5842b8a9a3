"""Decides each frame's correction from the past alone, for a live stream."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from midtone import limits
from midtone.image.ranges import Planes, smoothstep
from midtone.image.raster import Raster
from midtone.models.interface import Model
from midtone.photo.correction import Correction
from midtone.photo.options import Adjustments
from midtone.video.changes import JUMP, FrameLevels, Motion, interquartile_mean, smoothing_share
from midtone.video.metering import FLICKER_GAIN, LOOK, flicker_gain, meter

_SLOW_INTERVAL, _FAST_INTERVAL = 0.5, 0.15  # seconds between two readings, in steady and in changing light
_SLOW_LAG, _FAST_LAG = 1.5, 0.22  # the time constants, in seconds, with which the settings then follow
_READINGS = 13  # in steady light the settings follow their median, so what is gone within three seconds moves nothing
_FADE_RATE = 0.07  # log level a second


class LightTracker:
    """Follows the cuts, fades, flashes and flicker of a stream."""

    def __init__(self) -> None:
        self.cut = self.fading = self.flash = False
        self.flicker = 0.0
        """How far the light is from its recent mean, in log level."""
        self._last: FrameLevels | None = None
        self._motion, self._trend = Motion(), 0.0
        self._since_black, self._last_distance = math.inf, 0.0

    def _is_cut(self, last: FrameLevels, frame: FrameLevels, distance: float) -> bool:
        if self._since_black <= 1:
            return False  # only the next frame tells a cut from a fade in
        if self._since_black == 2:
            return distance < 0.1 * self._last_distance
        if not self._motion.is_exceeded_by(distance):
            return False
        return frame.same_scene(last) is False or (distance > JUMP and not self.fading)

    def add(self, frame: FrameLevels, seconds: float) -> None:
        """Take the next frame, `seconds` after the last."""
        last = self._last or frame
        distance = frame.distance(last)
        self._since_black = 0 if frame.black else self._since_black + 1
        self.cut = self._last is None or self._is_cut(last, frame, distance)
        # A scene that lights up is taken for a flash until a second frame confirms it.
        brighter = self.cut and self._since_black > 2 and frame.level > last.level + JUMP
        self.flash = brighter and not self.flash and frame.same_scene(last) is not False
        if self.flash:
            self.cut = False
            return
        self._last, self._cells, self._last_distance = frame, frame.cells, distance
        if self.cut:
            self._metered, self._trend, self.flicker, self.fading = frame.cells, 0.0, 0.0, False
            return
        self._motion.add(distance, seconds)
        rate = float(np.clip(interquartile_mean(frame.cells - last.cells) / seconds, -1, 1))
        self._trend += smoothing_share(seconds, 0.12) * (rate - self._trend)
        self.flicker = (self.flicker + frame.shift(last)) * (1 - smoothing_share(seconds, 0.3))
        below = bool(frame.cells.mean() < self._metered.mean()) or self._since_black < 1 / seconds
        self.fading = frame.black or self._trend < -_FADE_RATE or (self._trend > _FADE_RATE and below)

    @property
    def mismatch(self) -> float:
        """From 0 to 1, as the light differs from that which the settings are for. A shaking camera does not count."""
        in_place = interquartile_mean(np.abs(self._cells - self._metered))
        by_rank = interquartile_mean(np.abs(np.sort(self._cells, axis=None) - np.sort(self._metered, axis=None)))
        return smoothstep(min(in_place, by_rank), 0.03, 0.12)

    def adapt(self, share: float) -> None:
        """Note that the settings have moved this share of the way to the present light."""
        self._metered = self._metered + share * (self._cells - self._metered)


class CausalSmoother:
    """Meters a stream a few times a second, and moves its settings towards the readings."""

    def __init__(self, model: Model, adjustments: Adjustments) -> None:
        self.model, self.adjustments = model, adjustments
        self.light, self._waited = LightTracker(), 0.0
        self._recent: deque[Planes] = deque(maxlen=_READINGS)

    def _meter(self, frame: Raster) -> None:
        self._reading, self._waited = meter(frame, self.model, self.adjustments), 0.0
        settings, look = self._reading.settings, self._reading.look(self._reading.settings)
        if len(settings[LOOK]):
            settings[FLICKER_GAIN] = look.noise * flicker_gain(look, self._reading.thumbnail)
        if self.light.cut:
            self._settings, self._bounds, self._grey = settings, self._reading.bounds, True
        self._grey = self._grey and self._reading.correction.grey
        self._recent.extend([settings] * (_READINGS if self.light.cut or self.light.mismatch > 0.3 else 1))
        self._target = np.median(self._recent, axis=0)

    def next(self, thumbnail: Planes, frame: Callable[[], Raster], seconds: float) -> Correction:
        """The correction of the frame with this grey thumbnail, which follows the last by `seconds`."""
        light = self.light
        light.add(FrameLevels(thumbnail), seconds := max(seconds, 1e-3))
        self._waited += seconds
        if light.cut:
            self._meter(frame())
        elif not (light.fading or light.flash):
            mismatch = light.mismatch
            if self._waited >= (_FAST_INTERVAL if mismatch > 0.3 else _SLOW_INTERVAL):
                self._meter(frame())
            share = smoothing_share(seconds, 1 / (1 / _SLOW_LAG + mismatch / _FAST_LAG))
            self._settings = self._settings + share * (self._target - self._settings)
            light.adapt(smoothing_share(seconds, 1 / (0.2 / _SLOW_LAG + 0.5 * mismatch / _FAST_LAG)))
        flicker = float(np.clip(light.flicker, -limits.VIDEO_FLICKER, limits.VIDEO_FLICKER))
        return self._reading.applied(self._settings, flicker, self._bounds, self._grey, frame)
