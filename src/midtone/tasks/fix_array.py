"""Fixes a picture that is in memory: a NumPy array or a PIL image."""

import os
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from midtone.errors import UsageError
from midtone.media.in_memory import Held, unwrap
from midtone.models.catalogue import DEFAULT, load_model
from midtone.tasks.correction import correct
from midtone.tasks.options import Adjustments

if TYPE_CHECKING:
    from midtone.models.interface import Model


def fix(
    image: Held,
    *,
    strength: float = 1.0,
    exposure: float = 0.0,
    denoise: float = 1.0,
    model: "str | os.PathLike[str] | Model" = DEFAULT,
) -> Held:
    """Return a well-exposed copy of `image`, of the same type, shape and dtype.

    Arrays are (H, W) or (H, W, C) with grey or RGB and perhaps alpha, in sRGB; floats have white at 1. A PIL image's
    profile and orientation are honoured. `strength` runs from 0 (no change) to 1.5, `exposure` adds stops to the
    automatic result, and `denoise` runs from 0 to 1.
    """
    adjustments, loaded = Adjustments(strength, exposure, denoise), load_model(model)
    if not isinstance(image, np.ndarray | Image.Image):
        raise UsageError(f"fix takes a NumPy array or a PIL image, not {type(image).__name__}; fix_file takes a path")
    raster, restore = unwrap(image, loaded.card.admit)
    correct([raster], loaded, adjustments)
    return restore(raster.pixels)
