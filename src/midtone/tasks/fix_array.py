"""Fixes a picture that is in memory: a NumPy array or a PIL image."""

import os
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from PIL import ExifTags, Image

from midtone.errors import UsageError
from midtone.media.profiles import ColourTags
from midtone.models.catalogue import DEFAULT, load_model
from midtone.pixels.orientation import upright, upright_view
from midtone.pixels.raster import Raster
from midtone.tasks.correction import correct
from midtone.tasks.options import Adjustments

if TYPE_CHECKING:
    from midtone.models.interface import Model

Fixable = TypeVar("Fixable", np.ndarray, Image.Image)

_KEPT_MODES = ("L", "LA", "La", "RGB", "RGBA", "RGBa", "RGBX", "CMYK", "I;16", "I;16L", "I;16B", "F")


def _fix_array(image: np.ndarray, model: "Model", adjustments: Adjustments) -> np.ndarray:
    if image.dtype.kind != "f" and image.dtype.newbyteorder("=") not in (np.uint8, np.uint16):
        raise UsageError(f"the array must be uint8, uint16 or float, not {image.dtype}")
    if image.ndim not in (2, 3) or not image.size or np.atleast_3d(image).shape[2] > 4:
        raise UsageError(f"the array must be (height, width) or (height, width, 1 to 4 channels), not {image.shape}")
    model.card.admit(image.shape[0] * image.shape[1])
    result = image.astype(image.dtype.newbyteorder("="), order="C")
    correct([Raster.of(result)], model, adjustments)
    return result.astype(image.dtype, copy=False)


def _fix_image(image: Image.Image, model: "Model", adjustments: Adjustments) -> Image.Image:
    model.card.admit(image.width * image.height)
    colour = ColourTags(icc=image.info.get("icc_profile"))
    if image.mode in ("P", "PA") or "transparency" in image.info:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    elif image.mode not in _KEPT_MODES:
        working = image.convert({"1": "L", "I": "I;16"}.get(image.mode, "RGB"))
        return _fix_image(working, model, adjustments).convert(image.mode, dither=Image.Dither.NONE)
    stored = np.asarray(image)
    pixels = np.atleast_3d(stored.astype(stored.dtype.newbyteorder("=")))
    # The model must see the picture upright, but it goes back as it was stored, with its tag.
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    turned = upright(pixels, orientation)
    space = colour.ink_space() if image.mode == "CMYK" else colour.space()
    raster = Raster(turned) if image.mode == "RGBX" else Raster.of(turned, space, image.mode.endswith("a"))
    correct([raster], model, adjustments)
    upright_view(pixels, orientation)[:] = turned
    result = Image.frombytes(image.mode, image.size, pixels.astype(stored.dtype, copy=False).tobytes())
    result.info = image.info.copy()
    return result


def fix(
    image: Fixable,
    *,
    strength: float = 1.0,
    exposure: float = 0.0,
    denoise: float = 1.0,
    model: "str | os.PathLike[str] | Model" = DEFAULT,
) -> Fixable:
    """Return a well-exposed copy of `image`, of the same type, shape and dtype.

    Arrays are (H, W) or (H, W, C) with grey or RGB and perhaps alpha, in sRGB; floats have white at 1. A PIL image's
    profile and orientation are honoured. `strength` runs from 0 (no change) to 1.5, `exposure` adds stops to the
    automatic result, and `denoise` runs from 0 to 1.
    """
    adjustments = Adjustments(strength, exposure, denoise)
    if isinstance(image, Image.Image):
        return _fix_image(image, load_model(model), adjustments)
    if isinstance(image, np.ndarray):
        return _fix_array(image, load_model(model), adjustments)
    raise UsageError(f"fix takes a NumPy array or a PIL image, not {type(image).__name__}; fix_file takes a path")
