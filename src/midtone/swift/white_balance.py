"""Estimates the colour of the light, and the warmth and tint that make it neutral."""

from midtone.image.ranges import ramp
from midtone.swift import tone, tuning
from midtone.swift.backend import NUMPY, Array, Backend


def neutralising(small: Array, backend: Backend = NUMPY) -> tuple[Array, Array]:
    """The warmth and the tint for a small copy (3, SIDE, SIDE).

    The light is taken to have the colour of the whitest surfaces: those that are bright in every channel, and whose
    colour a lamp or the sky could have. A lawn or a red door has next to no say, and a photo of nothing else stays.
    """
    xp, pixels = backend.xp, small.reshape(3, -1)
    (least, peak), logs = tone.extremes(*pixels), xp.log(pixels + 0.01)
    colours = xp.stack([logs[2] - logs[0], 2 * logs[1] - logs[0] - logs[2]]) / 2
    strangeness = (colours[0] / tuning.LIKELY_WARMTH) ** 2 + (colours[1] / tuning.LIKELY_TINT) ** 2
    bright = least * (1.01 - ramp(peak, 0.93, 0.98)) + 1e-6
    weights = bright / (1 + strangeness**2)
    cast = (colours * weights).sum(1) / ((tone.cast_share(least) * weights).sum() + tuning.DOUBT * bright.sum())
    warmth, tint = cast * (tone.GAMMA / tone.LOG_2)
    return (warmth / tuning.WARMTH_STOPS).clip(-2, 2), (tint / tuning.TINT_STOPS).clip(-1, 1)
