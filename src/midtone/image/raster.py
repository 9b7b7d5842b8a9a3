"""A grid of stored pixels with what is needed to read them as colours."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from midtone.image import transfer
from midtone.image.colour import SRGB, CmykSpace, RgbSpace, Space
from midtone.image.headroom import compress
from midtone.image.ranges import Planes, Window, to_planes


class Alpha(Enum):
    NONE = "none"
    STRAIGHT = "straight"
    PREMULTIPLIED = "premultiplied"


@dataclass(frozen=True, eq=False)
class Raster:
    pixels: np.ndarray
    """(H, W, C) of uint8, uint16 or float: grey, RGB or CMYK, then alpha, then any channels that just ride along."""
    space: Space = SRGB
    alpha: Alpha = Alpha.NONE
    develop: Callable[[float, int, int], np.ndarray] | None = None
    """Of a RAW photo: its pixels developed again from the scene's light, at this many stops, height and width."""

    @classmethod
    def of(cls, pixels: np.ndarray, space: Space = SRGB, premultiplied: bool = False) -> "Raster":
        """Wrap grey or RGB pixels, in which a second or fourth channel is alpha."""
        pixels = np.atleast_3d(pixels)
        if pixels.shape[2] % 2 or isinstance(space, CmykSpace):
            return cls(pixels, space)
        return cls(pixels, space, Alpha.PREMULTIPLIED if premultiplied else Alpha.STRAIGHT)

    @property
    def height(self) -> int:
        return self.pixels.shape[0]

    @property
    def width(self) -> int:
        return self.pixels.shape[1]

    @property
    def colours(self) -> int:
        """How many channels hold colour."""
        return 4 if isinstance(self.space, CmykSpace) else 3 if self.pixels.shape[2] >= 3 else 1

    @property
    def colour(self) -> np.ndarray:
        return self.pixels[..., : self.colours]

    @property
    def opacity(self) -> np.ndarray | None:
        return None if self.alpha is Alpha.NONE else self.pixels[..., self.colours]

    @property
    def hdr(self) -> bool:
        return isinstance(self.space, RgbSpace) and self.space.transfer.hdr

    def crop(self, window: Window | slice) -> "Raster":
        """A view, not a copy."""
        return replace(self, pixels=self.pixels[window], develop=None)

    def planes(self) -> tuple[Planes, Planes | None]:
        """Straight colour, with grey as three planes, and the opacity (H, W) if there is any."""
        planes = to_planes(self.pixels[..., : self.colours + (self.alpha is not Alpha.NONE)])
        colour = planes[: self.colours]
        opacity = None if self.alpha is Alpha.NONE else planes[-1].clip(0, 1)
        if opacity is not None and self.alpha is Alpha.PREMULTIPLIED:
            colour /= np.maximum(opacity, 1e-5)
        return (colour.repeat(3, axis=0) if self.colours == 1 else colour), opacity


def to_model(
    stored: Planes, space: Space, headroom: float = 1.0, bounded: bool = False
) -> tuple[Planes, Callable[[Planes, Window], Planes]]:
    """Return stored planes as sRGB in 0..1, which is all a model knows, and the way back for a window of the result.

    `bounded` vouches that the stored values lie in 0..1.
    """
    if space is SRGB and headroom == 1 and (bounded or (stored.min() >= 0 and stored.max() <= 1)):
        return stored, lambda result, window: result
    inside, expand = compress(space.decode(stored), headroom)

    def restore(result: Planes, window: Window) -> Planes:
        return space.encode(expand(transfer.SRGB.decode(result), window), stored[:, *window])

    return transfer.SRGB.encode(inside), restore
