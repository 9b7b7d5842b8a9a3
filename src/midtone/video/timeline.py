"""Smooths the readings of a clip in both directions between its cuts, and gives each frame its correction.

Within a shot:

1. Readings from fades and flashes are set aside, so those frames take the settings of the frames around them.
2. The rest pass a median and a Gaussian filter. Both run over *distance*, which is time plus any change of light, so
   the settings hold still in steady light and move when the light does (Gastal and Oliveira's domain transform).
3. The correction may grow only as the source moves away from it, and by less, so the result never moves against
   its source.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from midtone import limits
from midtone.image.ranges import Planes
from midtone.image.raster import Raster
from midtone.photo.correction import Correction
from midtone.video.analysis import Analysis, DiskList
from midtone.video.metering import FLICKER_GAIN, LOOK, Bounds, flicker_gain, log_level
from midtone.video.signals import find_fades, find_flicker, without_transients

_SECONDS_PER_LEVEL = 10.0  # the distance of a change of light by one log level
_MEDIAN_RADIUS, _SIGMA = 3.0, 0.7  # in seconds of distance
_DRIFT = 0.02  # log level a second by which the correction may grow while the source holds still


@dataclass(frozen=True)
class Smoothing:
    """How a kind of footage is smoothed. Amounts of light are log levels."""

    interval: float
    """Seconds between two readings."""
    kept: float
    """The share of a lasting change of light that the result still shows, at least."""
    flicker: float
    """The most that is evened out."""
    flicker_seconds: float
    """The time over which flicker and steps are spread."""
    flash: float
    """A sudden change of more than this is meant, and stays."""
    always_deflicker: bool
    """Also where no gain would magnify the flicker."""


CLIP = Smoothing(0.5, 0.4, limits.VIDEO_FLICKER, 0.25, 0.15, always_deflicker=False)
TIMELAPSE = Smoothing(0.0, 0.6, limits.SEQUENCE_FLICKER, 2.0, 0.55, always_deflicker=True)


@dataclass(frozen=True)
class _Shot:
    frames: range
    readings: np.ndarray
    distances: np.ndarray
    """Of the readings."""
    bounds: Bounds
    grey: bool


class Timeline:
    """The corrections of a clip that has been analysed. It uses up the analysis."""

    def __init__(self, analysis: Analysis, smoothing: Smoothing) -> None:
        self._analysis, self._smoothing, self._first = analysis, smoothing, analysis.first
        self._settings, self._times = analysis.settings, np.asarray(analysis.times)
        self.metered = np.asarray(analysis.metered)
        """The numbers of the frames that the model saw."""
        self._rate = 1 / max(float(np.median(np.diff(self._times))), 1e-3) if len(self) > 1 else 1.0
        fading, darkest = find_fades(np.asarray(analysis.means), self._rate)
        self.cuts = sorted({0, *darkest, *(cut for cut in analysis.cuts if not fading[cut])})
        """The number of each shot's first frame."""
        self._flicker, self._distances = np.zeros(len(self)), np.zeros(len(self))
        lit = ~fading & ~np.asarray(analysis.black, bool)
        self._shots = [self._smooth(slice(*ends), lit) for ends in pairwise([*self.cuts, len(self)])]

    def __len__(self) -> int:
        return len(self._times)

    def _measure_light(self, frames: slice, lit: np.ndarray) -> np.ndarray:
        """Fill in a shot's flicker and distances, and return which of its frames show its lasting light."""
        smoothing, levels = self._smoothing, np.asarray(self._analysis.levels)[frames]
        lasting = without_transients(levels, self._rate)
        steady = lit[frames] & (np.abs(levels - lasting) < smoothing.flash)
        shifts = np.asarray(self._analysis.shifts)[frames]
        shifts = shifts * (steady & np.roll(steady, 1) & (np.abs(shifts) < smoothing.flash))
        flicker = find_flicker(shifts, self._rate, smoothing.flicker_seconds)
        self._flicker[frames] = steady * flicker.clip(-smoothing.flicker, smoothing.flicker)
        lasting = without_transients(levels - self._flicker[frames], self._rate)
        changes = np.abs(np.diff(lasting, prepend=lasting[0]))
        self._distances[frames] = self._times[frames] + _SECONDS_PER_LEVEL * np.cumsum(changes)
        return steady

    def _smooth(self, frames: slice, lit: np.ndarray) -> _Shot:
        analysis, steady = self._analysis, self._measure_light(frames, lit)
        readings = np.arange(*np.searchsorted(self.metered, (frames.start, frames.stop)))
        if (usable := steady[self.metered[readings] - frames.start]).any():
            readings = readings[usable]
        elif len(readings):
            readings = readings[[np.asarray(analysis.means)[self.metered[readings]].argmax()]]
        else:  # the last frames of a fade, after its darkest
            readings = np.searchsorted(self.metered, [frames.start]) - 1
        distances = self._distances[self.metered[readings]]
        self._filter(readings, distances)
        if len(self._first.settings[LOOK]):
            self._limit(readings.tolist())
            self._limit(readings[::-1].tolist())
            for reading in readings.tolist():
                self._measure_flicker_gain(reading)
        grey = bool(np.asarray(analysis.grey)[readings].all())
        return _Shot(range(frames.start, frames.stop), readings, distances, analysis.shared_bounds(readings), grey)

    def _filter(self, readings: np.ndarray, distances: np.ndarray) -> None:
        def near(distance: float, radius: float) -> range:
            return range(*np.searchsorted(distances, (distance - radius, distance + radius)))

        medians = DiskList()
        for k, distance in enumerate(distances):
            medians[k] = np.median([self._settings[readings[j]] for j in near(distance, _MEDIAN_RADIUS)], axis=0)
        for reading, distance in zip(readings, distances, strict=True):
            around = near(distance, 3 * _SIGMA)
            weights = np.exp(-0.5 * ((distances[around] - distance) / _SIGMA) ** 2)
            self._settings[reading] = np.average([medians[j] for j in around], axis=0, weights=weights)

    def _result_level(self, reading: int) -> tuple[float, Callable[[Planes], float]]:
        """The log level of a reading's frame without its flicker, and that of its result under any look's numbers."""
        gain = np.exp(-self._flicker[self.metered[reading]], dtype=np.float32)
        thumbnail = (self._analysis.thumbnails[reading] * gain).clip(max=1)
        look, strength = (
            self._first.correction.automatic.following(lambda: thumbnail),
            self._analysis.adjustments.strength,
        )

        def level(numbers: Planes) -> float:
            return log_level(look.with_numbers(numbers).scaled(strength).preview(thumbnail))

        return log_level(thumbnail), level

    def _limit(self, readings: Sequence[int]) -> None:
        """Going through the readings in this order, hold back any growth of the correction that is too quick."""
        held = self._settings[readings[0]][LOOK]
        last = self._result_level(readings[0])[1](held)
        for before, reading in pairwise(readings):
            settings, (source, level) = self._settings[reading], self._result_level(reading)
            wanted = settings[LOOK]
            start, end = level(held), level(wanted)
            sign = 1 if end > source else -1
            seconds = abs(self._times[self.metered[reading]] - self._times[self.metered[before]])
            away = sign * (last - start)  # how far the source has moved the other way
            allowed = (1 - self._smoothing.kept) * away if away > 0.1 * _DRIFT * seconds else _DRIFT * seconds
            if sign * (start - source) < 0:  # a correction of the other sign may go at once
                held, start = self._first.look(settings).scaled(0).numbers(), source
            for _ in range(2):  # regula falsi
                if sign * (end - start) > allowed:
                    wanted = held + np.float32(allowed / abs(end - start)) * (wanted - held)
                    end = level(wanted)
            settings[LOOK] = held = wanted
            self._settings[reading], last = settings, end

    def _measure_flicker_gain(self, reading: int) -> None:
        settings, thumbnail = self._settings[reading], self._analysis.thumbnails[reading]
        look = self._first.look(settings)
        if share := 1 if self._smoothing.always_deflicker else look.noise:
            flicker = float(self._flicker[self.metered[reading]])
            settings[FLICKER_GAIN] = share * flicker_gain(look.following(lambda: thumbnail), thumbnail, flicker)
            self._settings[reading] = settings

    def _shot_of(self, number: int) -> _Shot:
        return self._shots[bisect_right(self.cuts, number) - 1]

    def shot_around(self, number: int) -> range:
        """The numbers of the frames in the same shot as this one."""
        return self._shot_of(number).frames

    def _settings_at(self, number: int) -> Planes:
        shot, distance = self._shot_of(number), self._distances[number]
        after = min(int(np.searchsorted(shot.distances, distance)), len(shot.readings) - 1)
        ends = [max(after - 1, 0), after]
        first, second = (self._settings[reading] for reading in shot.readings[ends])
        return first + np.float32(np.interp(distance, shot.distances[ends], (0, 1))) * (second - first)

    def correction(self, number: int, frame: Callable[[], Raster] | None = None) -> Correction:
        """The correction of a frame. `frame` gives a reduced copy of it, from which its illumination is taken."""
        shot = self._shot_of(number)
        return self._first.applied(
            self._settings_at(number), float(self._flicker[number]), shot.bounds, shot.grey, frame
        )

    @property
    def changes_anything(self) -> bool:
        """Whether any frame is to be corrected."""
        return not all(self.correction(number).is_idle for number in self.metered)

    @property
    def controls(self) -> dict[str, float] | None:
        """The median of each named control over the clip, if the model has any."""
        spread = np.unique(np.linspace(0, len(self) - 1, 101).astype(int))
        median = np.median([self._settings_at(number) for number in spread], axis=0)
        return self._first.applied(median, 0, Bounds(), False).look.controls
