"""What follows a JPEG's picture: further pictures that its index lists, a motion photo's clip, and makers' data.

Clips and makers' data are found from the end of the file, or by adding up lengths. So they keep their order and their
padding, and only the index has to be written again.
"""

import math
import re
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from midtone.image.orientation import upright
from midtone.media import companions
from midtone.media.companions import AuxiliaryImage, Companion, auxiliary_name
from midtone.media.formats import jpeg_mpf as mpf
from midtone.media.formats import jpeg_scans as scans
from midtone.media.formats import jpeg_segments as segments
from midtone.media.formats.jpeg_mpf import Part
from midtone.media.formats.jpeg_segments import END, ISO_GAIN_MAP, START, Header
from midtone.media.gain_maps import APPLE_TYPE, GainMap, Parameters
from midtone.media.metadata import item_directory, xmp
from midtone.media.picture import Page

_PADDING = b"\0\xff"
_GAIN_MAP_MARKS = (item_directory.HDRGM.encode(), APPLE_TYPE.encode(), ISO_GAIN_MAP)
_JPEG_START = re.compile(rb"\xd8\xff[\xdb\xe0-\xef]")  # its first byte is taken for padding
_PREVIEW_LEAD = 64  # cameras put a preview that no index lists this close to the picture's end


@dataclass
class Trailer:
    """The parts that are to be kept, in the order of the file."""

    parts: list[Part] = field(default_factory=list)
    gain_map: int | None = None
    """Which of the parts it is."""
    companions: list[Companion] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _picture_end(data: bytes, at: int) -> int | None:
    """None unless a whole JPEG starts at `at`. An editor may have left the index and removed the pictures."""
    with suppress(EOFError, StopIteration, ValueError, IndexError, struct.error):
        if data.startswith(START, at) and data.startswith(
            END, stop := scans.scans_end(data, segments.header(data, at))
        ):
            return stop + len(END)
    return None


def _decoded(data: bytes, header: Header, photo: Page) -> np.ndarray:
    height, width, _ = scans.frame(header)
    companions.admit_companion(height * width, math.prod(photo.full_shape))
    return upright(scans.decode(data, header)[0], photo.orientation)


def _gain_map(data: bytes, photo: Page) -> GainMap:
    colour, metadata, _ = segments.read_metadata(header := segments.header(data))
    if standard := next((payload for _, payload, _ in header if payload.startswith(ISO_GAIN_MAP)), None):
        parameters = Parameters.from_iso(standard[len(ISO_GAIN_MAP) :], colour)
        if item_directory.APPLE_GAIN_MAP.encode() in (metadata.xmp or b""):
            parameters = parameters.on_apple_curve()
    else:
        parameters = Parameters.from_xmp(metadata.xmp, photo.metadata.exif)
    return GainMap.of(_decoded(data, header, photo), parameters)


def _auxiliary_image(data: bytes, kind: str, photo: Page) -> AuxiliaryImage:
    header = segments.header(data)
    return AuxiliaryImage(kind, _decoded(data, header, photo), segments.read_metadata(header)[1].xmp)


def _companion(data: bytes, photo: Page) -> Companion:
    """What a further picture is, by its own metadata."""
    described = data[: (header := segments.header(data))[-1][2]]
    if any(mark in described for mark in _GAIN_MAP_MARKS):
        return Companion(companions.GAIN_MAP, partial(_gain_map, data, photo))
    with suppress(ValueError):
        [kind] = xmp.Packet(segments.read_metadata(header)[1].xmp).values(
            item_directory.APPLE_PIXELS, "AuxiliaryImageType"
        )
        if (name := auxiliary_name(kind)) != companions.EXTRA_PICTURE:
            kind = companions.DEPTH_TYPE if name == companions.DEPTH_MAP else kind
            return Companion(name, partial(_auxiliary_image, data, kind, photo))
    return Companion(companions.EXTRA_PICTURE)


def read(data: bytes, header: Header, end: int, photo: Page) -> Trailer:
    """Sort out what follows `end`, where the picture `photo` ends."""
    trailer, packet = Trailer(), (photo.metadata.xmp or b"") + (photo.metadata.extended_xmp or b"")
    listed = sorted(mpf.index(header)[1:], key=lambda each: each[1])
    if not listed and item_directory.HDRGM.encode() in packet:  # Ultra HDR's own directory is enough to find it
        listed = [(mpf.OTHER, end)]
    for kind, at in listed:
        if at < end:
            continue
        if (stop := _picture_end(data, at)) is None:
            if data.startswith(START, at) and not mpf.is_preview(kind):
                trailer.notes.append("a picture after the main one, such as its gain map, is cut short: dropped")
                data = data[:at]
            continue
        trailer.parts.append(Part(data[end:at]))
        end = stop
        if mpf.is_preview(kind):
            trailer.dropped.append("preview")
            continue
        trailer.parts.append(part := Part(data[at:stop], kind))
        if not mpf.is_view(kind):
            trailer.companions.append(companion := _companion(part.data, photo))
            if companion.name == companions.GAIN_MAP and trailer.gain_map is None:
                trailer.gain_map = len(trailer.parts) - 1
    rest = data[end:]
    trailer.parts.append(Part(rest))
    unlisted = b"".join(part.data for part in trailer.parts if part.kind is None).lstrip(_PADDING)
    found = companions.clip_in(unlisted and rest, item_directory.moment(packet))
    found += [Companion(companions.DEPTH_MAP)] * item_directory.announces_depth(packet)
    found = found or [Companion(companions.EXTRA_PICTURE)] * item_directory.announces_picture(packet)
    from_phone = trailer.companions or b"Item:Semantic" in packet or unlisted.endswith(b"SEFT")
    if unlisted and not found and not from_phone and _JPEG_START.search(unlisted, 0, _PREVIEW_LEAD):
        trailer.dropped.append("preview")
        trailer.parts = [part for part in trailer.parts if part.kind is not None]
    elif unlisted and not found:
        found = [Companion(companions.MAKERS_DATA)]
    trailer.companions += found
    return trailer
