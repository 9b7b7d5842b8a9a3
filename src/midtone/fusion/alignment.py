"""Finds how the camera moved between two frames of a bracket: on reduced copies first, then on patches at full size.

A warp is a 3x3 matrix from the first frame's pixels to the second's.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from midtone.image.ranges import Planes, full_scale, quantise
from midtone.image.similarity import apply_lut, correlation, grey_of, matching_luts, normalised_detail

IDENTITY = np.eye(3)

_MIN_INLIERS = 8  # the points that must fit a warp
_INLIER_PIXELS = 1.0  # how far a point may lie from where a warp puts it
_STILL_PIXELS = 0.3  # a smaller move is not worth resampling for
_PATCH, _PATCHES = 48, 200  # the side and the number of the patches that are tracked at full size
_MIN_CORRELATION = 0.3  # the `correlation` under which frames count as misaligned
_TRACKING = {"winSize": (21, 21), "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 0.01)}


class ReducedFrame(NamedTuple):
    """A frame's pixels (H, W, 3), and a grey copy in 0..1 that is `step` times smaller."""

    pixels: np.ndarray
    grey: Planes
    step: int


class _Matches(NamedTuple):
    """Where the same points (N, 2) lie in each frame."""

    first: np.ndarray
    second: np.ndarray

    def errors(self, warp: np.ndarray) -> np.ndarray:
        return np.linalg.norm(transform_points(self.first, warp) - self.second, axis=1)

    def only(self, kept: np.ndarray | slice) -> "_Matches":
        return _Matches(self.first[kept], self.second[kept])


def transform_points(points: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """Apply a warp to points (N, 2), given as x and y.

    >>> transform_points(np.array([[1.0, 2.0]]), np.array([[1, 0, 5], [0, 1, 0], [0, 0, 1]])).tolist()
    [[6.0, 2.0]]
    """
    projected = points @ warp[:, :2].T + warp[:, 2]
    return (projected[:, :2] / projected[:, 2:]).astype(np.float32)


def rescaled(warp: np.ndarray, factor: float) -> np.ndarray:
    """The same warp for frames that are `factor` times as large."""
    scale = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])
    return scale @ warp @ np.linalg.inv(scale)


