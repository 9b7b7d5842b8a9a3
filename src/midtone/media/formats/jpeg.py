"""JPEG, saved no worse than it came: with the source's own tables and chroma resolution, or finer ones."""

import re
import struct
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
import simplejpeg

from midtone.errors import SourceError
from midtone.image.raster import Raster
from midtone.image.threads import in_parallel, strips
from midtone.media.formats import jpeg_segments as segments
from midtone.media.formats import jpeg_views as views
from midtone.media.metadata import exif, xmp
from midtone.media.metadata.directories import Directory
from midtone.media.picture import Admit, Page, Picture

QUALITY = 95
"""For a picture that was not a JPEG."""
_COARSEST = 90  # a coarser source is saved at this quality, so that saving adds no visible damage of its own

# What cameras and phones get wrong without harm to the picture. Any other warning means lost data.
_HARMLESS = re.compile(
    r"Invalid SOS parameters|Unknown Adobe color"
    r"|extraneous bytes before marker 0x(?!d[0-79])| \d extraneous bytes before marker 0xd9"
)


@dataclass(frozen=True)
class Encoding:
    header: list[tuple[int, bytes, int]]
    kinds: list[int]
    details: list[Directory]


def _decode(data: bytes, mode: str, least: int) -> np.ndarray:
    decode = partial(simplejpeg.decode_jpeg, data, mode, min_height=least, min_width=least)
    try:
        return decode()
    except ValueError as error:
        padded = "extraneous" in str(error) and data.rstrip(b"\0").removesuffix(segments.END).endswith(bytes(8))
        if not (padded or _HARMLESS.search(str(error))) or segments.END not in data[len(data) // 2 :]:
            raise
        return decode(strict=False)


def _frame(header: list[tuple[int, bytes, int]]) -> tuple[int, int, int]:
    """The height, the width and the number of components."""
    frame = next(payload for marker, payload, _ in header if marker in segments.FRAMES)
    bits, height, width, components = struct.unpack_from(">BHHB", frame)
    if bits != 8:
        raise SourceError(f"midtone does not read {bits}-bit JPEG")
    return height, width, components


def _read_page(data: bytes, least: int = 0) -> tuple[Page, list[str]]:
    header = list(segments.header(data))
    colour, metadata, dropped = segments.read_metadata([(marker, payload) for marker, payload, _ in header])
    components = _frame(header)[2]
    # The decoder is spared the metadata and any stray bytes between segments, over which it would stop.
    coding = [(marker, payload) for marker, payload, _ in header if marker < segments.APP0 or marker == segments.APP14]
    _, scan, at = header[-1]
    coded = b"".join([segments.START, segments.pack(coding), memoryview(data)[at + len(scan) :]])
    pixels = _decode(coded, {1: "GRAY", 4: "CMYK"}.get(components, "RGB"), least)
    if components == 4:  # stored inverted, as Photoshop does
        return Page.of(Raster(np.invert(pixels, out=pixels), colour.ink_space()), colour, metadata), dropped
    return Page.of(pixels, colour, metadata), dropped


def _coding(header: list[tuple[int, bytes, int]]) -> tuple[list[np.ndarray], int, bool]:
    """Each component's table, the subsampling, and whether it is progressive."""
    from PIL import JpegImagePlugin  # a photo that needs no change is spared Pillow's 25 ms

    # Pillow is shown the coding tables alone, so that odd metadata cannot trouble it.
    coding = [(marker, payload) for marker, payload, _ in header if marker < segments.APP0]
    image = JpegImagePlugin.JpegImageFile(BytesIO(segments.START + segments.pack(coding)))
    tables = [np.reshape(image.quantization[layer[3]], (8, 8)) for layer in image.layer]
    subsampling = max(JpegImagePlugin.get_sampling(image), 0)
    block = next((payload for _, payload, _ in header if payload.startswith(exif.SIGNATURE)), None)
    if exif.orientation(exif.block(block)) >= 5:  # turned, 4:2:2 would lose its one full direction
        tables, subsampling = [np.minimum(table, table.T) for table in tables], 0 if subsampling == 1 else subsampling
    return tables, subsampling, "progressive" in image.info


def _multi_picture(header: list[tuple[int, bytes, int]]) -> tuple[bytes, int]:
    return next(((payload, at) for _, payload, at in header if payload.startswith(segments.MPF)), (b"", 0))


def _companions(data: bytes, header: list[tuple[int, bytes, int]], index: list[tuple[int, int]]) -> list[str]:
    """The names of whatever follows the picture, other than views."""
    names = []
    for kind, at in index[1:]:
        if not views.is_view(kind):
            start = data[at : at + 4096]
            named = xmp.companions(start) or ["gain map"] * (b"21496" in start)
            names += ["preview"] if views.is_preview(kind) else named or ["extra picture"]
    end = data.find(segments.END, header[-1][2])
    if data.find(b"ftyp", end) > 0 and re.search(rb"\0\0\0.ftyp", data[end:], re.DOTALL):
        names.append("motion photo's video")
    elif not index and len(data[end:].rstrip(b"\0\xff")) > 1024:
        names.append("data after the picture")
    return names


def read(file: BinaryIO, admit: Admit) -> Picture:
    data = file.read()
    header = list(segments.header(data))
    index = views.index(*_multi_picture(header))
    # An editor may have left the index and removed the pictures.
    index = [(kind, at) for kind, at in index if data.startswith(segments.START, at)]
    shown = index[:1] + [(kind, at) for kind, at in index[1:] if views.is_view(kind)]
    starts = [0, *(at for _, at in shown[1:])]
    headers = [list(segments.header(data, at)) for at in starts]
    admit(sum(height * width for height, width, _ in map(_frame, headers)))
    pages, dropped = zip(*(_read_page(data[at:]) for at in starts), strict=True)
    details = [views.attributes(_multi_picture(each)[0]) for each in headers]
    encoding = Encoding(header, [kind for kind, _ in shown], details)
    lost = (*dropped[0], *_companions(data, header, index))
    return Picture(pages, lossless=False, one_scene=True, encoding=encoding, dropped=lost)


def glance(file: BinaryIO, admit: Admit, least: int) -> tuple[Page, int]:
    """Decoded at down to an eighth of its size, which takes a third of the time; and its true number of pixels."""
    height, width, _ = _frame(list(segments.header(data := file.read())))
    admit(height * width)
    return _read_page(data, least)[0], height * width


def _options(source: Encoding | None, quality: int | None, components: int) -> dict[str, Any]:
    from PIL import Image, JpegImagePlugin

    tables, subsampling, progressive = _coding(source.header) if source else ([], 0, False)
    if source is None or quality:
        quality = quality or QUALITY
        subsampling = subsampling if source else 0 if quality >= 90 else 2
        return {"quality": quality, "subsampling": subsampling, "progressive": progressive}
    Image.new("RGB", (1, 1)).save(blank := BytesIO(), "JPEG", quality=_COARSEST)
    floors = JpegImagePlugin.JpegImageFile(BytesIO(blank.getvalue())).quantization
    tables = [np.minimum(table.ravel(), floors[min(k, 1) * (components == 3)]) for k, table in enumerate(tables)]
    if components == 3:
        tables = [tables[0], np.minimum(tables[1], tables[2])]
    tables = [table.clip(min=1).tolist() for table in tables]
    return {"qtables": tables, "subsampling": subsampling, "progressive": progressive}


def _encode(raster: Raster, options: dict[str, Any]) -> bytes:
    """Everything from the coding tables to the end marker.

    Strips are coded apart, on all cores and with no copy of the whole picture, and joined by restart markers.
    """
    from PIL import Image

    mode = {1: "L", 3: "RGB", 4: "CMYK"}[raster.colours]
    options = options if mode == "RGB" else options | {"subsampling": 0}
    whole = [slice(0, raster.height)]
    cuts = whole if options["progressive"] else strips(raster.height, raster.width, 1 << 20, multiple=16)

    def encode(rows: slice) -> tuple[list[segments.Segment], bytes]:
        strip = Image.frombytes(mode, (raster.width, rows.stop - rows.start), raster.pixels[rows].data)
        strip.save(buffer := BytesIO(), "JPEG", **options)
        *tables, (marker, scan, at) = segments.header(coded := buffer.getvalue())
        return [*(segment[:2] for segment in tables), (marker, scan)], coded[at + len(scan) : -len(segments.END)]

    headers, scans = zip(*in_parallel(encode, cuts), strict=True)
    *tables, scan = (
        (marker, payload[:1] + raster.height.to_bytes(2) + payload[3:] if marker in segments.FRAMES else payload)
        for marker, payload in headers[0]
        if marker != segments.APP0
    )
    if len(cuts) > 1:
        unit_width, unit_height = ((8, 8), (16, 8), (16, 16))[options["subsampling"]]
        units = -(-raster.width // unit_width) * (cuts[0].stop // unit_height)
        tables.append((segments.RESTART_INTERVAL, units.to_bytes(2)))
    pieces = [piece for k, coded in enumerate(scans) for piece in (coded, bytes([0xFF, 0xD0 + k % 8]))]
    return b"".join([segments.pack([*tables, scan]), *pieces[:-1], segments.END])


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    source: Encoding | None = picture.encoding
    options = _options(source, quality, picture.pages[0].raster.colours)
    parts = [(segments.pack(segments.metadata_segments(page)), _encode(page.raster, options)) for page in picture.pages]
    file.writelines(
        views.join(parts, source.kinds, source.details) if source and parts[1:] else [segments.START, *parts[0]]
    )
