"""Fixes a picture that is in memory: a NumPy array, a PIL image or a tensor."""

import os
import sys
from typing import TYPE_CHECKING, Unpack

import numpy as np
from PIL import Image

from midtone.errors import UsageError
from midtone.media.in_memory import Held, unwrap
from midtone.models.catalogue import DEFAULT, load_model
from midtone.photo.correction import decide
from midtone.photo.options import AdjustmentOptions, Adjustments, WhiteBalance
from midtone.photo.rendering import analyse, correct
from midtone.swift.controls import Controls

if TYPE_CHECKING:
    from midtone.models.interface import Model


def fix(
    image: Held,
    *,
    model: "str | os.PathLike[str] | Model" = DEFAULT,
    device: str = "auto",
    **adjustments: Unpack[AdjustmentOptions],
) -> Held:
    """Return a well-exposed copy of `image`, of the same type, shape and dtype.

    Arrays are (H, W) or (H, W, C) with grey or RGB and perhaps alpha, in sRGB: uint8, uint16, or floats with white at
    1. A PIL image's profile and orientation are honoured. A PyTorch tensor, (3, H, W) or (B, 3, H, W), stays on its
    device.

    `strength` scales the automatic correction, from 0 to 1.5. On top of it act `exposure`, in stops, and `shadows`,
    `highlights`, `contrast`, `saturation`, `warmth` and `tint`, each from -1 to 1. `white_balance="auto"` makes the
    light neutral. `denoise` up to 1 removes the noise that the correction exposed, and up to 2 also the photo's own.

    >>> dark = np.random.default_rng(0).integers(5, 30, (48, 64, 3), np.uint8)
    >>> fixed = fix(dark, warmth=0.2)
    >>> fixed.shape, bool(fixed.mean() > 2 * dark.mean())
    ((48, 64, 3), True)
    """
    asked = Adjustments(**adjustments)
    if (torch := sys.modules.get("torch")) and isinstance(image, torch.Tensor):
        from midtone.photo.tensors import fix_tensor

        return fix_tensor(image, model, asked)  # type: ignore[return-value]
    if not isinstance(image, np.ndarray | Image.Image):
        raise UsageError(
            f"fix takes an array, a PIL image or a tensor, not {type(image).__name__}; fix_file takes a path"
        )
    loaded = load_model(model, device)
    raster, restore = unwrap(image, loaded.card.admit)
    correct([raster], loaded, asked)
    return restore(raster.pixels)


def measure(
    image: Held, *, white_balance: WhiteBalance = "keep", model: "str | os.PathLike[str] | Model" = DEFAULT
) -> Controls[float]:
    """The controls that `fix` would set for a picture that it takes. All are 0 if it needs no fixing.

    >>> dark = np.random.default_rng(0).integers(5, 30, (48, 64, 3), np.uint8)
    >>> measure(dark).exposure > 1
    True
    """
    asked, loaded = Adjustments(white_balance=white_balance), load_model(model, "cpu")
    if (torch := sys.modules.get("torch")) and isinstance(image, torch.Tensor):
        from midtone.photo.tensors import as_array

        image = as_array(image)  # type: ignore[assignment]
    if not isinstance(image, np.ndarray | Image.Image):
        raise UsageError(f"measure takes an array, a PIL image or a tensor, not {type(image).__name__}")
    if not (seen := analyse([unwrap(image, loaded.card.admit)[0]])[1]):
        return Controls()
    correction = decide(seen, loaded, asked)
    if correction.automatic.controls is None:
        raise UsageError(f"{loaded.card.name} has no named controls: measure with swift")
    return Controls(**correction.if_visible(seen).look.controls or {})
