"""PNG, still or animated. It is deflated in strips on all cores, since that is nearly all of the cost of saving."""

import struct
from collections.abc import Iterator
from fractions import Fraction
from io import BytesIO
from itertools import count
from typing import BinaryIO

import imagecodecs
import numpy as np
from zlib_ng import zlib_ng as zlib

from midtone.image.threads import in_parallel, strips
from midtone.media.formats.png_chunks import (
    SIGNATURE,
    XMP_CHUNK,
    chunks,
    metadata_chunks,
    pack,
    read_metadata,
    spans,
    xmp_chunk,
)
from midtone.media.metadata import xmp
from midtone.media.picture import Admit, Page, Picture

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
_UP = 2  # the filter that subtracts the row above; on photos it is within 2 % of Paeth's at a fraction of the cost


def read(file: BinaryIO, admit: Admit) -> Picture:
    """A still at its own depth, or the frames of an animation with 8 bits."""
    data = file.read()
    found = list(chunks(data))
    colour, metadata = read_metadata(found)
    dropped = ("content credentials",) * any(name == b"caBX" for name, _ in found)
    if animation := dict(found).get(b"acTL"):
        from PIL.PngImagePlugin import PngImageFile

        from midtone.media.formats.pillow_frames import read_pages

        pages = read_pages(PngImageFile(BytesIO(data)), admit, colour, metadata)
        notes = ("its 16-bit frames were read with 8 bits",) * (found[0][1][8] == 16)
        return Picture(pages, plays=int.from_bytes(animation[4:]), one_scene=True, dropped=dropped, notes=notes)
    width, height = struct.unpack_from(">II", found[0][1])
    admit(width * height)
    return Picture((Page.of(imagecodecs.png_decode(data), colour, metadata),), dropped=dropped)


def with_xmp(data: bytes, edit: xmp.Edit) -> bytes:
    """The file with another XMP packet and the same coded picture."""
    packet = edit(read_metadata(list(chunks(data)))[1].xmp)
    first, *rest = (data[at:stop] for _, at, stop in spans(data) if not data.startswith(XMP_CHUNK, at + 4))
    return b"".join([SIGNATURE, first, pack(*xmp_chunk(packet)), *rest])


def _deflate(pixels: np.ndarray) -> Iterator[bytes]:
    """The pieces of one zlib stream. Each strip ends on a byte, so the next can follow it."""
    height, width, _ = pixels.shape

    def compress(rows: slice) -> tuple[np.ndarray, bytes]:
        stored = pixels[max(rows.start - 1, 0) : rows.stop].astype(pixels.dtype.newbyteorder(">"), copy=False)
        lines = stored.reshape(len(stored), -1).view(np.uint8)
        if rows.start == 0:
            lines = np.concatenate([np.zeros_like(lines[:1]), lines])
        filtered = np.full((len(lines) - 1, lines.shape[1] + 1), _UP, np.uint8)
        np.subtract(lines[1:], lines[:-1], out=filtered[:, 1:])
        compressor = zlib.compressobj(2, wbits=-15)
        ending = zlib.Z_FINISH if rows.stop == height else zlib.Z_SYNC_FLUSH
        return filtered, compressor.compress(filtered.data) + compressor.flush(ending)

    checksum, cuts = 1, strips(height, width, 1 << 18)
    for rows, (filtered, deflated) in zip(cuts, in_parallel(compress, cuts), strict=True):
        checksum = zlib.adler32(filtered.data, checksum)
        yield b"\x78\x5e" * (rows.start == 0) + deflated + checksum.to_bytes(4) * (rows.stop == height)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    """Write a still or an animation, without loss."""
    first = picture.pages[0]
    height, width, channels = first.raster.pixels.shape
    layout = struct.pack(">II2B3x", width, height, 8 * first.raster.pixels.itemsize, _COLOUR_TYPES[channels])
    file.writelines([SIGNATURE, pack(b"IHDR", layout), *(pack(*chunk) for chunk in metadata_chunks(first))])
    if picture.animated:
        file.write(pack(b"acTL", struct.pack(">II", len(picture.pages), picture.plays)))
    sequence = count()
    for page in picture.pages:
        if picture.animated:
            seconds = (page.duration or 0) / 1000
            delay = Fraction(seconds).limit_denominator(int(65535 / max(seconds, 1))).as_integer_ratio()
            file.write(pack(b"fcTL", struct.pack(">3I8x2H2x", next(sequence), width, height, *delay)))
        for piece in _deflate(page.raster.pixels):
            file.write(pack(b"IDAT", piece) if page is first else pack(b"fdAT", next(sequence).to_bytes(4) + piece))
    file.write(pack(b"IEND", b""))
