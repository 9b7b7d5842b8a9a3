"""Fixes a picture that is in memory: a NumPy array, a PIL image or a tensor."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from PIL import Image

from midtone.errors import UsageError
from midtone.image.resizing import fitted, resized
from midtone.media.in_memory import Held, unwrap
from midtone.media.metadata.capture import UNKNOWN
from midtone.models.catalogue import DEFAULT, load_model
from midtone.photo.file_options import check_resize
from midtone.photo.options import AdjustmentOptions, Adjustments, WhiteBalance
from midtone.photo.pictures import capture_of, is_tensor, raster_of
from midtone.photo.rendering import correct, prepare
from midtone.swift.controls import Controls

if TYPE_CHECKING:
    from midtone.models.interface import Model
    from midtone.swift.matching import Shot


def _reference(like: Any, model: "Model", adjustments: Adjustments) -> "Shot | None":
    if like is None:
        return None
    from midtone.photo.reference import read_reference

    return read_reference(like, model, adjustments)


def _fixed(image: Held, model: "Model", asked: Adjustments, like: "Shot | None", resize: int | None) -> Held:
    raster, restore = unwrap(image, model.card.admit, copy=not resize)
    if resize:
        smaller = resized(raster, *fitted(raster.pixels.shape, resize))
        raster = replace(raster, pixels=raster.pixels.copy()) if smaller is raster else smaller
    correct([raster], model, asked, like=like, capture=capture_of(image) if like else UNKNOWN)
    return restore(raster.pixels)


def fix(
    image: Held,
    *,
    model: "str | os.PathLike[str] | Model" = DEFAULT,
    device: str = "auto",
    like: Any = None,
    resize: int | None = None,
    **adjustments: Unpack[AdjustmentOptions],
) -> Held:
    """Return a well-exposed copy of `image`, of the same type, shape and dtype.

    Arrays are (H, W) or (H, W, C) with grey or RGB and perhaps alpha, in sRGB: uint8, uint16, or floats with white at
    1. A PIL image's profile and orientation are honoured. A PyTorch tensor, (3, H, W) or (B, 3, H, W), stays on its
    device.

    `strength` scales the automatic correction, from 0 to 1.5. On top of it act `exposure`, in stops, and `shadows`,
    `highlights`, `contrast`, `saturation`, `warmth` and `tint`, each from -1 to 1. `white_balance="auto"` makes the
    light neutral. `denoise` up to 1 removes the noise that the correction exposed, and up to 2 also the photo's own.

    `like` is another photo of the shoot, as a path or a picture, whose result this one is to match. `resize` reduces
    the picture until its longer side has that many pixels. With either, a tensor is worked on by the CPU.

    >>> dark = np.random.default_rng(0).integers(5, 30, (48, 64, 3), np.uint8)
    >>> fixed = fix(dark, warmth=0.2)
    >>> fixed.shape, bool(fixed.mean() > 2 * dark.mean())
    ((48, 64, 3), True)
    """
    asked = Adjustments(**adjustments)
    check_resize(resize)
    if is_tensor(image):
        from midtone.photo.tensors import fix_tensor, on_host

        tensor: Any = image
        if like is None and not resize:
            return fix_tensor(tensor, model, asked)  # type: ignore[return-value]
        reference = _reference(like, loaded := load_model(model, "cpu"), asked)
        return on_host(tensor, lambda array: _fixed(array, loaded, asked, reference, resize))  # type: ignore[return-value]
    if not isinstance(image, np.ndarray | Image.Image):
        raise UsageError(
            f"fix takes an array, a PIL image or a tensor, not {type(image).__name__}; fix_file takes a path"
        )
    loaded = load_model(model, device)
    return _fixed(image, loaded, asked, _reference(like, loaded, asked), resize)


def measure(
    image: Held,
    *,
    like: Any = None,
    white_balance: WhiteBalance = "keep",
    model: "str | os.PathLike[str] | Model" = DEFAULT,
) -> Controls[float]:
    """The controls that `fix` would set for a picture that it takes. All are 0 if it needs no fixing.

    >>> dark = np.random.default_rng(0).integers(5, 30, (48, 64, 3), np.uint8)
    >>> measure(dark).exposure > 1
    True
    """
    asked, loaded = Adjustments(white_balance=white_balance), load_model(model, "cpu")
    raster, reference = raster_of(image, "measure", loaded), _reference(like, loaded, asked)
    if not (decision := prepare([raster], loaded, asked, like=reference, capture=capture_of(image))):
        return Controls()
    if decision.correction.automatic.controls is None:
        raise UsageError(f"{loaded.card.name} has no named controls: measure with swift")
    return Controls(**decision.correction.look.controls or {})
