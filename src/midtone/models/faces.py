"""Finds faces, whichever way up and however lit, with MediaPipe's full-range BlazeFace (Google, Apache-2.0)."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from midtone.image.colour import to_lab
from midtone.image.ranges import Planes, luma, smoothstep
from midtone.image.threads import soon
from midtone.models.onnx_graph import Graph

_SIDE, _STRIDE, _MULTIPLE = 192, 4, 32
_DOUBTFUL, _SURE = 0.6, 0.7  # scores
_SMALL = 0.08  # how much surer a small face must be, since nearly all stray finds are small
_SMALLEST = 7, 12  # pixels of the 192; a face in a crowd does not set the exposure

_Box = tuple[float, float, float, float]


class Face(NamedTuple):
    y: float
    x: float
    height: float
    width: float
    """The centre and the size, in 0..1 of the picture."""
    weight: float
    """From 0 to 1. It fades in with the score and the size, so that the result never jumps."""

    def patch(self, planes: Planes) -> tuple[slice, slice]:
        """The middle of the face, which is skin, eyes and mouth."""
        rows, columns = (
            slice(
                min(max(int((centre - 0.3 * size) * side), 0), side - 1), max(int((centre + 0.3 * size) * side), 0) + 1
            )
            for centre, size, side in ((self.y, self.height, planes.shape[1]), (self.x, self.width, planes.shape[2]))
        )
        return rows, columns


def lightness(patch: Planes) -> float:
    """The mean L*."""
    return float(to_lab(patch.clip(0, 1))[0].mean())


@cache
def detector() -> Graph:
    return Graph(Path(__file__).with_name("blazeface.onnx"))


def _evenly_lit(planes: Planes, height: int, width: int) -> Planes:
    """Small, and with the local brightness divided out, so that a face in shadow is found like any other."""
    small = np.stack([cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA) for plane in planes])
    small /= small.mean() + 1e-4
    small *= 0.45 / (cv2.blur(cv2.blur(luma(small), (33, 33)), (33, 33)) + 0.05) ** 0.75
    return small / np.sqrt(np.sqrt(1 + np.square(np.square(small))))


def _candidates(small: Planes, turns: int) -> list[_Box]:
    """The score, centre and size of each box, in pixels of `small`."""
    turned = np.rot90(small, turns, (1, 2))
    _, height, width = turned.shape
    padded = np.pad(turned, ((0, 0), (0, -height % _MULTIPLE), (0, -width % _MULTIPLE)))
    [logits], boxes = detector()(2 * padded - 1)
    scores, found = 1 / (1 + np.exp(-logits.clip(-30, 30))), []
    for row, column in np.argwhere(scores > _DOUBTFUL).tolist():
        right, down, size = boxes[:3, row, column].tolist()
        y, x, tall, wide = (row + 0.5) * _STRIDE + down, (column + 0.5) * _STRIDE + right, height, width
        for _ in range(turns):
            y, x, tall, wide = x, tall - y, wide, tall
        found.append((float(scores[row, column]), y, x, size))
    return found


def _is_mirrored(small: Planes) -> bool:
    """A handedness that no turn changes and any mirroring does, from where the weight of the picture lies."""
    grey = luma(small)
    y, x = (grey.mean(1 - axis) @ np.linspace(-1, 1, grey.shape[axis]) for axis in (0, 1))
    return bool(x * y * (x * x - y * y) < 0)


def search_for_faces(planes: Planes, aspect: float) -> Callable[[], list[Face]]:
    """Start `find_faces` on other cores, and return the function that waits for it."""
    height, width = (max(round(_SIDE * min(share, 1)), 1) for share in (1 / aspect, aspect))
    if max(planes.shape[1:]) < _SIDE // 2:
        return list
    prepared = soon(_evenly_lit, planes, height, width)

    def search(turns: int) -> list[_Box]:
        if not _is_mirrored(small := prepared()):
            return _candidates(small, turns)
        return [(score, y, width - x, size) for score, y, x, size in _candidates(small[..., ::-1], turns)]

    searches = [soon(search, turns) for turns in range(4)]
    return lambda: _faces([box for found in reversed(searches) for box in found()], height, width)


def find_faces(planes: Planes, aspect: float) -> list[Face]:
    """The faces in sRGB planes, the surest first. `aspect` is the picture's true width over its height.

    The detector sees all four turns, of one handedness, so it finds the same faces however the photo is stored.
    """
    return search_for_faces(planes, aspect)()


def _faces(boxes: list[_Box], height: int, width: int) -> list[Face]:
    faces: list[Face] = []
    for score, y, x, size in sorted(boxes, reverse=True):
        score -= _SMALL * (1 - smoothstep(size, 14, 24))
        weight = smoothstep(score, _DOUBTFUL, _SURE) * smoothstep(size, *_SMALLEST)
        face = Face(y / height, x / width, size / height, size / width, weight)
        known = any(
            abs(face.y - other.y) < other.height / 2 and abs(face.x - other.x) < other.width / 2 for other in faces
        )
        if weight and not known:
            faces.append(face)
    return faces
