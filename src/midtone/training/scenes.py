"""Tells which pictures show the same scene, whatever their exposure, by the edges of their logarithm."""

from collections.abc import Sequence

import cv2
import numpy as np


def signature(pixels: np.ndarray) -> np.ndarray:
    """A unit vector. The product of two is near 1 for one scene in one framing, and near 0 for two scenes."""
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