def warped(
    pixels: np.ndarray, warp: np.ndarray, size: tuple[int, int] | None = None, interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """Resample the second frame (H, W, ...) onto the first one's pixels, mirroring it beyond its edges."""
    size = size or pixels.shape[1::-1]
    return cv2.warpPerspective(pixels, warp, size, None, interpolation | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT)


def _to_uint8(pattern: Planes) -> np.ndarray:
    return quantise(pattern + 128 / 50, np.dtype(np.uint8), 50)


def _lucas_kanade(
    first: np.ndarray, second: np.ndarray, points: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where the points went, and which of them return to their start when tracked backwards."""
    tracked, found, _ = cv2.calcOpticalFlowPyrLK(first, second, points, None, maxLevel=levels, **_TRACKING)
    back, _, _ = cv2.calcOpticalFlowPyrLK(second, first, tracked, None, maxLevel=levels, **_TRACKING)
    return tracked, (found[:, 0] > 0) & (np.linalg.norm(back - points, axis=1) < 0.5)


def _tracked(first: Planes, second: Planes, guess: np.ndarray, levels: int) -> _Matches:
    ours = _to_uint8(first)
    corners = cv2.goodFeaturesToTrack(ours, 400, 0.05, max(ours.shape) / 36, blockSize=7)
    if corners is None:
        return _Matches(*np.empty((2, 0, 2), np.float32))
    tracked, reliable = _lucas_kanade(ours, warped(_to_uint8(second), guess), corners := corners.reshape(-1, 2), levels)
    return _Matches(corners, transform_points(tracked, guess)).only(reliable)


def _orb_matches(first: Planes, second: Planes) -> _Matches:
    """Match ORB descriptors, which need no starting guess but are less exact than tracking."""
    (ours, our_descriptors), (theirs, their_descriptors) = (
        cv2.ORB.create(1000, nlevels=2).detectAndCompute(_to_uint8(each), None) for each in (first, second)
    )
    pairs = (
        cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(our_descriptors, their_descriptors)
        if ours and theirs
        else ()
    )
    points = np.array([(ours[pair.queryIdx].pt, theirs[pair.trainIdx].pt) for pair in pairs], np.float32)
    return _Matches(*np.ascontiguousarray(points.reshape(-1, 2, 2).swapaxes(0, 1)))


def _fit(matches: _Matches, tolerance: float) -> np.ndarray | None:
    """A similarity transform (shift, rotation and scale), or a homography if that fits clearly better."""
    if len(matches.first) < _MIN_INLIERS:
        return None
    similar, inliers = cv2.estimateAffinePartial2D(*matches, ransacReprojThreshold=tolerance)
    if similar is None or inliers.sum() < _MIN_INLIERS:
        return None
    warps = [np.vstack([similar, IDENTITY[2]])]
    if (homography := cv2.findHomography(*matches, cv2.RANSAC, tolerance)[0]) is not None:
        warps.append(homography)
    costs = [np.square(matches.errors(warp).clip(max=tolerance)) for warp in warps]
    # Outliers of both models are moving objects. The homography must win by a margin, as it also fits some noise.
    explained = np.minimum.reduce(costs) < tolerance**2
    similarity_cost, homography_cost = (
        cost[explained].sum() + 1e-3 * explained.sum() for cost in (costs[0], costs[-1])
    )
    return warps[-1] if homography_cost < similarity_cost * (0.9 - 16 / explained.sum()) else warps[0]


def _is_still(matches: _Matches, warp: np.ndarray) -> bool:
    """Whether the camera stood still. That needs fewer inliers, since clouds or a crowd may hold most of the points."""
    resting, following = (np.sum(matches.errors(each) < _STILL_PIXELS) for each in (IDENTITY, warp))
    return bool(resting >= max(0.75 * following, _MIN_INLIERS))


def _at_full_size(
    first: ReducedFrame,
    second: ReducedFrame,
    points: np.ndarray,
    warp: np.ndarray,
    textures: list[Callable[[Planes], Planes]],
) -> _Matches:
    """Track the middles of patches, which are stacked into one tall picture."""
    corners = np.rint(points - _PATCH / 2)
    stacks = []
    for frame, matrix, pattern in zip((first, second), (IDENTITY, warp), textures, strict=True):
        shifts = (np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) for x, y in corners)
        stack = np.concatenate([warped(frame.pixels, matrix @ shift, (_PATCH, _PATCH)) for shift in shifts])
        grey = grey_of(stack / np.float32(full_scale(stack.dtype)))
        stacks.append(_to_uint8(pattern(cv2.GaussianBlur(grey, (0, 0), 1))))
    middles = np.array([(_PATCH / 2, _PATCH * (k + 0.5)) for k in range(len(corners))], np.float32)
    tracked, reliable = _lucas_kanade(stacks[0], stacks[1], middles, 0)
    points = (corners + _PATCH / 2).astype(np.float32)
    return _Matches(points, transform_points(points + tracked - middles, warp)).only(reliable)


def _is_plausible(warp: np.ndarray, height: int, width: int) -> bool:
    corners = np.array([(0, 0), (width, 0), (0, height), (width, height)], np.float32)
    return bool(_Matches(corners, corners).errors(warp).max() < 0.4 * max(height, width))


def _could_be_still(first: Planes, second: Planes) -> bool:
    """Whether unaligned frames are safe to fuse: their coarser detail correlates, or they share almost none."""
    first, second = (cv2.GaussianBlur(each, (0, 0), 1.2) for each in (first, second))
    return (
        min(float(np.mean(np.abs(each) > 0.3)) for each in (first, second)) < 0.2
        or correlation(first, second) >= _MIN_CORRELATION
    )


def find_warp(first: ReducedFrame, second: ReducedFrame) -> np.ndarray | None:
    """The warp between two frames: `IDENTITY` itself unless a warp measurably helps, and None if none aligns them."""
    textures: list[Callable[[Planes], Planes]] = [
        lambda grey, table=table: normalised_detail(apply_lut(grey, table), 25, 0.012)  # type: ignore[misc]
        for table in matching_luts(first.grey, second.grey)
    ]
    ours, theirs = textures[0](first.grey), textures[1](second.grey)
    before = correlation(ours, theirs)

    def attempt(guess: np.ndarray | None, levels: int) -> tuple[float, np.ndarray, _Matches | None]:
        if guess is None or (warp := _fit(matches := _tracked(ours, theirs, guess, levels), _INLIER_PIXELS)) is None:
            return -1.0, IDENTITY, None
        return correlation(ours, warped(theirs, warp)) if _is_plausible(warp, *ours.shape) else -1.0, warp, matches

    after, warp, matches = attempt(IDENTITY, 3)
    if before < 0.8:  # without a starting guess, tracking loses the points that moved far
        guesses = [warp] * (after > 0) + [_fit(_orb_matches(ours, theirs), 3)] * (after < 0.7)
        tries = [attempt(guess, 2) for guess in guesses]
        after, warp, matches = max([*tries, (after - 0.01, warp, matches)], key=lambda each: each[0])
    if matches is None or max(before, after) < _MIN_CORRELATION:
        return IDENTITY if _could_be_still(ours, theirs) else None
    if after < before - 0.02:
        return IDENTITY
    if first.step > 1:
        points = matches.first[matches.errors(warp) < _INLIER_PIXELS][:_PATCHES] * first.step + (first.step - 1) / 2
        warp = rescaled(warp, first.step)
        fine = _at_full_size(first, second, points, warp, textures)
        # Frames too soft or noisy to track at full size are judged on the reduced copies.
        if len(fine.first) >= len(points) / 3 and (exact := _fit(fine, _INLIER_PIXELS)) is not None:
            return IDENTITY if _is_still(fine, exact) else exact
        return IDENTITY if _is_still(matches, rescaled(warp, 1 / first.step)) else warp
    return IDENTITY if _is_still(matches, warp) or after <= before else warp
