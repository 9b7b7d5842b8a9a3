"""How a retoucher would finish a photo that was exposed as its photographer meant: the meter's target for it.

Levels are sRGB values from 0 to 1.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from midtone.image.ranges import ramp
from midtone.swift import tone, tuning
from midtone.swift.controls import Controls
from midtone.swift.statistics import named

_SHADE = 0.14, 0.235  # a photo needs opening as its metered lower quartile falls from the second to the first
_OPENED, _OPENED_AT_NIGHT = 0.34, 0.2  # where that quartile is brought
_MIDTONE, _WHITE = 0.47, 0.86  # exposure rises until the median or the brightest lit area is here
_FACE_SHADE, _FACE_LIT = (0.32, 0.46), 0.72  # the same for a face's highlights, which any skin has in good light
_EXPOSURE = 2.3  # the most stops; the rest comes from the shadows
_BURNT = 0.89  # what has clipped to white cannot be recovered, and looks worse as grey
_MOST_STOPS, _NIGHT_STOPS = 4.2, 2.6
_SIGNAL = 0.002, 0.0075  # the lift fades in as the shade's local contrast rises through these levels


def _stops(level: Tensor, goal: Tensor | float) -> Tensor:
    return (tone.decode(goal + 0 * level) / (tone.decode(level) + 1e-4)).log2().clamp(min=0)


def retouching(statistics: Tensor, night: Tensor) -> Controls[Tensor]:
    """Controls (B, 1) from statistics (B, len(NAMES)). `night` (B, 1) is 1 for a known night photo."""
    shade, median, top, lamps, face, sure = (
        named(statistics, name)
        for name in ("metered 25", "metered 50", "metered 98", "peak 99.9", "face 92", "face weight")
    )
    night = night.maximum(ramp(lamps / (named(statistics, "light 90") + 0.02), 2.6, 4.5))
    face_need = sure * (1 - ramp(face, *_FACE_SHADE))
    portrait = sure * ramp(named(statistics, "face size"), 0.12, 0.4) * ramp(face, *_FACE_SHADE)
    need = (1 - ramp(shade, *_SHADE)) * (1 - portrait)

    signal = 0.2 + 0.8 * ramp(named(statistics, "shade signal"), *_SIGNAL)
    most = torch.lerp(0 * night + _MOST_STOPS, 0 * night + _NIGHT_STOPS, night)
    exposure = _stops(top.maximum(0.58 * lamps), _WHITE).minimum(_stops(median, _MIDTONE)).clamp(max=_EXPOSURE)
    exposure = exposure * (1 - 0.8 * night * ramp(median, 0.15, 0.3))
    exposure = exposure * (need * torch.lerp(0.7 + 0.3 * signal, signal, ramp(top, 0.3, 0.55))).maximum(face_need)

    veil = 1.2 * named(statistics, "peak 0.5").clamp(max=0.07) + 0.02

    def shadows_for(level: Tensor, stops: Tensor) -> Tensor:
        at_most = tone.local_gain(level, Controls(exposure=exposure, shadows=1.0)).log2() - exposure
        lost_to_veil = (1 + (tone.decode(veil) / tone.decode(level + 0.004)) ** 2).log2().clamp(max=0.7)
        stops = stops + lost_to_veil * (stops / 1.5).tanh()
        return ((stops - exposure) / (at_most + 1e-3)).clamp(0, 1)

    opened = _OPENED + night * (_OPENED_AT_NIGHT - _OPENED)
    shadows = need * shadows_for(shade, _stops(shade, opened).minimum(most * signal).maximum(exposure + 0.3)).clamp(
        max=0.68
    )
    face_stops = _stops(face, _FACE_LIT).clamp(max=_MOST_STOPS + 0.6)
    shadows = shadows.maximum(face_need * shadows_for(named(statistics, "face 50"), face_stops).clamp(max=0.84))

    lift = (exposure / 2 + 2 * shadows).tanh()
    highlights = -(0.1 + 0.35 * ramp(top, 0.45, 0.7)) * (exposure / 1.5).tanh()
    vivid = ramp(named(statistics, "shade saturation"), 0.3, 0.7)  # and would turn garish as it is lifted
    nothing = 0 * lift
    return Controls(
        exposure=exposure,
        highlights=highlights,
        shadows=shadows,
        whites=-2 * highlights,
        blacks=-lift * veil / tuning.VEIL,
        contrast=0.22 * shadows,
        saturation=-lift * (0.03 + 0.15 * vivid),
        warmth=nothing,
        tint=nothing,
    )


class MeterSamples(NamedTuple):
    statistics: Tensor
    pixels: Tensor
    """(B, 4, N): red, green, blue and the illumination."""
    target: Tensor
    """(B, 3, N)."""
    real: Tensor
    """(B, 1): 1 if the target is a reference or a fusion, and not a retouched photo."""
    intended: Tensor
    """(B, 1): 1 if the input was exposed as its photographer meant."""


def relit(pixels: Tensor, controls: Controls[Tensor]) -> Tensor:
    """(B, 3, N) from pixels with their illumination, (B, 4, N)."""
    *channels, light = pixels.unbind(1)
    return torch.stack(tone.relight(channels, light, [controls]), 1)


def with_targets(drawn: list[Tensor]) -> MeterSamples:
    """From the fields of `meter_samples.Drawn`, each stacked."""
    statistics, pixels, reference_statistics, reference, retouched, night, intended = (each.float() for each in drawn)
    edits = Controls(*(retouched * value for value in retouching(reference_statistics, night).values()))
    target, burnt = relit(reference, edits), ramp(pixels[:, :3].amin(1, keepdim=True), 0.975, 0.998)
    return MeterSamples(statistics, pixels, target + burnt * (_BURNT - target).relu(), 1 - retouched, intended)
