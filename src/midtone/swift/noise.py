"""Measures a picture's noise, for the denoiser."""

import numpy as np

from midtone.swift import tone
from midtone.swift.backend import NUMPY, Array, Backend
from midtone.swift.statistics import weighted_mean

_BLOCK = 16
_FLATTEST = 0.25  # the share of the blocks that are taken to hold noise and no texture


def _second_differences(planes: Array, backend: Backend) -> Array:
    """Down planes (N, H, W), which come back transposed. Twice makes Immerkær's (1996) mask."""
    steps = planes[:, 1:] - planes[:, :-1]
    return backend.xp.concatenate([2 * steps[:, :1], steps[:, 1:] - steps[:, :-1], -2 * steps[:, -1:]], 1).swapaxes(
        1, 2
    )


def measure_noise(patches: Array, backend: Backend = NUMPY) -> Array:
    """From sRGB patches (3, N, H, W), three amplitudes in levels: fine grain, coarse grain, and blotches of colour.

    They are taken in the flattest blocks of the darker half, since that is what gets lifted.
    """
    xp, (height, width) = backend.xp, (side // _BLOCK * _BLOCK for side in patches.shape[2:])
    if not (height and width):
        return backend.constant(np.zeros, 3)

    def roughness(planes: Array, step: int) -> Array:
        response = _second_differences(_second_differences(backend.pooled(planes, step), backend), backend)
        return backend.pooled(abs(response), _BLOCK // step).reshape(-1) / 6

    def lowest(values: Array, among: Array, share: float) -> Array:
        return xp.argsort(xp.argsort(values + 10 * ~among)) < (share * among.sum()).clip(min=1)

    red, green, blue = patches[..., :height, :width]
    grey = tone.luma(red, green, blue)
    fine, coarse, colour = (
        roughness(grey, 1),
        roughness(grey, 2),
        (roughness(red - green, 4) + roughness(blue - green, 4)) / 2,
    )
    levels = backend.pooled(grey, _BLOCK).reshape(-1)
    unclipped = (levels > 1 / 255) & (levels < 250 / 255)
    flat = lowest(fine + coarse, lowest(levels, unclipped, 0.5), _FLATTEST) + 0 * levels
    return xp.stack([weighted_mean(amplitude, flat) for amplitude in (fine, coarse, colour)])
