"""Coarse maps that are stretched over a picture, such as a lens's shading."""

import cv2
import numpy as np

from midtone.image.ranges import Planes, Window


def stretched(grid: Planes, shape: tuple[int, int], window: Window) -> Planes:
    """A window (C, H, W) of a grid (C, h, w) whose outer points lie on the corners of a picture of this shape."""
    rows, columns = window
    down, across = ((points - 1) / side for points, side in zip(grid.shape[1:], shape, strict=True))
    matrix = np.array([[across, 0, across * (columns.start + 0.5)], [0, down, down * (rows.start + 0.5)]])
    planes = np.empty((len(grid), rows.stop - rows.start, columns.stop - columns.start), np.float32)
    for coarse, plane in zip(grid, planes, strict=True):
        cv2.warpAffine(
            coarse, matrix, plane.shape[::-1], plane, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        )
    return planes


def resized(planes: Planes, height: int, width: int) -> Planes:
    """Planes averaged down, or enlarged, to (C, height, width)."""
    return np.stack([cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA) for plane in planes])


def fitted(planes: Planes, side: int) -> Planes:
    """Planes averaged down until the longer side is at most `side`."""
    scale = min(side / max(planes.shape[1:]), 1)
    return resized(planes, *(max(round(length * scale), 1) for length in planes.shape[1:]))
