"""The photo under inspection, with its result and perhaps a reference, all at one modest size."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from midtone.errors import SourceError
from midtone.image.ranges import Planes, to_planes
from midtone.models.catalogue import load_model
from midtone.models.interface import Model
from midtone.photo.arrays import fix
from midtone.research.datasets.reading import read_rgb

LONGEST_SIDE = 1024
"""In pixels. No plot on the sheet shows more."""

_SHAPE_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the panels draw from. The images are sRGB (3, H, W) in 0..1, all of one size."""

    before: Planes
    after: Planes
    reference: Planes | None
    model: Model
    model_source: str | os.PathLike[str]
    strength: float
    original_size: tuple[int, int]
    """The photo's height and width in its file."""

    @property
    def pictures(self) -> dict[str, Planes]:
        both = {"Before": self.before, "After": self.after}
        return both if self.reference is None else {**both, "Reference": self.reference}

    @property
    def target(self) -> tuple[str, Planes]:
        """The well-exposed picture to compare the photo with, and its name."""
        return ("result", self.after) if self.reference is None else ("reference", self.reference)


def _working_size(height: int, width: int, max_megapixels: float | None) -> tuple[int, int]:
    share = min(1, LONGEST_SIDE / max(height, width), math.sqrt((max_megapixels or math.inf) * 1e6 / height / width))
    return max(1, int(height * share + 1e-6)), max(1, int(width * share + 1e-6))


def _resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_AREA)


def _read_reference(path: Path, original_size: tuple[int, int], size: tuple[int, int]) -> Planes:
    pixels = read_rgb(path)
    height, width = pixels.shape[:2]
    if not math.isclose(height / width, original_size[0] / original_size[1], rel_tol=_SHAPE_TOLERANCE):
        shapes = f"it is {width}x{height} and the photo is {original_size[1]}x{original_size[0]}"
        raise SourceError(f"{path}: a reference must have the photo's shape, but {shapes}")
    return to_planes(_resized(pixels, size)).clip(0, 1)


def read_inputs(photo: Path, reference: Path | None, model: str | os.PathLike[str], strength: float) -> Inputs:
    """Read the photo and its reference, reduce them to the working size, and correct the photo."""
    pixels, loaded = read_rgb(photo), load_model(model)
    original_size = pixels.shape[0], pixels.shape[1]
    size = _working_size(*original_size, loaded.card.max_megapixels)
    wanted = None if reference is None else _read_reference(reference, original_size, size)
    pixels = _resized(pixels, size)
    before, after = (to_planes(each).clip(0, 1) for each in (pixels, fix(pixels, strength=strength, model=loaded)))
    return Inputs(before, after, wanted, loaded, model, strength, original_size)
