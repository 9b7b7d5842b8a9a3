"""Fixes a picture that is in memory: a NumPy array, a PIL image or a tensor."""

import os
import sys
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from midtone.errors import UsageError
from midtone.media.in_memory import Held, unwrap
from midtone.models.catalogue import DEFAULT, load_model
from midtone.photo.options import Adjustments
from midtone.photo.rendering import correct

if TYPE_CHECKING:
    from midtone.models.interface import Model


def fix(
    image: Held,
    *,
    strength: float = 1.0,
    exposure: float = 0.0,
    denoise: float = 1.0,
    model: "str | os.PathLike[str] | Model" = DEFAULT,
    device: str = "auto",
) -> Held:
    """Return a well-exposed copy of `image`, of the same type, shape and dtype.

    Arrays are (H, W) or (H, W, C) with grey or RGB and perhaps alpha, in sRGB; floats have white at 1. A PIL image's
    profile and orientation are honoured. `strength` runs from 0 (no change) to 1.5, `exposure` adds stops to the
    automatic result, and `denoise` runs from 0 to 1. A PyTorch tensor, (3, H, W) or (B, 3, H, W), stays on its device.
    """
    adjustments = Adjustments(strength, exposure, denoise)
    if (torch := sys.modules.get("torch")) and isinstance(image, torch.Tensor):
        from midtone.photo.tensors import fix_tensor

        return fix_tensor(image, model, adjustments)  # type: ignore[return-value]
    if not isinstance(image, np.ndarray | Image.Image):
        raise UsageError(
            f"fix takes an array, a PIL image or a tensor, not {type(image).__name__}; fix_file takes a path"
        )
    loaded = load_model(model, device)
    raster, restore = unwrap(image, loaded.card.admit)
    correct([raster], loaded, adjustments)
    return restore(raster.pixels)
