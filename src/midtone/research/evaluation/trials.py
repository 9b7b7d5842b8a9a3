"""The trials of `metrics.trust`, as `evaluate` runs them on one photo."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from midtone.image.colour import to_lab
from midtone.image.ranges import to_planes
from midtone.research.metrics import trust
from midtone.swift.faces import face_mask, find_faces
from midtone.swift.illumination import small_copy
from midtone.swift.statistics import weighted_mean

_SIDE = 320
_WELL_LIT, _IN_SHADOW = (50, 75), 20  # L*


@dataclass(frozen=True)
class Trial:
    """A photo and its result, both uint8 (H, W, 3), with the measurements that several trust metrics share."""

    before: np.ndarray
    after: np.ndarray
    fix: trust.Fix | None
    """None for finished results, which cannot be made again."""

    @cached_property
    def small(self) -> np.ndarray:
        """For the trials that fix a photo many times over, and look only at its mean."""
        scale = min(_SIDE / max(self.before.shape[:2]), 1)
        return cv2.resize(self.before, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    @cached_property
    def faces(self) -> list[tuple[float, float]]:
        """The L* of each confidently detected face, before and after."""
        before, after = to_planes(self.before), to_planes(self.after)
        found = find_faces(before, before.shape[2] / before.shape[1])
        masks = [face_mask(face[None]) for face in found if face[-1] > 0.5]
        old, new = (to_lab(small_copy(planes))[0] for planes in (before, after))
        return [(float(weighted_mean(old, mask)), float(weighted_mean(new, mask))) for mask in masks]

    @cached_property
    def steadiness(self) -> tuple[float, float] | None:
        return self.fix and trust.steadiness(self.small, self.fix)

    @cached_property
    def black(self) -> tuple[float, float] | None:
        return trust.black(self.before, self.after)


def _face_shift(trial: Trial) -> float | None:
    return max((abs(new - old) for old, new in trial.faces if _WELL_LIT[0] <= old <= _WELL_LIT[1]), default=None)


TRIALS: dict[str, tuple[str, Callable[[Trial], float | None]]] = {
    "change": ("ΔE", lambda trial: trust.change(trial.before, trial.after)),
    "face-shift": ("face shift", _face_shift),
    "face-lift": ("face lift", lambda trial: min((b - a for a, b in trial.faces if a < _IN_SHADOW), default=None)),
    "step": ("step", lambda trial: trial.steadiness and trial.steadiness[0]),
    "overtake": ("overtake", lambda trial: trial.steadiness and trial.steadiness[1]),
    "turn": ("turn", lambda trial: trial.fix and trust.turning(trial.small, trial.fix)),
    "twice": ("twice", lambda trial: trial.fix and trust.second_fix(trial.after, trial.fix)),
    "black": ("black", lambda trial: trial.black and trial.black[0]),
    "black-chroma": ("black's chroma", lambda trial: trial.black and trial.black[1]),
    "clipped": ("clipped %", lambda trial: trust.clipped(trial.before, trial.after)),
    "blotches": ("blotches", lambda trial: trust.blotches(trial.before, trial.after)),
    "cast": ("cast", lambda trial: trust.cast(trial.before, trial.after)),
}
"""Each one's label and formula, which gives None where the photo has nothing to measure."""
