"""Tells which pictures show the same scene, whatever their exposure."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

_SIDE, _MIN_INLIERS = 400, 10


def edge_descriptor(pixels: np.ndarray) -> np.ndarray:
    """A unit vector (4096,) of the edges of uint8 (H, W, 3).

    The dot product of two is near 1 for one scene in one framing, and near 0 for different scenes.
    """
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (64, 64), interpolation=cv2.INTER_AREA)
    edges = cv2.Laplacian(np.log(grey.astype(np.float32) + 6), -1).clip(-0.4, 0.4).ravel()
    edges -= edges.mean()
    return edges / (np.linalg.norm(edges) + 1e-6)


def group(descriptors: Sequence[np.ndarray], similarity: float = 0.6) -> np.ndarray:
    """Label each descriptor with its connected component, where a dot product above `similarity` links two.

    >>> group(list(np.eye(2)[[0, 1, 0]])).tolist()
    [0, 1, 0]
    """
    vectors = np.stack(descriptors)
    scenes = np.arange(len(vectors))
    for start in range(0, len(vectors), 512):
        for row, alike in enumerate(vectors[start : start + 512] @ vectors.T > similarity, start):
            linked = np.unique([scenes[row], *scenes[alike]])
            if len(linked) > 1:
                scenes[np.isin(scenes, linked)] = linked[0]
    return scenes


def _keypoints(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    scale = _SIDE / max(grey.shape)
    grey = cv2.equalizeHist(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    keypoints, descriptors = cv2.SIFT.create(300).detectAndCompute(grey, None)
    return np.reshape([point.pt for point in keypoints], (-1, 2)), descriptors if keypoints else np.empty(
        (0, 128), "f4"
    )


class SceneMatcher:
    """Recognises a set of uint8 (H, W, 3) images in another framing too, by matching SIFT keypoints."""

    def __init__(self, pictures: Iterable[np.ndarray]) -> None:
        points, descriptors = zip(*map(_keypoints, pictures), strict=True)
        self._points, self._owners = np.concatenate(points), np.repeat(range(len(points)), list(map(len, points)))
        self._matcher = cv2.FlannBasedMatcher()
        self._matcher.add([np.concatenate(descriptors)])

    def matches(self, pixels: np.ndarray) -> bool:
        """Whether one similarity transform maps enough keypoints of `pixels` onto one of the images."""
        points, descriptors = _keypoints(pixels)
        if min(len(points), len(self._points)) < _MIN_INLIERS:
            return False
        found = [match for matches in self._matcher.knnMatch(descriptors, 3) for match in matches]
        ours, theirs = np.array([(match.queryIdx, match.trainIdx) for match in found]).T
        for owner in np.argsort(np.bincount(self._owners[theirs]))[-5:]:
            if (own := self._owners[theirs] == owner).sum() >= _MIN_INLIERS:
                warp, agree = cv2.estimateAffinePartial2D(points[ours[own]], self._points[theirs[own]])
                if (
                    warp is not None
                    and len(np.unique(self._points[theirs[own]][agree[:, 0] > 0], axis=0)) >= _MIN_INLIERS
                ):
                    return True
        return False
