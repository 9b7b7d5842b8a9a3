"""Tells screenshots, drawings and scanned pages, which have no exposure to fix, from photos."""

import cv2
import numpy as np

from midtone.image.ranges import Planes, luma, smoothstep

_INK = 40  # levels from its ground at which a mark counts as text or a line
_NIGHT = 12  # a ground this dark is as likely a night sky
_LIGHT = 230


def _dominant(ground: np.ndarray, reach: int, count: int) -> list[tuple[int, float]]:
    """The commonest levels, each with the share of the picture that lies within `reach` of it."""
    shares, found = np.bincount(ground.ravel(), minlength=256) / ground.size, []
    for _ in range(count):
        around = np.convolve(shares, np.ones(2 * reach + 1), "same")
        level = int(around.argmax())
        found.append((level, float(around[level])))
        shares[max(level - reach, 0) : level + reach + 1] = 0
    return found


def _raggedness(ground: np.ndarray) -> float:
    """How much longer the light ground's outline is where it winds than where it runs straight, in half perimeters."""
    light = cv2.morphologyEx((ground >= _LIGHT).view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))
    outline = cv2.morphologyEx(light, cv2.MORPH_GRADIENT, np.ones((2, 2)))
    across, down = (cv2.morphologyEx(outline, cv2.MORPH_OPEN, np.ones(shape)) for shape in ((1, 15), (15, 1)))
    straight = across | down
    return (np.count_nonzero(outline > straight) - 2 * np.count_nonzero(straight)) / sum(ground.shape)


def graphic_share(srgb: Planes) -> float:
    """From 0 for a photo to 1 for a picture that is mostly flat grounds, with marks that stand sharply on them."""
    grey = cv2.convertScaleAbs(luma(srgb), alpha=255)
    if min(grey.shape) < 32:
        return 0.0
    ground = cv2.medianBlur(cv2.medianBlur(grey, 5)[::2, ::2].copy(), 5)
    marks = cv2.absdiff(grey, cv2.resize(ground, grey.shape[::-1], interpolation=cv2.INTER_NEAREST))
    ink, faint, clean = (marks > _INK).mean(), ((marks > 1) & (marks <= 8)).mean(), (marks == 0).mean()
    # A screen's grounds are a few exact levels, and next to nothing on it is faint, as grain and shading are.
    crisp = ink / (faint + 1e-6)
    terminal = smoothstep(crisp, 0.6, 1.2) * smoothstep(ink, 0.004, 0.01)
    flat = sum(share * (1 if level > _NIGHT else terminal) for level, share in _dominant(ground, 0, 4))
    plain = min(smoothstep(flat, 0.3, 0.4), smoothstep(clean, 0.42, 0.53))
    screen = plain * smoothstep(ink, 0.0005, 0.002) * smoothstep(crisp, 0.05, 0.13)
    # Paper has grain and uneven light, but is one light tone under a fair amount of ink.
    [(level, share)] = _dominant(ground, 10, 1)
    paper = smoothstep(share, 0.7, 0.82) * smoothstep(level, 150, 180) * smoothstep(ink, 0.004, 0.012)
    if not (graphic := float(max(screen, paper))):
        return 0.0
    # A burnt sky is as flat as any page, but its outline follows the scene, and a page's follows its boxes.
    burnt = smoothstep((grey >= 250).mean(), 0.2, 0.35) * (1 - smoothstep(crisp, 1.4, 2))
    return graphic * float(1 - burnt * smoothstep(_raggedness(ground), 0.5, 0.9))
