"""A picture: its pixels, upright, and everything about them that must survive an edit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from midtone.image.orientation import upright
from midtone.image.raster import Raster
from midtone.media.companions import Companion, Content
from midtone.media.metadata import exif
from midtone.media.profiles import ColourTags

Admit = Callable[[int], None]
"""A reader calls this with the number of pixels that the header announces, before it decodes any. It may raise."""


def as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Upright pixels (H, W, C) as a file with this EXIF orientation stores them."""
    return upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


@dataclass(frozen=True)
class Metadata:
    """The blocks as the source has them, until `fitting.fit` brings them up to date."""

    exif: bytes | None = None
    """A TIFF structure, starting at its byte order mark."""
    xmp: bytes | None = None
    iptc: bytes | None = None
    text: tuple[tuple[str, str], ...] = ()
    """PNG's keywords and JPEG's comments."""
    dpi: tuple[float, float] | None = None
    native: tuple[tuple[Any, bytes], ...] = ()
    """Further blocks, which only the format that they came in can hold."""
    extended_xmp: bytes | None = None
    """What did not fit into a JPEG's first packet."""


@dataclass(frozen=True)
class Page:
    """One image of a file: a photo, a frame, a page or a view."""

    raster: Raster
    """Always upright."""
    colour: ColourTags = field(default_factory=ColourTags)
    metadata: Metadata = field(default_factory=Metadata)
    duration: float | None = None
    """Milliseconds, for a frame of an animation."""
    orientation: int = 1
    """The EXIF orientation with which the file stores it, and to which its metadata refers."""
    source_shape: tuple[int, ...] | None = None
    """The raster's height and width when it was read."""

    @classmethod
    def of(
        cls,
        raster: Raster | np.ndarray,
        colour: ColourTags,
        metadata: Metadata,
        orientation: int | None = None,
        duration: float | None = None,
    ) -> "Page":
        """Turn stored pixels upright, by their EXIF unless the format has its own `orientation`."""
        if not isinstance(raster, Raster):
            raster = Raster.of(raster, colour.space())
        orientation = orientation or exif.orientation(metadata.exif)
        raster = replace(raster, pixels=np.require(upright(raster.pixels, orientation), requirements="W"))
        return cls(raster, colour, metadata, duration, orientation, raster.pixels.shape[:2])

    @property
    def full_shape(self) -> tuple[int, ...]:
        """The height and the width that its file has."""
        return self.source_shape or self.raster.pixels.shape[:2]

    @property
    def resized(self) -> bool:
        """Whether the raster has another size than it was read with."""
        return self.source_shape not in (None, self.raster.pixels.shape[:2])


@dataclass(frozen=True)
class Picture:
    """All that a file holds."""

    pages: tuple[Page, ...]
    lossless: bool = True
    bits: int | None = None
    """Of a uint16 picture that was stored with fewer than 16."""
    plays: int = 0
    """How often an animation runs; 0 is for ever."""
    one_scene: bool = False
    """The pages are frames or views that must get the same look."""
    encoding: Any = None
    """How the source was compressed and laid out, for the writer of the same format."""
    dropped: tuple[str, ...] = ()
    """Parts of the source that were made for the old exposure."""
    notes: tuple[str, ...] = ()
    companions: tuple[Companion, ...] = ()
    """What the source holds beside its pages."""
    verbatim: bool = False
    """Set by `fitting.fit`: the writer is to copy the companions from `encoding`, byte for byte."""
    attachments: tuple[Content, ...] = ()
    """Set by `fitting.fit`: companions of the first page that the writer is to code anew."""

    @property
    def animated(self) -> bool:
        """Whether the pages are timed frames."""
        return len(self.pages) > 1 and self.pages[0].duration is not None
