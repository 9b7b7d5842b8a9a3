"""Finds how the camera moved between two frames of a bracket: on reduced copies first, then on patches at full size.

A warp is a 3x3 matrix from the first frame's pixels to the second's.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from midtone.image.ranges import Planes, full_scale, quantise
from midtone.image.similarity import agreement, common_tones, grey_of, mapped, texture

STILL = np.eye(3)

_FEWEST = 8  # points that must agree on a warp
_FIRM = 1.0  # pixels by which a point may miss it
_UNSEEN = 0.3  # pixels; a smaller move is not worth resampling for
_PATCH, _PATCHES = 48, 200
_ALIGNED = 0.3  # the `agreement` under which frames do not lie on each other
_TRACKING = {"winSize": (21, 21), "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 0.01)}


class Frame(NamedTuple):
    pixels: np.ndarray
    grey: Planes
    """Reduced by `step`."""
    step: int


class _Matches(NamedTuple):
    """Where the same points (N, 2) lie in each frame."""

    first: np.ndarray
    second: np.ndarray

    def errors(self, warp: np.ndarray) -> np.ndarray:
        return np.linalg.norm(moved(self.first, warp) - self.second, axis=1)

    def only(self, kept: np.ndarray | slice) -> "_Matches":
        return _Matches(self.first[kept], self.second[kept])


def moved(points: np.ndarray, warp: np.ndarray) -> np.ndarray:
    projected = points @ warp[:, :2].T + warp[:, 2]
    return (projected[:, :2] / projected[:, 2:]).astype(np.float32)


def rescaled(warp: np.ndarray, factor: float) -> np.ndarray:
    """The same warp for frames that are `factor` times as large."""
    scale = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])
    return scale @ warp @ np.linalg.inv(scale)


def warped(
    pixels: np.ndarray, warp: np.ndarray, size: tuple[int, int] | None = None, kind: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """The second frame's pixels where the first frame has them. Beyond its edge, it is mirrored."""
    size = size or pixels.shape[1::-1]
    return cv2.warpPerspective(pixels, warp, size, None, kind | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT)


def _bytes(pattern: Planes) -> np.ndarray:
    return quantise(pattern + 128 / 50, np.dtype(np.uint8), 50)


def _follow(first: np.ndarray, second: np.ndarray, points: np.ndarray, levels: int) -> tuple[np.ndarray, np.ndarray]:
    """Lucas and Kanade's tracking: where the points went, and which of them come back to their start."""
    there, found, _ = cv2.calcOpticalFlowPyrLK(first, second, points, None, maxLevel=levels, **_TRACKING)
    back, _, _ = cv2.calcOpticalFlowPyrLK(second, first, there, None, maxLevel=levels, **_TRACKING)
    return there, (found[:, 0] > 0) & (np.linalg.norm(back - points, axis=1) < 0.5)


def _tracked(first: Planes, second: Planes, guess: np.ndarray, levels: int) -> _Matches:
    ours = _bytes(first)
    corners = cv2.goodFeaturesToTrack(ours, 400, 0.05, max(ours.shape) / 36, blockSize=7)
    if corners is None:
        return _Matches(*np.empty((2, 0, 2), np.float32))
    there, sure = _follow(ours, warped(_bytes(second), guess), corners := corners.reshape(-1, 2), levels)
    return _Matches(corners, moved(there, guess)).only(sure)


def _recognised(first: Planes, second: Planes) -> _Matches:
    """By ORB's descriptors, which need no guess but are less exact."""
    (ours, our_marks), (theirs, their_marks) = (
        cv2.ORB.create(1000, nlevels=2).detectAndCompute(_bytes(each), None) for each in (first, second)
    )
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(our_marks, their_marks) if ours and theirs else ()
    places = np.array([(ours[pair.queryIdx].pt, theirs[pair.trainIdx].pt) for pair in pairs], np.float32)
    return _Matches(*np.ascontiguousarray(places.reshape(-1, 2, 2).swapaxes(0, 1)))


def _fit(matches: _Matches, tolerance: float) -> np.ndarray | None:
    """A shift, turn and zoom; or a perspective, if that explains the points clearly better."""
    if len(matches.first) < _FEWEST:
        return None
    similar, agree = cv2.estimateAffinePartial2D(*matches, ransacReprojThreshold=tolerance)
    if similar is None or agree.sum() < _FEWEST:
        return None
    warps = [np.vstack([similar, STILL[2]])]
    if (perspective := cv2.findHomography(*matches, cv2.RANSAC, tolerance)[0]) is not None:
        warps.append(perspective)
    costs = [np.square(matches.errors(warp).clip(max=tolerance)) for warp in warps]
    # What neither explains has moved by itself, and four more degrees of freedom explain some noise by chance.
    explained = np.minimum.reduce(costs) < tolerance**2
    plain, free = (cost[explained].sum() + 1e-3 * explained.sum() for cost in (costs[0], costs[-1]))
    return warps[-1] if free < plain * (0.9 - 16 / explained.sum()) else warps[0]


