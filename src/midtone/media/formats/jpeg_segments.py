"""The marker segments of a JPEG file (ITU-T T.81, annex B), and the metadata that they carry."""

import re
import struct
from collections.abc import Iterator

from midtone.errors import DestinationError
from midtone.media.metadata import exif, photoshop, xmp
from midtone.media.picture import Metadata, Page
from midtone.media.profiles import ADOBE_RGB, ColourTags

Segment = tuple[int, bytes]

START, END = b"\xff\xd8", b"\xff\xd9"
APP0, APP1, APP2, APP13, APP14, COMMENT, SCAN, RESTART_INTERVAL = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xFE, 0xDA, 0xDD
FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
MPF = b"MPF\0"

_JFIF, _ICC = b"JFIF\0", b"ICC_PROFILE\0"
_XMP, _MORE_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_LARGEST = 65533
_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")
_STALE = {
    b"urn:iso:std:iso:ts:21496": "gain map",
    b"AROT": "gain map",
    b"JP": "content credentials",
    b"FPXR": "preview",
}


def header(data: bytes, at: int = 0) -> Iterator[tuple[int, bytes, int]]:
    """Each marker, its payload and where that starts, up to and including the first scan's."""
    while found := _MARKER.search(data, at):
        start = found.end() + 2
        at = max(found.end() + int.from_bytes(data[found.end() : start]), start)
        yield found[1][0], data[start:at], start
        if found[1][0] == SCAN:
            return
    raise EOFError("it ends before the picture starts")


def pack(segments: list[Segment]) -> bytes:
    if any(len(payload) > _LARGEST for _, payload in segments):
        raise DestinationError("its metadata is too large for JPEG: choose another --format, or --strip")
    return b"".join(struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload for marker, payload in segments)


def read_metadata(segments: list[Segment]) -> tuple[ColourTags, Metadata, list[str]]:
    """The colour tags, the metadata, and the names of what cannot be kept."""
    rest = [(marker, payload) for marker, payload in segments if APP0 <= marker <= COMMENT and marker != APP14]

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
    take(APP2, MPF), take(APP0, b"JFXX\0")
    dropped = xmp.companions(packet)
    if any(b"GImage:" in payload or xmp.companions(payload) for _, payload in rest if payload.startswith(_MORE_XMP)):
        dropped += ["depth map"] * bool(take(APP1, _MORE_XMP))
    dropped += [name for start, name in _STALE.items() if any(payload.startswith(start) for _, payload in rest)]
    native = [segment for segment in rest if not segment[1].startswith(tuple(_STALE))] + [(APP13, resources)]
    unit, x, y = struct.unpack(">BHH", jfif[2:7].ljust(5, b"\0"))
    scale = {1: 1, 2: 2.54}.get(unit)
    dpi = (x * scale, y * scale) if scale and x and y else None
    adobe = not icc and exif.says_adobe_rgb(block)
    colour = ColourTags(gamma=563 / 256, chromaticities=ADOBE_RGB) if adobe else ColourTags(icc=icc)
    return colour, Metadata(block, packet, iptc, text, dpi, tuple(native)), dropped


def _pieces(data: bytes, size: int) -> list[bytes]:
    return [data[at : at + size] for at in range(0, len(data), size)]


def _xmp_segments(packet: bytes) -> list[Segment]:
    """A packet that outgrows one segment becomes extended XMP (XMP part 3, section 1.1.3.1)."""
    if len(_XMP) + len(packet) <= _LARGEST:
        return [(APP1, _XMP + packet)]
    from hashlib import md5

    packet = re.sub(rb"<\?xpacket.*?\?>", b"", packet).strip()
    name = md5(packet, usedforsecurity=False).hexdigest().upper().encode()
    pointer = (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        b'<rdf:Description rdf:about="" xmlns:xmpNote="http://ns.adobe.com/xmp/note/" xmpNote:HasExtendedXMP="%s"/>'
        b"</rdf:RDF></x:xmpmeta>" % name
    )
    parts = enumerate(_pieces(packet, 65400))
    more = [(APP1, _MORE_XMP + name + struct.pack(">II", len(packet), 65400 * k) + part) for k, part in parts]
    return [(APP1, _XMP + pointer), *more]


def metadata_segments(page: Page) -> list[Segment]:
    metadata, segments = page.metadata, list[Segment]()
    if page.raster.colours != 4 and (metadata.dpi or not metadata.exif):
        x, y = (min(max(round(value), 1), 65535) for value in metadata.dpi or (1, 1))
        segments.append((APP0, _JFIF + struct.pack(">3B2H2B", 1, 1, bool(metadata.dpi), x, y, 0, 0)))
    if metadata.exif:
        segments.append((APP1, exif.SIGNATURE + metadata.exif))
    if metadata.xmp:
        segments += _xmp_segments(metadata.xmp)
    profile = _pieces(page.colour.icc or b"", _LARGEST - len(_ICC) - 2)
    segments += [(APP2, _ICC + bytes([k, len(profile)]) + part) for k, part in enumerate(profile, 1)]
    resources = photoshop.join(metadata.iptc, dict(metadata.native).get(APP13, b""))
    segments += [(APP13, photoshop.SIGNATURE + part) for part in _pieces(resources, 65000)]
    segments += [segment for segment in metadata.native if segment[0] != APP13]
    comments = [value.encode(errors="surrogateescape") for _, value in metadata.text]
    return segments + [(COMMENT, part) for comment in comments for part in _pieces(comment, _LARGEST)]
