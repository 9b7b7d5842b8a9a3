"""Finds fades, flashes and flicker in the brightness of a whole clip. Each array has a value for each frame."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

TRANSIENT_SECONDS = 0.5
"""A change of light that is over within this time is a flash or a passing shadow."""

_NEAR_BLACK = 2.5 / 255
_FADE_DEPTH = 5  # a fade changes the level by at least this factor
_LOOKAHEAD = 0.25  # seconds over which a fade must still be rising, since dark levels rise in steps


def _ramp_length(means: np.ndarray, rate: float) -> int:
    """For how many frames the means go on rising at a fair share of their pace so far."""
    reach = max(round(_LOOKAHEAD * rate), 1)
    for at in range(len(means) - 1):
        ahead, pace = min(at + reach, len(means) - 1), (means[at] - means[0]) / max(at, 1)
        if means[ahead] - means[at] <= max(0.25 * pace * (ahead - at), 0.02 / 255):
            return at
    return len(means) - 1


def find_fades(means: np.ndarray, rate: float) -> tuple[np.ndarray, list[int]]:
    """From mean levels in 0..1: which frames fade to or from black, and the darkest frame between two shots."""
    fading, darkest = np.zeros(len(means), bool), []
    edges = np.flatnonzero(np.diff(means < _NEAR_BLACK, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2).tolist():
        floor, found = means[first:stop].min(), False
        for side in (slice(first, None, -1), slice(stop - 1, None)):
            length = _ramp_length(means[side], rate)
            if length > 1 and means[side][length] > _FADE_DEPTH * floor:
                fading[side][:length] = fading[first:stop] = found = True
        if found and first and stop < len(means):
            darkest.append(first + int(means[first:stop].argmin()))
    return fading, darkest


def without_transients(levels: np.ndarray, rate: float) -> np.ndarray:
    """The levels less their short peaks, and then less their short dips. Steps and ramps stay where they are."""
    kernel = np.ones((1, 2 * max(round(TRANSIENT_SECONDS * rate / 2), 1) + 1), np.uint8)
    return cv2.morphologyEx(cv2.morphologyEx(levels[None], cv2.MORPH_OPEN, kernel), cv2.MORPH_CLOSE, kernel)[0]


def _local_fit(values: np.ndarray, sigma: float) -> np.ndarray:
    """Local linear regression: a Gaussian filter that does not flatten a slope at the ends."""
    radius = int(3 * sigma) + 1
    offsets = np.arange(-radius, radius + 1)
    kernel = np.exp(-0.5 * (offsets / sigma) ** 2)

    def moment(signal: np.ndarray, order: int) -> np.ndarray:
        return np.correlate(np.pad(signal, radius), kernel * offsets**order)

    weight, first, second = (moment(np.ones(len(values)), order) for order in range(3))
    second = second + 1e-6
    return (second * moment(values, 0) - first * moment(values, 1)) / (second * weight - first**2)


def find_flicker(shifts: np.ndarray, rate: float, seconds: float) -> np.ndarray:
    """By how much each frame is too bright, from the shifts of log level between frames.

    What the shifts have in common is a real change of light. The rest, flicker and steps, is spread over `seconds`.
    """
    if len(shifts) < 3:
        return np.zeros(len(shifts))
    radius = max(round(rate / 4), 1)
    trend = np.median(sliding_window_view(np.pad(shifts[1:], radius, "reflect"), 2 * radius + 1), axis=1)
    rest = np.append(0, np.cumsum(shifts[1:] - _local_fit(trend, radius)))
    return rest - _local_fit(rest, max(seconds * rate, 1))
