"""Tells which pictures show the same scene, whatever their exposure."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

_SIDE, _AGREEING = 400, 10


def signature(pixels: np.ndarray) -> np.ndarray:
    """A unit vector of edges. The product of two is near 1 for one scene in one framing, and near 0 for two scenes."""
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (64, 64), interpolation=cv2.INTER_AREA)
    edges = cv2.Laplacian(np.log(grey.astype(np.float32) + 6), -1).clip(-0.4, 0.4).ravel()
    edges -= edges.mean()
    return edges / (np.linalg.norm(edges) + 1e-6)


def group(signatures: Sequence[np.ndarray], likeness: float = 0.6) -> np.ndarray:
    """A number for each picture, shared by those that a chain of likenesses links."""
    vectors = np.stack(signatures)
    scenes = np.arange(len(vectors))
    for start in range(0, len(vectors), 512):
        for row, alike in enumerate(vectors[start : start + 512] @ vectors.T > likeness, start):
            linked = np.unique([scenes[row], *scenes[alike]])
            if len(linked) > 1:
                scenes[np.isin(scenes, linked)] = linked[0]
    return scenes


def _landmarks(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    scale = _SIDE / max(grey.shape)
    grey = cv2.equalizeHist(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    points, descriptors = cv2.SIFT.create(300).detectAndCompute(grey, None)
    return np.reshape([point.pt for point in points], (-1, 2)), descriptors if points else np.empty((0, 128), "f4")


class Gallery:
    """Recognises its pictures in another framing too, by matching SIFT's landmarks."""

    def __init__(self, pictures: Iterable[np.ndarray]) -> None:
        places, descriptors = zip(*map(_landmarks, pictures), strict=True)
        self._places, self._owners = np.concatenate(places), np.repeat(range(len(places)), list(map(len, places)))
        self._matcher = cv2.FlannBasedMatcher()
        self._matcher.add([np.concatenate(descriptors)])

    def shows(self, pixels: np.ndarray) -> bool:
        places, descriptors = _landmarks(pixels)
        if min(len(places), len(self._places)) < _AGREEING:
            return False
        found = [match for matches in self._matcher.knnMatch(descriptors, 3) for match in matches]
        ours, theirs = np.array([(match.queryIdx, match.trainIdx) for match in found]).T
        for owner in np.argsort(np.bincount(self._owners[theirs]))[-5:]:
            if (own := self._owners[theirs] == owner).sum() >= _AGREEING:
                warp, agree = cv2.estimateAffinePartial2D(places[ours[own]], self._places[theirs[own]])
                if warp is not None and len(np.unique(self._places[theirs[own]][agree[:, 0] > 0], axis=0)) >= _AGREEING:
                    return True
        return False
