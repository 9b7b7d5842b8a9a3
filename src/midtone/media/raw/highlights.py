"""Reconstructs highlights in which the sensor clipped.

A clipped channel is estimated from the channels that still hold light, in the colour of the bright surface around it.
Where none does, the light is taken to be white.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from midtone.image.ranges import Planes, Window
from midtone.media.raw.maps import fitted, stretched

REACH = 1
"""A result depends on pixels up to this far away."""

_MAP_SIDE = 256
_ONSET, _CLIPPED = 0.88, 0.98  # shares of the clipping level, between which a channel stops being trusted
_NEAR = 0.4  # below this share a channel is dark in its own right, whatever lies beside it
_FADE = 0.7  # from this share of its level, the last channel to clip fades the colour to white
_EDGE = 0.2  # a step between points of the sample, as a share of the level, that is taken for another surface
_SPREAD = 0.8  # the weight of each coarser level of the pyramid
_MOST = 2  # times its value, the highest estimate of a channel: a wrong one shows more than a low one
_NEUTRAL = 0.0005  # the weight of white beside that of the surfaces that were found


def _ramp(values: Planes, low: float, high: float) -> Planes:
    return ((values - low) / (high - low)).clip(0, 1)


def clipping_levels(sample: Planes, white: Planes) -> Planes:
    """The value (C,) at which each channel clips. Many sensors clip below their stated white, and pile up there.

    An evenly lit surface is no such pile, because its noise thins out towards the top.
    """
    levels = white.copy()
    for channel, plane in enumerate(sample):
        bright = plane[plane > 0.65 * white[channel]]
        if bright.size > 16:
            top = np.partition(bright, -8)[-8]  # not the very highest, which may be hot pixels
            piled, below = np.count_nonzero(bright > 0.992 * top), np.count_nonzero(bright > 0.94 * top)
            if piled > 0.4 * below:
                levels[channel] = min(top, white[channel])
    return levels


def _filled(weighted: Planes) -> Planes:
    """Spread weighted colours (H, W, C) into the gaps between them, through a pyramid. The nearest count most."""
    if max(weighted.shape[:2]) < 4:
        return weighted
    coarse = cv2.pyrUp(_filled(cv2.pyrDown(weighted)), dstsize=weighted.shape[1::-1])
    return weighted + _SPREAD * coarse


def expected_colours(sample: Planes, levels: Planes) -> Planes:
    """A map (C, h, w) of the colour of the nearest smooth surface that almost clipped, from a sample (C, H, W)."""
    peak = (sample / levels).max(0)
    highest, lowest = cv2.dilate(peak, None), cv2.erode(peak, None)
    trust = _ramp(lowest, 0.5, _ONSET) * (highest < _ONSET) * (1 - _ramp(highest - lowest, 0, _EDGE))
    found = _filled(cv2.merge(list(fitted(sample * trust, _MAP_SIDE))))
    colour = np.atleast_3d(found).transpose(2, 0, 1).clip(0) + _NEUTRAL
    return np.ascontiguousarray(colour / colour.mean(0))


@dataclass(frozen=True, eq=False)
class Highlights:
    levels: Planes
    """Where each channel clips: (C, 1, 1), or a map (C, h, w) once shading has been undone."""
    guide: Planes
    """The map from `expected_colours`."""
    shape: tuple[int, int]
    """Of the sensor."""

    def reconstruct(self, planes: Planes, window: Window) -> Planes:
        """A window (C, H, W) of the sensor's values, which may be overwritten, with its clipped ones raised."""
        if len(planes) == 1 or (planes.max((1, 2)) < _ONSET * self.levels.min((1, 2))).all():
            return planes
        even = self.levels.size == len(planes)
        shares = planes / (self.levels if even else stretched(self.levels, self.shape, window))
        # Beside a clipped pixel, interpolation has already mixed its shortfall in.
        around = np.stack([cv2.dilate(plane, None) for plane in shares])
        places, flat = np.flatnonzero(around.max(0) > _ONSET), planes.reshape(len(planes), -1)
        values, shares, around, colour = (
            each.reshape(flat.shape).take(places, axis=1)
            for each in (flat, shares, around, stretched(self.guide, self.shape, window))
        )
        clipped = _ramp(shares, _ONSET, _CLIPPED)
        # Once all have clipped, the channel that clipped last says most about the light.
        brightness, trust = values / colour, (1 - clipped) * colour
        brightness = ((trust * brightness).sum(0) + 1e-2 * brightness.max(0)) / (trust.sum(0) + 1e-2)
        estimate = brightness * colour
        if len(values) == 3:
            # A blue that falls short shows as cyan. Spectra are smooth, so it continues the rise from red to green.
            estimate[2] = np.maximum(estimate[2], values[1] ** 2 / np.maximum(values[0], 0.01))
        values += clipped * np.maximum(np.minimum(estimate, _MOST * values) - values, 0)
        # A green that falls short shows as magenta, which the eye forgives least. None stays below the others' mean.
        roots = np.sqrt(values.clip(0, np.inf))
        others = np.square((roots.sum(0) - roots) / (len(values) - 1))
        values += _ramp(around, _ONSET, _CLIPPED) * _ramp(shares, _NEAR, _ONSET) * np.maximum(others - values, 0)
        values += _ramp(shares.min(0), _FADE, _CLIPPED) * clipped.max(0) * (values.max(0) - values)
        for plane, row in zip(flat, values, strict=True):
            plane[places] = row
        return flat.reshape(planes.shape)
