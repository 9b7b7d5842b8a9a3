"""The chunks of a PNG file (W3C PNG, third edition), and the metadata that they carry."""

import struct
from collections.abc import Iterator

from zlib_ng import zlib_ng as zlib

from midtone import limits
from midtone.errors import TooLargeError
from midtone.media.metadata import exif, photoshop
from midtone.media.picture import Metadata, Page
from midtone.media.profiles import ColourTags

Chunk = tuple[bytes, bytes]

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_XMP, _RAW = "XML:com.adobe.xmp", "Raw profile type "
XMP_CHUNK = b"iTXt" + _XMP.encode() + b"\0"
_COPIED = (b"tIME", b"sRGB", b"oFFs", b"sCAL", b"mDCV")
_METRES_IN_AN_INCH = 0.0254


def spans(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The name of every chunk, and where it starts and ends."""
    at, name = len(SIGNATURE), b""
    while name != b"IEND":
        size, name = struct.unpack_from(">I4s", data, at)
        yield name, at, (at := at + size + 12)


def chunks(data: bytes) -> Iterator[Chunk]:
    """Every chunk, with the picture data left empty."""
    for name, at, stop in spans(data):
        body = memoryview(data)[at + 4 : stop - 4]
        if name == b"IDAT" and zlib.crc32(body) != int.from_bytes(data[stop - 4 : stop]):
            raise ValueError("a checksum does not match")
        yield name, b"" if name in (b"IDAT", b"fdAT") else bytes(body[4:])


def pack(name: bytes, body: bytes) -> bytes:
    """A chunk as it is written, with its length and checksum."""
    return b"".join([len(body).to_bytes(4), name, body, zlib.crc32(body, zlib.crc32(name)).to_bytes(4)])


def _texts(found: list[Chunk]) -> Iterator[tuple[bytes, str, bytes]]:
    """The name, keyword and inflated value of each text and profile chunk."""
    room = limits.MAX_METADATA_BYTES
    for name, body in found:
        keyword, _, value = body.partition(b"\0")
        if name == b"iTXt":
            deflated, value = value[:1] == b"\1", value[2:].split(b"\0", 2)[-1]
        elif deflated := name in (b"zTXt", b"iCCP"):
            value = value[1:]
        elif name != b"tEXt":
            continue
        value = zlib.decompressobj().decompress(value, room + 1) if deflated else value
        if (room := room - len(value)) < 0:
            raise TooLargeError(f"its metadata expands to over {limits.MAX_METADATA_BYTES >> 20} MB")
        yield name, keyword.decode("latin-1"), value


def read_metadata(found: list[Chunk]) -> tuple[ColourTags, Metadata]:
    """The colour tags and the metadata among a file's chunks."""
    single, text = dict(found), []
    blocks = {"exif": single.get(b"eXIf", b"")}
    for name, keyword, value in _texts(found):
        if name == b"iCCP" or keyword == _XMP:
            blocks["icc" if name == b"iCCP" else "xmp"] = value
        elif keyword.startswith(_RAW):  # ImageMagick's way: a name, a length, then the block in hexadecimal
            block = bytes.fromhex(value.lstrip(b"\n").split(b"\n", 2)[-1].decode())
            kind = keyword.removeprefix(_RAW).lower().replace("app1", "exif").replace("icm", "icc")
            blocks[kind] = blocks.get(kind) or block
        elif not keyword.endswith(":Orientation"):
            text.append((keyword, value.decode("utf-8" if name == b"iTXt" else "latin-1", "surrogateescape")))
    iptc = blocks.get("iptc") or blocks.get("8bim")
    iptc = photoshop.split(iptc)[0] if iptc and iptc.startswith(b"8BIM") else iptc
    x, y, metric = struct.unpack(">IIB", single.get(b"pHYs", bytes(9)))
    dpi = (x * _METRES_IN_AN_INCH, y * _METRES_IN_AN_INCH) if metric and x and y else None
    # An upper-case fourth letter marks a chunk that an edit of the pixels makes untrue.
    known = (b"tEXt", b"zTXt", b"iTXt", b"eXIf", b"pHYs")
    native = tuple(
        (name, body) for name, body in found if name in _COPIED or (name[3:].islower() and name not in known)
    )
    metadata = Metadata(exif.block(blocks["exif"]), blocks.get("xmp"), iptc, tuple(text), dpi, native)
    return _colour(single, blocks.get("icc")), metadata


def _colour(single: dict[bytes, bytes], icc: bytes | None) -> ColourTags:
    gamma = int.from_bytes(single.get(b"gAMA", b""))
    white_x, white_y, *primaries = (value / 1e5 for value in struct.unpack(">8I", single.get(b"cHRM", bytes(32))))
    if b"sRGB" in single and abs(gamma - 45455) > 500:
        gamma = 0  # the sRGB chunk overrules it
    return ColourTags(
        icc=icc,
        cicp=(codes[0], codes[1]) if (codes := single.get(b"cICP")) else None,
        gamma=1e5 / gamma if gamma else None,
        chromaticities=(*primaries, white_x, white_y) if white_y else None,
    )


def _text_chunk(keyword: str, value: str) -> Chunk:
    if value.isascii():
        return b"tEXt", keyword.encode("latin-1") + b"\0" + value.encode()
    return b"iTXt", keyword.encode("latin-1") + bytes(5) + value.encode(errors="surrogateescape")


def xmp_chunk(packet: bytes) -> Chunk:
    """The chunk that holds an XMP packet."""
    return b"iTXt", _XMP.encode() + bytes(5) + packet


def metadata_chunks(page: Page) -> Iterator[Chunk]:
    """The chunks of the page's colour tags and metadata."""
    colour, metadata = page.colour, page.metadata
    if colour.cicp:
        yield b"cICP", bytes([*colour.cicp, 0, 1])
    if colour.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(colour.icc)
    if colour.gamma:
        yield b"gAMA", round(1e5 / colour.gamma).to_bytes(4)
    if xy := colour.chromaticities:
        yield b"cHRM", struct.pack(">8I", *(round(1e5 * value) for value in xy[6:] + xy[:6]))
    if metadata.dpi:
        yield b"pHYs", struct.pack(">IIB", *(round(value / _METRES_IN_AN_INCH) for value in metadata.dpi), 1)
    if metadata.exif:
        yield b"eXIf", metadata.exif
    if metadata.xmp:
        yield xmp_chunk(metadata.xmp)
    if resources := photoshop.join(metadata.iptc):
        yield _text_chunk(_RAW + "iptc", f"\niptc\n{len(resources):8}\n{resources.hex()}\n")
    yield from (_text_chunk(keyword, value) for keyword, value in metadata.text)
    yield from metadata.native
