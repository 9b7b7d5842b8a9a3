"""Swift's tone formula: from a pixel's level and its illumination to its new level, and from that to its colour.

Only operators and `clip` are used, so the same lines run on NumPy arrays, to fill a table, and on tensors, to train.
Levels are sRGB values from 0 to 1.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from midtone.image.ranges import ramp
from midtone.swift import tuning
from midtone.swift.backend import Array
from midtone.swift.controls import Controls

GAMMA = 2.2
"""Away from black, light goes with about this power of the level."""
LOG_2 = math.log(2)


def _positive(control: Any) -> Any:
    return (control + abs(control)) / 2


def decode(level: Array) -> Array:
    """To linear light, by IEC 61966-2-1."""
    return ((level.clip(min=0.04045) + 0.055) / 1.055) ** 2.4 + (level - 0.04045).clip(max=0) / 12.92


def encode(light: Array) -> Array:
    return (1.055 * light.clip(min=0.0031308) ** (1 / 2.4) - 0.055).clip(max=12.92 * light)


def local_gain(illumination: Array, controls: Controls) -> Array:
    """The factor on the light of a pixel, which depends on its surroundings alone and so keeps their texture."""
    gain = 2.0**controls.exposure
    lit = gain * decode(illumination)
    above = (1 + (lit / tuning.HIGHLIGHT_PIVOT) ** 2) ** 0.5
    below = (1 + (tuning.SHADOW_PIVOT / (lit + tuning.DEEPEST)) ** 3) ** (1 / 3)
    # An exponent over 1 would make the shade brighter than the light.
    return (
        gain
        * above ** (tuning.HIGHLIGHT_SHARE * controls.highlights)
        * below ** (1 - _positive(1 - tuning.SHADOW_SHARE * controls.shadows))
    )


def curve(level: Array, illumination: Array, controls: Controls) -> Array:
    """The new level. It rises with `level`, leaves black at black, and never passes white."""
    light, gain = decode(level) + 1e-7, local_gain(illumination, controls)
    veil = decode(0 * illumination[..., :1] - tuning.VEIL * controls.blacks)
    light = light**3 * (1 + veil**2) / (light**2 + veil**2)
    white = (gain * 2.0**controls.whites).clip(max=1)
    # Up to the knee the gain is plain. From there a hyperbola leads, with the same slope, to `white`.
    knee = tuning.KNEE * (white / gain).clip(max=(gain / white) ** 2)
    past, room = ((light - knee) / (1 - knee)).clip(0, 1), white - gain * knee
    pace = gain * (1 - knee) / room
    light = gain * light.clip(max=knee) + room * pace * past / (1 + (pace - 1) * past)
    level, slope = encode(light).clip(1e-5, 1 - 1e-5), tuning.CONTRAST_SLOPE**controls.contrast
    pivot = tuning.CONTRAST_PIVOT / (1 - tuning.CONTRAST_PIVOT)
    odds = pivot * (level / (1 - level) / pivot) ** slope
    return odds / (1 + odds)


def staged(illumination: Array, stages: Sequence[Controls]) -> Iterator[tuple[Array, Controls]]:
    """Sets of controls act one on top of another, each on the illumination that the one before has left."""
    for number, controls in enumerate(stages, 1):
        yield illumination, controls
        if number < len(stages):
            illumination = curve(illumination, illumination, controls)


def noise_gain(illumination: Array, stages: Sequence[Controls]) -> Array:
    """By how much the lift magnifies noise: the curve's slope at the level of the surroundings, at least 1."""
    new_low, new_high = low, high = 0.8 * illumination, (1.2 * illumination + 0.004).clip(max=1)
    for stage in staged(illumination, stages):
        new_low, new_high = curve(new_low, *stage), curve(new_high, *stage)
    return ((new_high - new_low) / (high - low)).clip(max=new_high / high).clip(min=1)


