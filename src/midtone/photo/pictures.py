"""Reads a picture in memory, of any type that the library takes, for analysis."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from midtone.errors import UsageError
from midtone.image.raster import Raster
from midtone.media.in_memory import unwrap
from midtone.media.metadata import exif
from midtone.media.metadata.capture import UNKNOWN, Capture, read_capture

if TYPE_CHECKING:
    from midtone.models.interface import Model


def is_tensor(image: object) -> bool:
    """Without importing PyTorch, which a caller who has a tensor has done."""
    return bool((torch := sys.modules.get("torch")) and isinstance(image, torch.Tensor))


def raster_of(image: Any, name: str, model: "Model") -> Raster:
    """The picture upright, not to be edited. `name` is that of the function or the argument that was given it."""
    if is_tensor(image):
        from midtone.photo.tensors import as_array

        image = as_array(image)
    if not isinstance(image, np.ndarray | Image.Image):
        raise UsageError(f"{name} takes an array, a PIL image or a tensor, not {type(image).__name__}")
    picture: Any = image
    return unwrap(picture, model.card.admit, copy=False)[0]


def capture_of(image: object) -> Capture:
    """The capture settings, which only a PIL image can bring along."""
    block = image.info.get("exif") if isinstance(image, Image.Image) else None
    return read_capture(block.removeprefix(exif.SIGNATURE)) if isinstance(block, bytes) else UNKNOWN
