"""JPEG, saved no worse than it came: with the source's own tables and chroma resolution, or finer ones."""

from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np

from midtone.image.colour import RgbSpace
from midtone.image.raster import Raster
from midtone.image.threads import in_parallel, strips
from midtone.media.companions import AuxiliaryImage, Clip
from midtone.media.formats import jpeg_mpf as mpf
from midtone.media.formats import jpeg_scans as scans
from midtone.media.formats import jpeg_segments as segments
from midtone.media.formats import jpeg_trailer
from midtone.media.formats.jpeg_mpf import Part
from midtone.media.formats.jpeg_segments import Header
from midtone.media.gain_maps import GainMap
from midtone.media.metadata import item_directory, xmp
from midtone.media.metadata.directories import Directory
from midtone.media.picture import Admit, Metadata, Page, Picture, as_stored
from midtone.media.profiles import ColourTags, profile_for

QUALITY = 95
"""For a picture that was not a JPEG."""
_COARSEST = 90  # a coarser source is saved at this quality, so that saving adds no visible damage of its own


@dataclass(frozen=True)
class Source:
    """The file that a picture was read from."""

    header: Header
    orientation: int
    trailer: jpeg_trailer.Trailer


def _read_page(data: bytes, header: Header, least: int = 0) -> tuple[Page, list[str], int]:
    """The page, the names of the segments that cannot be kept, and where its bytes end."""
    colour, metadata, dropped = segments.read_metadata(header)
    pixels, end = scans.decode(data, header, least)
    if pixels.shape[2] == 4:  # stored inverted, as Photoshop does
        return Page.of(Raster(np.invert(pixels, out=pixels), colour.ink_space()), colour, metadata), dropped, end
    return Page.of(pixels, colour, metadata), dropped, end


