"""Fits light that lies outside 0..1, brighter than white or more saturated than sRGB, into it and back."""

from collections.abc import Callable

import numpy as np

from midtone.image.ranges import Planes, Window

KNEE = 0.5
"""Linear light up to here is never compressed."""


def roll_off(light: Planes, headroom: float) -> Planes:
    """The factor (H, W) that brings `headroom` smoothly down to white and keeps each pixel's hue."""
    peak = np.maximum(light.max(0), KNEE)
    excess = (peak - KNEE) / (1 - KNEE)
    softness = 1 - (1 - KNEE) / (headroom - KNEE)
    return np.minimum(KNEE + (1 - KNEE) * excess / (1 + softness * excess), 1) / peak


def compress(light: Planes, headroom: float) -> tuple[Planes, Callable[[Planes, Window], Planes]]:
    """Return `light` inside 0..1, and the function that gives a window of an edited version its range back.

    A colour outside the gamut is mixed with just enough white, and a highlight is dimmed. What each pixel needed is
    remembered, so the way back is exact and never magnifies a model's error.
    """
    white = np.maximum(-light.min(0), 0)
    inside = light + white
    factor = roll_off(inside, headroom)
    inside *= factor
    before = inside.max(0) + 0.002

    def expand(edited: Planes, window: Window) -> Planes:
        return edited / factor[window] - white[window] * (edited.max(0) + 0.002) / before[window]

    return inside.clip(0, 1, out=inside), expand
