"""Finds where a JPEG's coded picture ends and decodes it. Harmless quirks pass, and missing rows are an error."""

import re
import struct
from contextlib import suppress

import numpy as np
import simplejpeg

from midtone.errors import SourceError
from midtone.media.companions import CLIP_START
from midtone.media.formats import jpeg_segments as segments
from midtone.media.formats.jpeg_segments import END, SCAN, Header

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # any but a stuffed byte, a restart marker and a fill byte
_SAMSUNG_FIELD = re.compile(rb"\0\0..[\x04-\x40]\0\0\0[A-Z][A-Za-z0-9_]{3}", re.DOTALL)  # a type, a length and a name
_PROGRESSIVE = (0xC2, 0xCA)
_HARMLESS = re.compile(r"Unknown Adobe color|extraneous bytes before marker 0x(?!d[0-79])")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
_ALIGNMENT = 9  # bytes that hardware encoders leave after the last block
_LOST_SECTOR = bytes(512)


def frame(header: Header) -> tuple[int, int, int]:
    """The height, the width and the number of components."""
    payload = next(payload for marker, payload, _ in header if marker in segments.FRAMES)
    bits, height, width, components = struct.unpack_from(">BHHB", payload)
    if bits != 8:
        raise SourceError(f"midtone does not read {bits}-bit JPEG")
    return height, width, components


def is_progressive(header: Header) -> bool:
    """Whether the picture comes in scans of rising detail."""
    return any(marker in _PROGRESSIVE for marker, _, _ in header)


def scans_end(data: bytes, header: Header) -> int:
    """Where the end marker is, or failing that the first marker after the last scan, or the end of the data."""
    _, scan, at = header[-1]
    progressive, missing, marker = is_progressive(header), 64 * frame(header)[2], SCAN
    while True:
        if marker == SCAN:
            first, last, approximation = scan[-3:] if progressive else (0, 63, 0)
            missing -= scan[0] * (last - first + 1) * (approximation & 15 == 0)  # coefficients that are now exact
        found = _MARKER.search(data, at + len(scan))
        if missing <= 0 or (found and found[0] == END):
            return found.start() if found else len(data)
        if not found:
            raise EOFError("part of the picture is missing")
        marker, at = found[0][1], found.end() + 2
        scan = data[at : found.end() + int.from_bytes(data[found.end() : at])]


def _is_sound(coded: bytes, spare: int) -> bool:
    """Whether bytes to spare at the end are only junk, and not the sign of damage that put the decoder out of step.

    libjpeg passes over a block with more than 64 coefficients, which garbage soon yields. FFmpeg does not.
    """
    import av

    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode"}
    with suppress(av.FFmpegError):
        return _LOST_SECTOR not in coded[:-spare] and bool(decoder.decode(av.Packet(coded)))
    return False


def decode(data: bytes, header: Header, least: int = 0) -> tuple[np.ndarray, int]:
    """The pixels (H, W, 1, 3 or 4) of uint8, reduced towards `least` a side; and where the picture's bytes end."""
    # The decoder is spared the metadata and any stray bytes between segments, over which it would stop.
    *tables, (_, scan, at) = header
    coding = [(marker, payload) for marker, payload, _ in tables if marker < segments.APP0 or marker == segments.APP14]
    # Some phones leave zeros in the fields that only a progressive scan uses.
    coding.append((SCAN, scan if is_progressive(header) else scan[:-3] + b"\0\x3f\0"))
    start, stop = at + len(scan), scans_end(data, header)
    mode = {1: "GRAY", 4: "CMYK"}.get(frame(header)[2], "RGB")

    def coded(stop: int) -> bytes:
        return b"".join([segments.START, segments.pack(coding), memoryview(data)[start:stop], END])

    def attempt(stop: int, strict: bool = True) -> np.ndarray:
        return simplejpeg.decode_jpeg(coded(stop), mode, min_height=least, min_width=least, strict=strict)

    ended = data.startswith(END, stop)
    end = stop + len(END) * ended
    try:
        return attempt(stop), end
    except ValueError as error:
        if ended and _HARMLESS.search(str(error)):
            return attempt(stop, strict=False), end
        if not _LEFT_OVER.search(str(error)):
            raise
    # There were bytes to spare. A trailer or padding would also decode as rows, and hide that some are missing, so
    # the picture must be whole without them.
    if trailers := [
        found.start() for each in (_SAMSUNG_FIELD, CLIP_START) if (found := each.search(data, start, stop + 64))
    ]:
        end = stop = min(*trailers, stop)
    padding = stop - start - len(data[start:stop].rstrip(data[stop - 1 : stop]))
    stop -= max(padding - 2, 0)  # the last block may end in the same byte
    try:
        return attempt(stop), end
    except ValueError as error:
        spare = _LEFT_OVER.search(str(error))
        if not spare or (int(spare[1]) > _ALIGNMENT and not _is_sound(coded(stop), int(spare[1]))):
            raise
        return attempt(stop, strict=False), end