def denoising(illumination: Array, stages: Sequence[Controls], denoise: Any) -> Array:
    """The share of its noise that a pixel loses, by how far it was lifted and by a user's setting from 0 to 2."""
    gain: Array = 1.0
    for stage in staged(illumination, stages):
        gain = gain * local_gain(*stage)
    exposed, beyond = ramp(gain ** (1 / GAMMA), *tuning.EXPOSED_GAINS), _positive(denoise - 1)
    return (denoise - beyond) * exposed + beyond * (1 - exposed)


def colour_trust(illumination: Array, controls: Controls) -> Array:
    """The share of its colour that a pixel keeps. In the deepest lifted shadows colour is mostly noise."""
    lifted = _positive(controls.shadows)
    lit = (illumination * 2.0 ** (controls.exposure / 3) + 0.01) ** 2
    return lit / (lit + (tuning.COLOURLESS * lifted) ** 2)


def luma(red: Array, green: Array, blue: Array) -> Array:
    grey = 0.299 * red
    grey += 0.587 * green
    grey += 0.114 * blue
    return grey


def extremes(red: Array, green: Array, blue: Array) -> tuple[Array, Array]:
    """The weakest and the strongest channel."""
    return red.clip(max=green).clip(max=blue), red.clip(min=green).clip(min=blue)


def cast_share(low: Array) -> Array:
    """How much of a cast shows in a pixel with this weakest channel: a camera's curve takes it out of white."""
    return 1 - (low * low) ** 2


def balanced(channels: Array, warmth: Any, tint: Any) -> list[Array]:
    """The channels under another white balance, at the same brightness."""
    if isinstance(warmth, float) and not (warmth or tint):
        return list(channels)
    warm, green = tuning.WARMTH_STOPS * warmth / GAMMA, -tuning.TINT_STOPS * tint / GAMMA
    gains = 2.0**warm, 2.0**green, 2.0**-warm
    low, _ = extremes(*channels)
    share = cast_share(low)
    moved = [channel * (1 + share * (gain / luma(*gains) - 1)) for channel, gain in zip(channels, gains, strict=True)]
    peak = extremes(*moved)[1].clip(min=1)
    return [channel / peak for channel in moved]


def colour_line(
    grey: Array, ends: tuple[Array, Array], new_ends: tuple[Array, Array], controls: Controls, trust: Any
) -> tuple[Array, Array]:
    """The slope and offset that take each channel of a pixel to its new level, and so keep the pixel's hue.

    Only its weakest and strongest channels, `ends`, went through the curve. Saturation is added in proportion to the
    room that is left for it, so it clips nothing.
    """
    (low, high), (new_low, new_high) = ends, new_ends
    # Exposure alone keeps a colour as it is. Where the tones are reshaped, it also keeps the ratio of its channels.
    reshaped = 1 - _positive(1 - 8 * (abs(controls.blacks) + abs(controls.shadows) + abs(controls.highlights)))
    rich = tuning.RICHNESS * reshaped
    new_low = (1 - rich) * new_low + rich * low * new_high / (high + 1e-6)
    slope = (new_high - new_low) / (high - low + 1e-5)
    new_grey = new_high - slope * (high - grey)
    more, room = _positive(saturation := controls.saturation), 0
    if not isinstance(more, float) or more:
        room = more * (new_low / (new_grey + 1e-5)).clip(max=(1 - new_high) / (1.00001 - new_grey))
    slope = slope * (trust * (1 + saturation - more + room))
    return slope, new_grey - slope * grey


def desaturated(channels: Array, saturation: Any) -> list[Array]:
    """For the denoiser's residual, which must bring no colour back where a user took it out."""
    grey, kept = luma(*channels), 1 - _positive(-saturation)
    return [grey + kept * (channel - grey) for channel in channels]


def relight(channels: Array, illumination: Array, stages: Sequence[Controls]) -> list[Array]:
    """The red, green and blue planes under the controls, by the formula itself and not through a table."""
    for light, controls in staged(illumination, stages):
        channels = balanced(channels, controls.warmth, controls.tint)
        ends = low, high = extremes(*channels)
        new_ends = curve(low, light, controls), curve(high, light, controls)
        slope, offset = colour_line(luma(*channels), ends, new_ends, controls, colour_trust(light, controls))
        channels = [slope * channel + offset for channel in channels]
    return channels