def _is_still(matches: _Matches, warp: np.ndarray) -> bool:
    """Clouds, water or a crowd may hold more of the points than the ground does, so standing still needs fewer."""
    resting, following = (np.sum(matches.errors(each) < _UNSEEN) for each in (STILL, warp))
    return bool(resting >= max(0.75 * following, _FEWEST))


def _at_full_size(
    first: Frame, second: Frame, places: np.ndarray, warp: np.ndarray, textures: list[Callable[[Planes], Planes]]
) -> _Matches:
    """Track the middles of patches, which are stacked into one tall picture."""
    corners = np.rint(places - _PATCH / 2)
    stacks = []
    for frame, matrix, pattern in zip((first, second), (STILL, warp), textures, strict=True):
        shifts = (np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) for x, y in corners)
        stack = np.concatenate([warped(frame.pixels, matrix @ shift, (_PATCH, _PATCH)) for shift in shifts])
        grey = grey_of(stack / np.float32(full_scale(stack.dtype)))
        stacks.append(_bytes(pattern(cv2.GaussianBlur(grey, (0, 0), 1))))
    middles = np.array([(_PATCH / 2, _PATCH * (k + 0.5)) for k in range(len(corners))], np.float32)
    there, sure = _follow(stacks[0], stacks[1], middles, 0)
    places = (corners + _PATCH / 2).astype(np.float32)
    return _Matches(places, moved(places + there - middles, warp)).only(sure)


def _is_plausible(warp: np.ndarray, height: int, width: int) -> bool:
    corners = np.array([(0, 0), (width, 0), (0, height), (width, height)], np.float32)
    return bool(_Matches(corners, corners).errors(warp).max() < 0.4 * max(height, width))


def _could_be_still(first: Planes, second: Planes) -> bool:
    """Across a wide gap in exposure the finest texture is noise, or there is none in common that could show twice."""
    first, second = (cv2.GaussianBlur(each, (0, 0), 1.2) for each in (first, second))
    return (
        min(float(np.mean(np.abs(each) > 0.3)) for each in (first, second)) < 0.2
        or agreement(first, second) >= _ALIGNED
    )


def find_warp(first: Frame, second: Frame) -> np.ndarray | None:
    """`STILL` itself unless a warp measurably helps, and None if the frames do not lie on each other even then."""
    textures: list[Callable[[Planes], Planes]] = [
        lambda grey, table=table: texture(mapped(grey, table), 25, 0.012)  # type: ignore[misc]
        for table in common_tones(first.grey, second.grey)
    ]
    ours, theirs = textures[0](first.grey), textures[1](second.grey)
    before = agreement(ours, theirs)

    def attempt(guess: np.ndarray | None, levels: int) -> tuple[float, np.ndarray, _Matches | None]:
        if guess is None or (warp := _fit(matches := _tracked(ours, theirs, guess, levels), _FIRM)) is None:
            return -1.0, STILL, None
        return agreement(ours, warped(theirs, warp)) if _is_plausible(warp, *ours.shape) else -1.0, warp, matches

    after, warp, matches = attempt(STILL, 3)
    if before < 0.8:  # tracking from no guess loses the points that moved far
        guesses = [warp] * (after > 0) + [_fit(_recognised(ours, theirs), 3)] * (after < 0.7)
        tries = [attempt(guess, 2) for guess in guesses]
        after, warp, matches = max([*tries, (after - 0.01, warp, matches)], key=lambda each: each[0])
    if matches is None or max(before, after) < _ALIGNED:
        return STILL if _could_be_still(ours, theirs) else None
    if after < before - 0.02:
        return STILL
    if first.step > 1:
        places = matches.first[matches.errors(warp) < _FIRM][:_PATCHES] * first.step + (first.step - 1) / 2
        warp = rescaled(warp, first.step)
        fine = _at_full_size(first, second, places, warp, textures)
        # Frames too soft or noisy to track at full size are judged on the reduced copies.
        if len(fine.first) >= len(places) / 3 and (exact := _fit(fine, _FIRM)) is not None:
            return STILL if _is_still(fine, exact) else exact
        return STILL if _is_still(matches, rescaled(warp, 1 / first.step)) else warp
    return STILL if _is_still(matches, warp) or after <= before else warp
