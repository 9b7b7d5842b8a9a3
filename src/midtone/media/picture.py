"""A picture: its pixels, upright, and everything about them that must survive an edit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from midtone.image.orientation import upright
from midtone.image.raster import Raster
from midtone.media.metadata import exif, xmp
from midtone.media.profiles import ColourTags

Admit = Callable[[int], None]
"""A reader calls this with the number of pixels that the header announces, before it decodes any. It may raise."""


@dataclass(frozen=True)
class Metadata:
    exif: bytes | None = None
    """A TIFF structure, starting at its byte order mark."""
    xmp: bytes | None = None
    iptc: bytes | None = None
    text: tuple[tuple[str, str], ...] = ()
    """PNG's keywords and JPEG's comments."""
    dpi: tuple[float, float] | None = None
    native: tuple[tuple[Any, bytes], ...] = ()
    """Further blocks, which only the format that they came in can hold."""


@dataclass(frozen=True)
class Page:
    raster: Raster
    colour: ColourTags = field(default_factory=ColourTags)
    metadata: Metadata = field(default_factory=Metadata)
    duration: float | None = None
    """Milliseconds, for a frame of an animation."""

    @classmethod
    def of(
        cls,
        raster: Raster | np.ndarray,
        colour: ColourTags,
        metadata: Metadata,
        orientation: int | None = None,
        duration: float | None = None,
    ) -> "Page":
        """Turn stored pixels upright, by their metadata unless the format has its own `orientation`.

        The metadata is brought up to date: it turns nothing again, and holds no preview of the old exposure.
        """
        if not isinstance(raster, Raster):
            raster = Raster.of(raster, colour.space())
        orientation = orientation or exif.orientation(metadata.exif)
        raster = replace(raster, pixels=np.require(upright(raster.pixels, orientation), requirements="W"))
        metadata = replace(
            metadata,
            exif=metadata.exif and exif.refresh(metadata.exif, raster.width, raster.height),
            xmp=metadata.xmp and xmp.refresh(metadata.xmp),
            dpi=metadata.dpi and (metadata.dpi[::-1] if orientation >= 5 else metadata.dpi),
        )
        return cls(raster, colour, metadata, duration)


@dataclass(frozen=True)
class Picture:
    pages: tuple[Page, ...]
    lossless: bool = True
    bits: int | None = None
    """Of a uint16 picture that was stored with fewer than 16."""
    plays: int = 0
    """How often an animation runs; 0 is for ever."""
    one_scene: bool = False
    """The pages are frames or views that must get the same look."""
    encoding: Any = None
    """How the source was compressed, for the writer of the same format."""
    dropped: tuple[str, ...] = ()
    """Parts of the source that were made for the old exposure."""
    notes: tuple[str, ...] = ()

    @property
    def animated(self) -> bool:
        return len(self.pages) > 1 and self.pages[0].duration is not None
