"""The marker segments of a JPEG file (ITU-T T.81, annex B), and the metadata that they carry."""

import re
import struct

from midtone.errors import DestinationError
from midtone.media.metadata import exif, photoshop, xmp
from midtone.media.picture import Metadata, Page
from midtone.media.profiles import ADOBE_RGB, ColourTags

Segment = tuple[int, bytes]
"""A marker and its payload."""
Header = list[tuple[int, bytes, int]]
"""Each marker up to and including the first scan's, its payload, and where in the file that starts."""

START, END = b"\xff\xd8", b"\xff\xd9"
APP0, APP1, APP2, APP13, APP14, COMMENT, SCAN, RESTART_INTERVAL = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xFE, 0xDA, 0xDD
FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
APP11, _OWN_MARK = 0xEB, b"JPmt"  # see `mark`
MPF, ISO_GAIN_MAP = b"MPF\0", b"urn:iso:std:iso:ts:21496:-1\0"

_JFIF, _ICC = b"JFIF\0", b"ICC_PROFILE\0"
_XMP, _MORE_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_LARGEST = 65533
_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")
_EXTENSION_NAME = re.compile(rb"""HasExtendedXMP\s*(?:=\s*["']|>)\s*(\w{32})""")
_EXTENSION_PIECE = 65400
_STALE = {b"JP": "content credentials", b"FPXR": "preview"}
_OF_GAIN_MAP = (ISO_GAIN_MAP, b"AROT")  # the second is Apple's gain curve


def header(data: bytes, at: int = 0) -> Header:
    """The segments of the picture that starts at `at`."""
    segments = []
    while found := _MARKER.search(data, at):
        start = found.end() + 2
        at = max(found.end() + int.from_bytes(data[found.end() : start]), start)
        segments.append((found[1][0], data[start:at], start))
        if found[1][0] == SCAN:
            return segments
    raise EOFError("it ends before the picture starts")


def pack(segments: list[Segment]) -> bytes:
    """The segments as they are written."""
    if any(len(payload) > _LARGEST for _, payload in segments):
        raise DestinationError("its metadata is too large for JPEG: choose another --format, or --strip")
    return b"".join(struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload for marker, payload in segments)


def of_gain_map(segments: Header) -> tuple[Segment, ...]:
    """The segments of a picture that are true only while its gain map follows it."""
    return tuple((marker, payload) for marker, payload, _ in segments if payload.startswith(_OF_GAIN_MAP))


def _extension(packet: bytes | None, pieces: list[bytes]) -> bytes | None:
    """Extended XMP from its pieces, each of which starts with a name, the whole length and its own offset."""
    name = _EXTENSION_NAME.search(packet or b"")
    return b"".join(piece[40:] for piece in sorted(pieces) if name and piece.startswith(name[1])) or None


def read_metadata(segments: Header) -> tuple[ColourTags, Metadata, list[str]]:
    """The colour tags, the metadata, and the names of what cannot be kept."""
    rest = [(marker, payload) for marker, payload, _ in segments if APP0 <= marker <= COMMENT and marker != APP14]

    def take(wanted: int, signature: bytes = b"") -> list[bytes]:
        taken = [(marker, payload) for marker, payload in rest if marker == wanted and payload.startswith(signature)]
        rest[:] = [segment for segment in rest if segment not in taken]
        return [payload[len(signature) :] for _, payload in taken]

    jfif, *_ = *take(APP0, _JFIF), b""
    block = exif.block(next(iter(take(APP1, exif.SIGNATURE[:5])), None))
    packet = next(iter(take(APP1, _XMP)), None)
    icc = b"".join(part[2:] for part in sorted(take(APP2, _ICC))) or None
    iptc, resources = photoshop.split(b"".join(take(APP13, photoshop.SIGNATURE)))
    text = tuple(("Comment", comment.decode(errors="surrogateescape")) for comment in take(COMMENT))
    take(APP2, MPF), take(APP0, b"JFXX\0"), take(APP11, _OWN_MARK)
    extension = _extension(packet, take(APP1, _MORE_XMP))
    dropped = [name for start, name in _STALE.items() if any(payload.startswith(start) for _, payload in rest)]
    native = [segment for segment in rest if not segment[1].startswith((*_STALE, *_OF_GAIN_MAP))] + [(APP13, resources)]
    unit, x, y = struct.unpack(">BHH", jfif[2:7].ljust(5, b"\0"))
    scale = {1: 1, 2: 2.54}.get(unit)
    dpi = (x * scale, y * scale) if scale and x and y else None
    adobe = not icc and exif.says_adobe_rgb(block)
    colour = ColourTags(gamma=563 / 256, chromaticities=ADOBE_RGB) if adobe else ColourTags(icc=icc)
    return colour, Metadata(block, packet, iptc, text, dpi, tuple(native), extension), dropped


def _pieces(data: bytes, size: int) -> list[bytes]:
    return [data[at : at + size] for at in range(0, len(data), size)]


def _xmp_segments(metadata: Metadata) -> list[Segment]:
    """What outgrows one segment becomes extended XMP (XMP part 3, section 1.1.3.1)."""
    packet, extension = metadata.xmp or b"", metadata.extended_xmp or b""
    if len(_XMP) + len(packet) > _LARGEST:
        packet, extension = xmp.split(xmp.joined(packet, extension) or b"", _LARGEST - len(_XMP))
    more = []
    if name := _EXTENSION_NAME.search(packet):
        for k, piece in enumerate(_pieces(extension, _EXTENSION_PIECE)):
            more.append((APP1, _MORE_XMP + name[1] + struct.pack(">II", len(extension), _EXTENSION_PIECE * k) + piece))
    return [(APP1, _XMP + packet), *more] if packet else []


def with_xmp(segments: Header, metadata: Metadata) -> list[Segment]:
    """The segments with the XMP of `metadata` in place of their own, after JFIF and EXIF."""
    rest = [(marker, payload) for marker, payload, _ in segments if not payload.startswith((_XMP, _MORE_XMP))]
    at = next(k for k, (marker, _) in enumerate(rest) if marker not in (APP0, APP1))
    return [*rest[:at], *_xmp_segments(metadata), *rest[at:]]


def metadata_segments(page: Page, apple_companions: bool = False) -> list[Segment]:
    """The page's metadata and profile. Apple marks the JFIF segment of a file that has its auxiliary images."""
    metadata, segments = page.metadata, list[Segment]()
    if page.raster.colours != 4 and (metadata.dpi or not metadata.exif or apple_companions):
        x, y = (min(max(round(value), 1), 65535) for value in metadata.dpi or (1, 1))
        density = struct.pack(">3B2H2B", 1, 1, bool(metadata.dpi), x, y, 0, 0)
        segments.append((APP0, _JFIF + density + b"AMPF" * apple_companions))
    if metadata.exif:
        segments.append((APP1, exif.SIGNATURE + metadata.exif))
    segments += _xmp_segments(metadata)
    profile = _pieces(page.colour.icc or b"", _LARGEST - len(_ICC) - 2)
    segments += [(APP2, _ICC + bytes([k, len(profile)]) + part) for k, part in enumerate(profile, 1)]
    resources = photoshop.join(metadata.iptc, dict(metadata.native).get(APP13, b""))
    segments += [(APP13, photoshop.SIGNATURE + part) for part in _pieces(resources, 65000)]
    segments += [segment for segment in metadata.native if segment[0] != APP13]
    comments = [value.encode(errors="surrogateescape") for _, value in metadata.text]
    return segments + [(COMMENT, part) for comment in comments for part in _pieces(comment, _LARGEST)]
