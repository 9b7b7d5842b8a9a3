"""JPEG XL, through the `jxl` extra, which reads the profile and the metadata that imagecodecs leaves out."""

from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import imagecodecs
import numpy as np

from midtone import extras
from midtone.image import transfer
from midtone.image.colour import RgbSpace
from midtone.image.conversion import convert
from midtone.image.threads import cores
from midtone.media.formats import jpeg
from midtone.media.formats.boxes import box, boxes
from midtone.media.metadata import exif, xmp
from midtone.media.picture import Admit, Metadata, Page, Picture
from midtone.media.profiles import ColourTags

QUALITY = 95
_FRAME_MILLISECONDS = 100
_EMPTY_CONTAINER = ((b"JXL ", b"\r\n\x87\n"), (b"ftyp", b"jxl \0\0\0\0jxl "))
_RATIOS = (None, 1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)


def _pixel_count(data: bytes) -> int:
    """From the SizeHeader of ISO/IEC 18181-1, since the bindings decode as they open."""
    if not data.startswith(b"\xff\x0a"):
        data = next(part[4 * (name == b"jxlp") :] for name, part in boxes(data) if name in (b"jxlc", b"jxlp"))
    stream = int.from_bytes(data[2:16], "little")

    def take(bits: int) -> int:
        nonlocal stream
        value, stream = stream & (1 << bits) - 1, stream >> bits
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if small else take((9, 13, 18, 30)[take(2)]) + 1

    small = take(1)
    height = side()
    ratio = _RATIOS[take(3)]
    return height * (int(height * ratio) if ratio else side())


def with_xmp(data: bytes, edit: xmp.Edit) -> bytes | None:
    """The file with another XMP packet and the same coded picture.

    None if its packet is compressed, or is needed as it is to rebuild the JPEG that the file was made from.
    """
    parts = [*_EMPTY_CONTAINER, (b"jxlc", data)] if data.startswith(b"\xff\x0a") else list(boxes(data))
    if any(name == b"jbrd" or name + content[:4] == b"brobxml " for name, content in parts):
        return None
    kept = [part for part in parts if part[0] != b"xml "]
    return b"".join(box(*part) for part in [*kept, (b"xml ", edit(dict(parts).get(b"xml ")))])


def read(file: BinaryIO, admit: Admit) -> Picture:
    """Every frame at its own depth. A recompressed JPEG is read as that JPEG."""
    extras.require("jxl", "JPEG XL")
    import pillow_jxl

    admit(_pixel_count(data := file.read()))
    was_jpeg, info, original, icc, found = pillow_jxl.Decoder()(data)
    if was_jpeg:
        return replace(jpeg.read(BytesIO(original), lambda pixels: None), encoding=None)
    channels = info.num_channels + info.has_alpha_channel
    blocks = {bytes(each.box_type): bytes(each.data) for each in found}
    colour = ColourTags(icc=bytes(icc) or None)
    metadata = Metadata(exif.block(blocks.get(b"Exif")), blocks.get(b"xml "))
    frames = imagecodecs.jpegxl_decode(data, numthreads=cores()).reshape(-1, info.height, info.width, channels)
    duration = _FRAME_MILLISECONDS if len(frames) > 1 else None
    pages = tuple(Page.of(frame, colour, metadata, 1, duration) for frame in frames)
    notes = ("the timing of its frames could not be read, and is not kept",) * (len(frames) > 1)
    # No binding tells whether a file is lossless, but a lossy photo never needs this many bits.
    return Picture(pages, lossless=8 * len(data) > 1.2 * frames.size, one_scene=True, notes=notes)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    """Write the frames, without loss if the source had none and no quality is given."""
    extras.require("jxl", "JPEG XL")
    rasters, metadata = [page.raster for page in picture.pages], picture.pages[0].metadata
    if (dtype := rasters[0].pixels.dtype) != np.uint8:  # the encoder tags all deeper pixels as linear
        dtype = np.dtype(np.float32) if dtype.kind == "f" else dtype
        rasters = [convert(raster, RgbSpace(transfer.LINEAR), dtype, raster.colours, True) for raster in rasters]
    lossless = quality == 100 or (picture.lossless and not quality)
    coded = imagecodecs.jpegxl_encode(
        np.stack([raster.pixels for raster in rasters]),
        None if lossless else quality or QUALITY,
        lossless=lossless,
        effort=2 if lossless else 3,
        photometric="gray" if rasters[0].colours == 1 else "rgb",
        planar=False,
        usecontainer=True,
        numthreads=cores(),
    )
    blocks = {b"Exif": metadata.exif and bytes(4) + metadata.exif, b"xml ": metadata.xmp}
    file.writelines([coded, *(box(name, block) for name, block in blocks.items() if block)])
