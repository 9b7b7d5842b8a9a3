"""Turns a NumPy array or a PIL image into a raster, and back."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image

from midtone.errors import UsageError
from midtone.image.orientation import upright
from midtone.image.raster import Raster
from midtone.media.picture import Admit, as_stored
from midtone.media.profiles import ColourTags

Held = TypeVar("Held", np.ndarray, Image.Image)

_KEPT_MODES = ("L", "LA", "La", "RGB", "RGBA", "RGBa", "RGBX", "CMYK", "I;16", "I;16L", "I;16B", "F")
_BELOW_BLACK, _STRAY_SHARE = -0.2, 0.01  # noise and ringing stay above this level, but for this share of the pixels


def check_black(pixels: np.ndarray) -> None:
    """Refuse floats that are centred on zero. A colour outside sRGB is negative too, but never in every channel."""
    if pixels.dtype.kind != "f":
        return
    sample = np.atleast_3d(pixels)[:: pixels.shape[0] // 64 + 1, :: pixels.shape[1] // 64 + 1]
    brightest = sample[..., : 3 if sample.shape[2] >= 3 else 1].max(axis=2)
    if np.mean(np.isfinite(brightest) & (brightest < _BELOW_BLACK)) > _STRAY_SHARE:
        raise UsageError(
            f"floats must have black at 0 and white at 1, but these go down to {np.nanmin(brightest):.2g}:"
            " undo their normalisation first, as with (image + 1) / 2 for -1..1"
        )


def _array(image: np.ndarray, admit: Admit, copy: bool) -> tuple[Raster, Callable[[np.ndarray], np.ndarray]]:
    native = image.dtype.newbyteorder("=")
    if image.dtype.kind != "f" and native not in (np.uint8, np.uint16):
        raise UsageError(f"the array must be uint8, uint16 or float, not {image.dtype}")
    if image.ndim not in (2, 3) or not image.size or np.atleast_3d(image).shape[2] > 4:
        raise UsageError(f"the array must be (height, width) or (height, width, 1 to 4 channels), not {image.shape}")
    admit(image.shape[0] * image.shape[1])
    check_black(image)

    def restore(pixels: np.ndarray) -> np.ndarray:
        pixels = pixels[..., 0] if image.ndim == 2 and pixels.shape[2] == 1 else pixels
        return pixels.astype(image.dtype, copy=False) if pixels.dtype == native else pixels

    return Raster.of(image.astype(native, order="C", copy=copy)), restore


def _image(image: Image.Image, admit: Admit) -> tuple[Raster, Callable[[np.ndarray], Image.Image]]:
    admit(image.width * image.height)
    colour = ColourTags(icc=image.info.get("icc_profile"))
    if image.mode in ("P", "PA") or "transparency" in image.info:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    elif image.mode not in _KEPT_MODES:
        raster, back = _image(image.convert({"1": "L", "I": "I;16"}.get(image.mode, "RGB")), admit)
        return raster, lambda pixels: back(pixels).convert(image.mode, dither=Image.Dither.NONE)
    check_black(stored := np.asarray(image))
    pixels, dtype = np.atleast_3d(stored.astype(stored.dtype.newbyteorder("="))), stored.dtype
    # A model must see the picture upright, but it goes back as it was stored, with its tag.
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    turned = upright(pixels, orientation)
    space = colour.ink_space() if image.mode == "CMYK" else colour.space()

    def restore(edited: np.ndarray) -> Image.Image:
        back = as_stored(edited, orientation).astype(dtype, copy=False)
        result = Image.frombytes(image.mode, back.shape[1::-1], back.tobytes())
        result.info = image.info.copy()
        return result

    return (Raster(turned) if image.mode == "RGBX" else Raster.of(turned, space, image.mode.endswith("a"))), restore


def unwrap(image: Held, admit: Admit, copy: bool = True) -> tuple[Raster, Callable[[np.ndarray], Held]]:
    """The picture upright, and the function that gives edited pixels its type. Without `copy` they may be its own."""
    return _image(image, admit) if isinstance(image, Image.Image) else _array(image, admit, copy)
