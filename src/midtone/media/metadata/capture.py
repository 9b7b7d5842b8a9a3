"""When, with what and at which exposure a photo was taken, from its EXIF block."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from midtone.media.metadata import exif
from midtone.media.metadata.directories import EXIF, Directory

_MODEL, _TAKEN, _FRACTION = 272, 0x9003, 0x9291
_SHUTTER, _APERTURE, _SENSITIVITY = 0x829A, 0x829D, 0x8827


@dataclass(frozen=True)
class Capture:
    """What EXIF says of a shot."""

    camera: str = ""
    time: float | None = None
    """In seconds, by the camera's clock."""
    shutter: float = 0.0
    stops: float | None = None
    """How much light the settings let in, from an arbitrary zero."""


UNKNOWN = Capture()


def _text(directory: Directory, tag: int) -> str:
    return entry.value.decode("latin-1").strip("\0 ") if (entry := directory.entries.get(tag)) else ""


def _ratio(directory: Directory, tag: int) -> float:
    numbers = directory.numbers(tag)
    return abs(numbers[0] / numbers[1]) if len(numbers) == 2 and numbers[1] else 0.0


def read_capture(block: bytes | None) -> Capture:
    """The camera, time and exposure in an EXIF block, with defaults for whatever is missing."""
    main, time = exif.parse(block), None
    details = main.children.get(EXIF, main)
    with suppress(ValueError):  # a camera whose clock was never set writes blanks or zeros
        fraction = _text(details, _FRACTION)
        taken = datetime.strptime(_text(details, _TAKEN), "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC)
        time = taken.timestamp() + (float(f"0.{fraction}") if fraction.isdecimal() else 0)
    shutter = _ratio(details, _SHUTTER)
    light = shutter * (details.number(_SENSITIVITY) or 100) / (_ratio(details, _APERTURE) or 1) ** 2
    return Capture(_text(main, _MODEL), time, shutter, math.log2(light) if light > 0 else None)