def _read_view(data: bytes, header: Header, long_side: int | None) -> tuple[Page, list[str], int]:
    """The decoder reduces by averaging boxes, so it stops at twice the size that is wanted, for a filter to finish."""
    height, width, _ = scans.frame(header)
    step = max(step for step in (1, 2, 4, 8) if step == 1 or (long_side and max(height, width) >= 2 * step * long_side))
    page, dropped, end = _read_page(data, header, -(-min(height, width) // step) if step > 1 else 0)
    return replace(page, source_shape=(width, height) if page.orientation >= 5 else (height, width)), dropped, end


def read(file: BinaryIO, admit: Admit, long_side: int | None = None) -> Picture:
    """The picture, any further stereo views, and its companions. For a small `long_side` it is decoded reduced."""
    header = segments.header(data := file.read())
    starts = {
        at for kind, at in mpf.index(header)[1:] if at and mpf.is_view(kind) and data.startswith(segments.START, at)
    }
    headers = [header, *(segments.header(data, at) for at in starts)]
    admit(sum(height * width for height, width, _ in map(scans.frame, headers)))
    first, dropped, end = _read_view(data, header, long_side)
    trailer = jpeg_trailer.read(data, header, end, first)
    views = [
        _read_view(part.data, segments.header(part.data), long_side)[0]
        for part in trailer.parts
        if mpf.is_view(part.kind)
    ]
    if len(views) < len(starts):
        raise EOFError("one of its views is incomplete")
    return Picture(
        (first, *views),
        lossless=False,
        one_scene=True,
        encoding=Source(header, first.orientation, trailer),
        companions=tuple(trailer.companions),
        dropped=(*dropped, *trailer.dropped),
        notes=tuple(trailer.notes),
    )


def glance(file: BinaryIO, admit: Admit, least: int) -> tuple[Page, int]:
    """Decoded at down to an eighth of its size, which takes a third of the time; and its true number of pixels."""
    height, width, _ = scans.frame(header := segments.header(data := file.read()))
    admit(height * width)
    return _read_page(data, header, least)[0], height * width


def _coding(header: Header, transposed: bool) -> tuple[list[np.ndarray], int, bool]:
    """Each component's table, the subsampling, and whether it is progressive."""
    from PIL import JpegImagePlugin  # a photo that needs no change is spared Pillow's 25 ms

    # Pillow is shown the coding tables alone, so that odd metadata cannot trouble it.
    coding = [(marker, payload) for marker, payload, _ in header if marker < segments.APP0]
    image = JpegImagePlugin.JpegImageFile(BytesIO(segments.START + segments.pack(coding)))
    tables = [np.reshape(image.quantization[layer[3]], (8, 8)) for layer in image.layer]
    subsampling = max(JpegImagePlugin.get_sampling(image), 0)
    if transposed:  # 4:2:2 would lose its one full direction
        tables, subsampling = [np.minimum(table, table.T) for table in tables], 0 if subsampling == 1 else subsampling
    return tables, subsampling, "progressive" in image.info


def _options(source: Source | None, page: Page, quality: int | None) -> dict[str, Any]:
    from PIL import Image, JpegImagePlugin

    components, tables, subsampling, progressive = page.raster.colours, list[np.ndarray](), 0, False
    if source:
        tables, subsampling, progressive = _coding(source.header, (source.orientation >= 5) != (page.orientation >= 5))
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


def _encode(pixels: np.ndarray, orientation: int, options: dict[str, Any]) -> bytes:
    """Everything from the coding tables to the end marker, for upright pixels that are to be stored so.

    Strips are turned and coded on all cores, with no copy of the whole picture, and joined by restart markers.
    """
    from PIL import Image

    mode = {1: "L", 3: "RGB", 4: "CMYK"}[pixels.shape[2]]
    options = options if mode == "RGB" else options | {"subsampling": 0}
    height, width = pixels.shape[1::-1] if orientation >= 5 else pixels.shape[:2]
    cuts = [slice(0, height)] if options["progressive"] else strips(height, width, 1 << 20, multiple=16)

    def encode(rows: slice) -> tuple[list[segments.Segment], bytes]:
        span = slice(height - rows.stop, height - rows.start) if orientation in (3, 4, 6, 7) else rows
        stored = as_stored(pixels[:, span] if orientation >= 5 else pixels[span], orientation)
        strip = Image.frombytes(mode, (width, len(stored)), stored.data)
        strip.save(buffer := BytesIO(), "JPEG", **options)
        *tables, (marker, scan, at) = segments.header(coded := buffer.getvalue())
        return [*(segment[:2] for segment in tables), (marker, scan)], coded[at + len(scan) : -len(segments.END)]

    headers, runs = zip(*in_parallel(encode, cuts), strict=True)
    *tables, scan = (
        (marker, payload[:1] + height.to_bytes(2) + payload[3:] if marker in segments.FRAMES else payload)
        for marker, payload in headers[0]
        if marker != segments.APP0
    )
    if len(cuts) > 1:
        unit_width, unit_height = ((8, 8), (16, 8), (16, 16))[options["subsampling"]]
        units = -(-width // unit_width) * (cuts[0].stop // unit_height)
        tables.append((segments.RESTART_INTERVAL, units.to_bytes(2)))
    pieces = [piece for k, coded in enumerate(runs) for piece in (coded, bytes([0xFF, 0xD0 + k % 8]))]
    return b"".join([segments.pack([*tables, scan]), *pieces[:-1], segments.END])


def _companion(content: GainMap | AuxiliaryImage, orientation: int) -> Part:
    """A gain map, a depth map or a matte as a JPEG of its own."""
    if isinstance(content, GainMap):
        parameters = content.parameters
        standard = (segments.APP2, segments.ISO_GAIN_MAP + parameters.to_iso())
        metadata = Metadata(xmp=parameters.to_xmp(), native=(standard,))
        icc = (own.icc or profile_for(RgbSpace(matrix=own.space().matrix))) if (own := parameters.colour) else None
    else:
        metadata, icc = Metadata(xmp=item_directory.typed(content.xmp, content.kind)), None
    described = segments.metadata_segments(Page(Raster(content.pixels), ColourTags(icc), metadata))
    coded = _encode(content.pixels, orientation, {"quality": QUALITY, "subsampling": 0, "progressive": False})
    return Part(segments.START + segments.pack(described) + coded, mpf.OTHER)


def _attach(picture: Picture, parts: list[Part], replaced: int | None) -> tuple[bytes | None, list[Part]]:
    """The XMP packet and the parts with the new companions. A new gain map takes the place of part `replaced`."""
    page, clip = picture.pages[0], next((each for each in picture.attachments if isinstance(each, Clip)), Clip(b"", -1))
    gains = [_companion(each, page.orientation) for each in picture.attachments if isinstance(each, GainMap)][:1]
    maps = [_companion(each, page.orientation) for each in picture.attachments if isinstance(each, AuxiliaryImage)]
    if gains and replaced is not None:
        parts = [*parts[:replaced], *gains, *parts[replaced + 1 :]]
    else:
        parts = [*gains, *parts, *maps, Part(clip.data)]  # Ultra HDR wants the gain map first
    gain_map = sum(len(part.data) for part in gains)
    gap = sum(len(part.data) for part in parts[:-1]) - gain_map if clip.data else 0
    packet = item_directory.without_primary_length(page.metadata.xmp)
    return item_directory.announced(packet, "image/jpeg", gain_map, gap, len(clip.data), clip.moment), parts


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    """Write the picture, its further views and its companions."""
    source: Source | None = picture.encoding
    first, *views = picture.pages
    options = _options(source, first, quality)
    trailer = source.trailer if source else jpeg_trailer.Trailer()
    verbatim, parts = picture.verbatim and bool(picture.companions), []
    for part in trailer.parts:
        if mpf.is_view(part.kind) and views:
            page, details = views.pop(0), mpf.attributes(segments.header(part.data))
            described = segments.pack(segments.metadata_segments(page))
            parts.append(
                Part(mpf.view(described, _encode(page.raster.pixels, page.orientation, options), details), part.kind)
            )
        elif verbatim:
            parts.append(part)
    packet, parts = _attach(picture, parts, trailer.gain_map if verbatim else None)
    native = first.metadata.native
    if any(isinstance(content, GainMap) for content in picture.attachments):
        native += ((segments.APP2, segments.ISO_GAIN_MAP + bytes(4)),)  # the standard's version
    elif source and verbatim and trailer.gain_map is not None:
        native += segments.of_gain_map(source.header)
    apple = any(item_directory.APPLE_PIXELS.encode() in part.data[:4096] for part in parts)
    described = segments.pack(
        segments.metadata_segments(replace(first, metadata=replace(first.metadata, xmp=packet, native=native)), apple)
    )
    kind, details = mpf.PRIMARY, Directory(">")
    if source and picture.pages[1:]:
        kind, details = mpf.index(source.header)[0][0], mpf.attributes(source.header)
    file.writelines(mpf.join(described, _encode(first.raster.pixels, first.orientation, options), kind, details, parts))


def with_xmp(data: bytes, edit: xmp.Edit) -> bytes:
    """The file with another XMP packet, and the same coded picture and companions."""
    header = segments.header(data)
    metadata, (_, scan, at) = segments.read_metadata(header)[1], header[-1]
    packet = item_directory.without_primary_length(edit(metadata.xmp))
    start = segments.START + segments.pack(segments.with_xmp(header, replace(metadata, xmp=packet)))
    return mpf.reindexed(header, segments.header(start), start, len(start) - at - len(scan)) + data[at + len(scan) :]
