"""Finds the faces in an upright photo, however they are lit, with MediaPipe's BlazeFace (Google, Apache-2.0)."""

import numpy as np

from midtone.image.ranges import ramp
from midtone.swift import tone, tuning
from midtone.swift.backend import NUMPY, Array, Backend

_STRIDE, _MULTIPLE = 4, 32  # of the detector's grid, and of the sides of its input
_MOST = 8


def centres(count: int) -> np.ndarray:
    """The positions of pixels, in 0..1 of a side."""
    return (np.arange(count) + 0.5) / count


def _grid(height: int, width: int) -> np.ndarray:
    return _STRIDE * (np.indices((height, width)).reshape(2, -1) + 0.5)


def _evenly_lit(planes: Array, height: int, width: int, backend: Backend) -> Array:
    """Small, and with the local brightness divided out, so that a face in shadow is found like any other."""
    small = backend.xp.stack([backend.resized(plane, height, width) for plane in planes]).clip(min=0)
    small = small / (small.mean() + 1e-4)
    small = small * (0.45 / (backend.box(backend.box(tone.luma(*small), 33), 33) + 0.05) ** 0.75)
    return small / ((1 + (small**2) ** 2) ** 0.5) ** 0.5


def find_faces(planes: Array, aspect: float, backend: Backend = NUMPY) -> Array:
    """The likeliest faces in sRGB planes (3, H, W) of a picture whose true width is `aspect` times its height.

    Each row is a face's centre (y, x) and size (height, width) in 0..1 of the picture, and a weight from 0 to 1.
    """
    xp = backend.xp
    if max(planes.shape[1:]) < tuning.SIDE // 2:
        return backend.constant(np.full, (1, 5), 1) * backend.constant(np.array, (1, 1, 1, 1, 0))
    height, width = (max(round(tuning.SIDE * min(share, 1)), 1) for share in (1 / aspect, aspect))
    small = _evenly_lit(planes, height, width, backend)
    # The detector always sees the brighter side on the left, so it finds the same faces in a mirrored photo.
    mirrored = (small.mean((0, 1)) * (backend.constant(centres, width) - 0.5)).sum() > 0
    small = xp.where(mirrored, xp.flip(small, (2,)), small)
    padded = backend.padded(small, -height % _MULTIPLE, -width % _MULTIPLE)
    [logits], boxes = backend.detect(2 * padded - 1)
    scores = ((logits == backend.dilated(logits, 5)) / (1 + xp.exp(-logits.clip(-30, 30)))).reshape(-1)
    best = xp.argsort(-scores)[:_MOST]
    (right, down, size), (y, x) = boxes[:3].reshape(3, -1)[:, best], backend.constant(_grid, *logits.shape)[:, best]
    weight = ramp(scores[best], *tuning.FACE_SCORES) * ramp(size, *tuning.FACE_SIDES)
    x, size = xp.where(mirrored, width - (x + right), x + right), size.clip(min=1)
    return xp.stack([(y + down) / height, x / width, size / height, size / width, weight], 1)


def face_mask(faces: Array, backend: Backend = NUMPY) -> Array:
    """(SIDE, SIDE): each face's weight at its middle, fading out before its hair and its background."""
    place, (y, x, height, width, weight) = backend.constant(centres, tuning.SIDE), faces.T[..., None]
    rows, columns = (
        (1 - ((place - centre) / (0.4 * size)) ** 2).clip(min=0) for centre, size in ((y, height), (x, width))
    )
    return backend.xp.einsum("kh,kw->hw", weight * rows, columns).clip(max=1)
