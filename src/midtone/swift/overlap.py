"""Finds the part of a scene that two photos both show, whatever their exposures and framings."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from midtone.image.ranges import Planes
from midtone.image.similarity import correlation, normalised_detail
from midtone.swift import tone

_SIDE = 560  # pixels along the longer side, for finding features
_WARPED = 96  # pixels a side of the overlap, once it is cut out
_TOLERANCE = 0.015  # of the longer side: room for parallax and a lens's distortion
_LEAST_INLIERS = 7
_LEAST_SHARE = 0.02  # of a photo that the overlap must cover
_ALIGNED, _CONFIRMED = 0.8, 0.3  # correlations of detail: that needs no search for features; that bears a search out
_SEARCHED = 128  # pixels along the longer side, for finding a close-up within a wide shot
_ZOOMS = 1.7 * 1.08 ** np.arange(14)
_CONTAINED = 0.6  # the correlation that bears that search out, which tries so many places that it needs more


def _detail(grey: Planes, side: int) -> Planes:
    """The same at any exposure."""
    return normalised_detail(np.log(grey + 0.1 * grey.mean() + 1e-3), side, 0.04)


@dataclass(frozen=True, eq=False)
class Framing:
    """A photo's luma, reduced, with its true proportions."""

    grey: Planes

    @classmethod
    def of(cls, planes: Planes, aspect: float) -> "Framing":
        """From sRGB planes (3, H, W) of a picture whose true width is `aspect` times its height."""
        size = [max(round(_SIDE * min(share, 1)), 1) for share in (aspect, 1 / aspect)]
        return cls(cv2.resize(tone.luma(*planes).clip(0, 1), size, interpolation=cv2.INTER_AREA))

    @cached_property
    def thumbnail(self) -> Planes:
        return cv2.resize(self.grey, (2 * _WARPED, 2 * _WARPED), interpolation=cv2.INTER_AREA)

    @cached_property
    def pyramid(self) -> list[Planes]:
        """Its detail at `_SEARCHED` pixels, and then reduced by each of `_ZOOMS`."""
        size = np.array(self.grey.shape[::-1]) * (_SEARCHED / _SIDE)
        sizes = [np.rint(size / zoom).clip(min=1).astype(int).tolist() for zoom in (1, *_ZOOMS)]
        small = cv2.resize(self.grey, sizes[0], interpolation=cv2.INTER_AREA)
        levels = (cv2.resize(small, each, interpolation=cv2.INTER_AREA) for each in sizes)
        return [_detail(cv2.GaussianBlur(level, (0, 0), 0.7), 9) for level in levels]

    @cached_property
    def features(self) -> tuple[Planes, np.ndarray | None]:
        """ORB's points (N, 2) in pixels, and their descriptors. The pyramid spans a zoom of five times."""
        if min(self.grey.shape) < 64:
            return np.empty((0, 2), np.float32), None
        detail = _detail(cv2.GaussianBlur(self.grey, (0, 0), 0.8), 41)
        image = (128 + 48 * detail).clip(0, 255).astype(np.uint8)
        points, descriptors = cv2.ORB.create(900, nlevels=10, edgeThreshold=15).detectAndCompute(image, None)
        return np.array([point.pt for point in points], np.float32), descriptors


@dataclass(frozen=True, eq=False)
class Overlap:
    """A grid of places that both photos show."""

    ours: Planes
    """(2, S, S): the x and the y of each place, in 0..1 of the first photo."""
    theirs: Planes
    """The same in the second, where some may lie outside."""

    @property
    def inside(self) -> Planes:
        return np.asarray(((self.theirs >= 0) & (self.theirs <= 1)).all(0), np.float32)

    def sample(self, ours: Planes, theirs: Planes) -> tuple[Planes, Planes]:
        """Square images (N, N) or (N, N, C) of the two photos, at those places."""
        first, second = (
            cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for image, places in ((ours, self.ours), (theirs, self.theirs))
            for x, y in [places * len(image) - 0.5]
        )
        return first, second


