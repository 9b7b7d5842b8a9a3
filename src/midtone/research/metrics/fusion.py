"""How well a fused picture keeps the structure of its bracket: MEF-SSIM, and HDFformer's weighted SSIM."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from midtone.research.metrics.fidelity import C2, WINDOW, ssim_map
from midtone.research.metrics.windows import check_pictures, grey, local_mean, mean_of_map

_SIDE = len(WINDOW)
_BOX = np.full(_SIDE, 1 / _SIDE)
SCALE_WEIGHTS = np.array([0.0448, 0.2856, 0.3001])  # the first three of MS-SSIM's (Wang et al. 2003)
LARGEST_EXPONENT = 10
_TINY = np.finfo(np.float64).eps

BETA = 12.5
"""HDFformer leaves this open. It is 1 / (2 x 0.2²), the width of Mertens's well-exposedness."""


def _covariance(a: np.ndarray, b: np.ndarray, window: np.ndarray) -> np.ndarray:
    return local_mean(a * b, window) - local_mean(a, window) * local_mean(b, window)


def _strength(levels: np.ndarray) -> np.ndarray:
    """The signal strength of each patch: its Euclidean norm once its mean is removed."""
    return _SIDE * np.sqrt(np.maximum(_covariance(levels, levels, _BOX), 0))


def _mixed_variance(frames: np.ndarray, shares: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The variance in each patch of the frames mixed by that patch's `shares`, without building any patch."""
    total = -(sum(share * local_mean(frame, window) for share, frame in zip(shares, frames, strict=True)) ** 2)
    for j, k in combinations_with_replacement(range(len(frames)), 2):
        total = total + (1 if j == k else 2) * shares[j] * shares[k] * local_mean(frames[j] * frames[k], window)
    return np.maximum(total, 0)


def _structure_map(stack: np.ndarray) -> np.ndarray:
    """Compares each patch of `stack[0]` with the desired one: the frames' common structure at their top contrast."""
    fused, frames = stack[0], stack[1:]
    strengths = np.stack([_strength(frame) for frame in frames])
    consistency = np.minimum((_strength(frames.sum(0)) + _TINY) / (strengths.sum(0) + _TINY), 1 - _TINY)
    exponent = np.minimum(np.tan(np.pi / 2 * consistency), LARGEST_EXPONENT)
    strengths += 0.001
    weights = (strengths / _SIDE) ** exponent + _TINY
    shares = weights / weights.sum(0) / strengths
    length = _SIDE * np.sqrt(_mixed_variance(frames, shares, _BOX))
    shares *= np.divide(strengths.max(0), length, out=np.zeros_like(length), where=length > 0)
    covariance = sum(share * _covariance(frame, fused, WINDOW) for share, frame in zip(shares, frames, strict=True))
    variances = _mixed_variance(frames, shares, WINDOW) + _covariance(fused, fused, WINDOW)
    return (2 * covariance + C2) / (variances + C2)


def _structure(stack: np.ndarray) -> float:
    return mean_of_map(lambda rows: _structure_map(stack[:, rows].astype(np.float64)), stack.shape[1:], _SIDE)


def _halved(stack: np.ndarray) -> np.ndarray:
    even = np.pad(stack, [(0, 0), *((0, side % 2) for side in stack.shape[1:])], "edge")
    return (even[:, ::2, ::2] + even[:, 1::2, ::2] + even[:, ::2, 1::2] + even[:, 1::2, 1::2]) / 4


def _greys(fused: np.ndarray, frames: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack([grey(each).astype(np.float32) for each in (fused, *frames)])  # exact, also when halved twice


def mef_ssim(fused: np.ndarray, frames: Sequence[np.ndarray]) -> float:
    """MEF-SSIM (Ma, Zeng and Wang 2015), from 0 to 1 for the best: on grey, with 11x11 patches at three scales.

    All pictures are uint8 (H, W, 3), with at least 44 pixels a side.

    >>> frame = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    >>> round(mef_ssim(frame, [frame, frame // 2]), 2)
    1.0
    """
    check_pictures("MEF-SSIM", [fused, *frames], _SIDE * 2 ** (len(SCALE_WEIGHTS) - 1))
    stack, score = _greys(fused, frames), 1.0
    for weight in SCALE_WEIGHTS / SCALE_WEIGHTS.sum():
        score *= max(_structure(stack), 0) ** weight
        stack = _halved(stack)
    return float(score)


def weighted_ssim(fused: np.ndarray, frames: Sequence[np.ndarray], beta: float = BETA) -> float:
    """What HDFformer calls MEF-SSIM (equations 17 and 18): the SSIM with each frame, weighted pixel by pixel.

    A frame's weight is the softmax of -beta (grey - the frame's mean grey)², with white at 1.
    """
    check_pictures("weighted SSIM", [fused, *frames], _SIDE)
    stack, radius = _greys(fused, frames), _SIDE // 2
    means = stack[1:].mean((1, 2), np.float64, keepdims=True)

    def weighted(rows: slice) -> np.ndarray:
        band = stack[:, rows]
        weights = np.exp(-beta * ((band[1:, radius:-radius, radius:-radius] - means) / 255) ** 2)
        return np.average([ssim_map(band[0], frame) for frame in band[1:]], 0, weights)

    return mean_of_map(weighted, stack.shape[1:], _SIDE)
