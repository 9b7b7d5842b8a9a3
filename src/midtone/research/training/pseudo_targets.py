"""Targets for data without references: a fused bracket, or a photo with lifted shadows. Images are uint8 (H, W, 3)."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from midtone.image.ranges import Planes, from_planes, luma, to_planes
from midtone.networks.grid.curves import lift


def brightness(pixels: np.ndarray) -> float:
    """The mean luma, in 0..1."""
    return float(luma(to_planes(pixels[::4, ::4])).mean())


def _lift(planes: Planes, gain: Planes | float) -> Planes:
    return lift(torch.from_numpy(planes), torch.as_tensor(gain)).numpy()


def fused_target(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Mertens fusion, mixed 3:1 with the best-exposed frame, with its contrast and brightness then normalised."""
    best = min(frames, key=lambda frame: abs(brightness(frame) - 0.45))
    fused = 0.75 * to_planes(cv2.createMergeMertens(1, 1, 1).process(frames)).clip(0, 1) + 0.25 * to_planes(best)
    low, high = np.percentile(fused[:, ::2, ::2], [0.3, 99.7]).tolist()
    fused = ((fused - 0.7 * low) / (0.3 + 0.7 * high - 0.7 * low)).clip(0, 1)
    mean = float(np.clip(luma(fused).mean(), 0.01, 0.99))
    wanted = min(max(mean, 0.42), 0.52) if mean > 0.3 else 1.4 * mean
    return from_planes(_lift(fused, (wanted / (1 - wanted) * (1 - mean) / mean) ** 1.15), np.uint8)


def _illumination(planes: Planes) -> Planes:
    """Brightness with the texture smoothed away and the strong edges kept: a rolling guided filter."""
    base = np.log(0.5 * (planes.max(0) + luma(planes)) + 0.04)
    for share, flat in ((100, 0.1), (40, 0.08), (16, 0.05)):
        side = 2 * (min(base.shape) // share) + 1
        mean = cv2.blur(base, (side, side))
        variance = (cv2.blur(base * base, (side, side)) - mean * mean).clip(0)
        slope = variance / (variance + flat)
        base = cv2.blur(slope, (side, side)) * base + cv2.blur(mean - slope * mean, (side, side))
    return (np.exp(base) - 0.04).clip(0.002)


def shadow_target(photo: np.ndarray) -> np.ndarray:
    """Lift the shadows in proportion to how much of the photo they cover. What is well lit, or black, stays."""
    planes = to_planes(photo)
    base = _illumination(planes)
    overall = float(np.clip(0.56 / np.percentile(base, 99), 1, 2))
    base = base * overall
    cover = float((1 - base / 0.33).clip(0, 0.6).mean()) / 0.6
    strength = min(max((cover - 0.22) / 0.3, 0), 1)
    gain = overall * ((0.55**3 + base**3) ** (1 / 3) / (base + 0.06)).clip(1) ** (0.62 * strength)
    peak = planes.max(0).clip(1e-4)
    lifted = peak * gain
    lifted = np.where(lifted < 0.6, lifted, 0.6 + 0.4 * np.tanh((lifted - 0.6) / 0.4))
    return from_planes(0.8 * planes * np.maximum(lifted, peak) / peak + 0.2 * _lift(planes, gain), np.uint8)