def _grid(low: np.ndarray, high: np.ndarray) -> Planes:
    shares = (np.arange(_WARPED) + 0.5) / _WARPED
    return np.array(np.meshgrid(*(low[:, None] + (high - low)[:, None] * shares)), np.float32)


def _agreement(ours: Framing, theirs: Framing, overlap: Overlap) -> float:
    first, second = (
        _detail(cv2.GaussianBlur(each, (0, 0), 1.2), 15) * overlap.inside
        for each in overlap.sample(ours.thumbnail, theirs.thumbnail)
    )
    return correlation(first, second)


def _by_features(ours: Framing, theirs: Framing) -> Overlap | None:
    (our_points, our_descriptors), (their_points, their_descriptors) = ours.features, theirs.features
    if our_descriptors is None or their_descriptors is None or len(their_descriptors) < 2:
        return None
    nearest = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(our_descriptors, their_descriptors, k=2)
    pairs = {best.trainIdx: best.queryIdx for best, second in nearest if best.distance < 0.85 * second.distance}
    if len(pairs) < _LEAST_INLIERS:
        return None
    points = our_points[list(pairs.values())], their_points[list(pairs)]
    warp, inliers = cv2.estimateAffinePartial2D(*points, ransacReprojThreshold=_TOLERANCE * _SIDE)
    if warp is None or inliers.sum() < _LEAST_INLIERS:
        return None
    our_size, their_size = (np.array(each.grey.shape[::-1], np.float32) for each in (ours, theirs))
    corners = np.array([[[0, 0], [0, 1], [1, 0], [1, 1]]], np.float32) * their_size
    corners = (cv2.transform(corners, cv2.invertAffineTransform(warp))[0] / our_size).clip(0, 1)
    if np.ptp(corners, axis=0).prod() < _LEAST_SHARE:
        return None
    grid = _grid(corners.min(0), corners.max(0))
    moved = cv2.transform(grid.transpose(1, 2, 0) * our_size, warp) / their_size
    return Overlap(grid, np.ascontiguousarray(moved.transpose(2, 0, 1), np.float32))


def _within(close: Framing, wide: Framing) -> tuple[float, Planes]:
    """The best correlation of one photo with any part of another, and the grid of places over that part."""
    scene, best, low, high = wide.pyramid[0], 0.0, np.zeros(2), np.ones(2)
    for template in close.pyramid[1:]:
        if min(template.shape) >= 16 and all(np.less_equal(template.shape, scene.shape)) and template.std() > 0.1:
            _, score, _, corner = cv2.minMaxLoc(cv2.matchTemplate(scene, template, cv2.TM_CCOEFF_NORMED))
            if (score := score - 4 / template.size**0.5) > best:  # less what chance gives to a template so small
                best = score
                low, high = np.array([corner, np.add(corner, template.shape[::-1])]) / scene.shape[::-1]
    return best, _grid(low, high)


def _by_search(ours: Framing, theirs: Framing, whole: Planes) -> Overlap | None:
    """A tight close-up, or one of a smooth subject, shares too few features with the wide shot."""
    (closer, in_theirs), (wider, in_ours) = _within(ours, theirs), _within(theirs, ours)
    found = Overlap(whole, in_theirs) if closer > wider else Overlap(in_ours, whole)
    return found if max(closer, wider) > _CONFIRMED and _agreement(ours, theirs, found) > _CONTAINED else None


def find_overlap(ours: Framing, theirs: Framing) -> Overlap | None:
    """Where the two photos show the same things, if they do anywhere."""
    whole = _grid(np.zeros(2), np.ones(2))
    if (unmoved := _agreement(ours, theirs, same := Overlap(whole, whole))) > _ALIGNED:
        return same
    found = _by_features(ours, theirs)
    if found and _agreement(ours, theirs, found) > max(unmoved, _CONFIRMED):
        return found
    # A frame that is nearly black or burnt has few features, but from a tripod it needs none.
    return same if unmoved > 1.5 * _CONFIRMED else _by_search(ours, theirs, whole)
