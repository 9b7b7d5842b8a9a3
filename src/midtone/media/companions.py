"""What a phone stores beside a photo's pixels: a gain map, depth maps and mattes, and a motion photo's clip."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from midtone.media.formats.boxes import spans
from midtone.media.gain_maps import GainMap

GAIN_MAP, DEPTH_MAP, MATTE, EXTRA_PICTURE = "gain map", "depth map", "portrait matte", "extra picture"
CLIP, MAKERS_DATA = "motion photo's video", "maker's data after the picture"

DEPTH_TYPE = "urn:mpeg:hevc:2015:auxid:2"
CLIP_START = re.compile(rb"\0\0\0[\x10-\x7f]ftyp(?:mp4|iso|qt  |3gp|avc1|M4V |MSNV|XAVC)")

_CLIP_BOXES = (b"ftyp", b"moov", b"mdat", b"free", b"skip", b"wide", b"uuid", b"meta", b"moof", b"mfra", b"beam")
_NAMES = {"gainmap": GAIN_MAP, "matte": MATTE, "depth": DEPTH_MAP, "auxid:2": DEPTH_MAP, "disparity": DEPTH_MAP}


@dataclass(frozen=True, eq=False)
class AuxiliaryImage:
    """A depth map or a matte."""

    kind: str
    """The URN by which HEIF names it."""
    pixels: np.ndarray
    """(H, W, C) of uint8, upright."""
    xmp: bytes | None
    """What its values mean."""


@dataclass(frozen=True)
class Clip:
    """The video of a motion photo."""

    data: bytes
    """A whole MP4 file."""
    moment: int
    """When the still was taken, in microseconds from the clip's start, or -1."""


Content = GainMap | AuxiliaryImage | Clip


@dataclass(frozen=True)
class Companion:
    """Something that a source holds beside its pages, not yet decoded."""

    name: str
    """As a note to the user calls it."""
    load: Callable[[], Content] | None = None
    """Decodes it, for a file of another format or size. Without this it can only be copied within its format."""


def auxiliary_name(kind: str) -> str:
    """What to call an auxiliary image of this type."""
    return next((name for mark, name in _NAMES.items() if mark in kind.lower()), EXTRA_PICTURE)


def admit_companion(pixels: int, photo_pixels: int) -> None:
    """Only the photo's size is held against the user's limit, so a companion far larger than it is not decoded."""
    if pixels > max(4 * photo_pixels, 1 << 22):
        raise ValueError("it is larger than the photo")


def clip_in(trailer: bytes, moment: int) -> list[Companion]:
    """The MP4 file, if there is one, among the bytes that follow a still. Every maker wraps it differently."""
    if not (found := CLIP_START.search(trailer)):
        return []

    def load() -> Clip:
        stop, names = found.start(), set[bytes]()
        for name, _, _, end in spans(trailer, stop):
            if name not in _CLIP_BOXES or end > len(trailer) or (name == b"ftyp" and names):
                break
            stop = end
            names.add(name)
        if not names >= {b"moov", b"mdat"}:
            raise EOFError("it is cut short")
        return Clip(trailer[found.start() : stop], moment)

    return [Companion(CLIP, load)]
