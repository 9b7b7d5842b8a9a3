"""TIFF: every page, at any depth. It is written here, because no library puts EXIF into a 16-bit one."""

import mmap
import struct
from fractions import Fraction
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from midtone.errors import DestinationError, SourceError
from midtone.image import transfer
from midtone.image.colour import RgbSpace
from midtone.image.ranges import finite, full_scale, widen
from midtone.image.raster import Alpha, Raster
from midtone.image.threads import cores, in_parallel, strips
from midtone.media.metadata import directories, exif, photoshop, xmp
from midtone.media.metadata.directories import BYTE, LONG, RATIONAL, SHORT, UNDEFINED, Directory, Entry, Structure
from midtone.media.picture import Admit, Metadata, Page, Picture
from midtone.media.profiles import ColourTags

_XMP, _IPTC, _RESOURCES, _ICC, _LAYERS, _SUB_DIRECTORIES = 700, 33723, 34377, 34675, 37724, 330
# Tags that describe how the pixels are stored, or that the writer fills in from elsewhere. All others are carried.
_LAYOUT = {*range(254, 269), 273, *range(277, 285), *range(288, 294), 296, 301, *range(317, 348), *range(512, 533)}
_LAYOUT |= {_XMP, _IPTC, _RESOURCES, _ICC, _LAYERS, 32997, 32998}
_PLAIN, _DEFLATE, _JPEG = 1, 8, (6, 7)
_ALPHAS = {EXTRASAMPLE.ASSOCALPHA: Alpha.PREMULTIPLIED, EXTRASAMPLE.UNASSALPHA: Alpha.STRAIGHT}


def _value(directory: Directory, tag: int) -> bytes | None:
    return directory.entries[tag].value if tag in directory.entries else None


def _from_lab(pixels: np.ndarray) -> np.ndarray:
    """Lightness is unsigned, and a* and b* are signed (TIFF 6.0, section 23)."""
    white = full_scale(pixels.dtype)
    lab = np.dstack(
        [pixels[..., 0] * (100 / white), pixels[..., 1:3].view(f"i{pixels.itemsize}") * (256 / (white + 1))]
    )
    rgb = cv2.cvtColor(lab.astype(np.float32), cv2.COLOR_Lab2RGB)
    return np.dstack([np.rint(white * rgb).astype(pixels.dtype), pixels[..., 3:]])


def _pixels(page: tifffile.TiffPage, size: int) -> np.ndarray:
    """(H, W, C) of grey, RGB or CMYK, at full scale."""
    if any(at + length > size for at, length in zip(page.dataoffsets, page.databytecounts, strict=True)):
        raise EOFError("part of the picture is missing")
    if page.dtype is None or page.dtype.kind not in "buf" or (page.dtype.kind == "u" and page.dtype.itemsize > 2):
        raise SourceError(f"its samples are {page.dtype}, for which TIFF does not say what white is")
    planes, _, height, width, interleaved = page.shaped
    stored = page.asarray(maxworkers=cores()).reshape(planes, height, width, interleaved)
    pixels = np.moveaxis(stored, 0, 2).reshape(height, width, -1)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        return np.dstack([palette[pixels[..., 0].astype(np.intp)], pixels[..., 1:].astype(np.uint8)])
    if page.photometric == PHOTOMETRIC.CIELAB and pixels.dtype.kind == "u":
        return _from_lab(pixels)
    if pixels.dtype.kind != "f":
        pixels = widen(pixels, page.bitspersample)
    if page.photometric == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in page.tags:
        pixels[..., 0] = full_scale(pixels.dtype) - pixels[..., 0]
    elif page.photometric > PHOTOMETRIC.SEPARATED and not (
        page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG
    ):
        raise SourceError(f"midtone does not read {PHOTOMETRIC(page.photometric).name} TIFF: save it as RGB")
    return pixels


def _read_page(page: tifffile.TiffPage, directory: Directory, size: int, notes: list[str]) -> Page:
    pixels, colour = _pixels(page, size), ColourTags(icc=_value(directory, _ICC))
    if page.photometric == PHOTOMETRIC.CIELAB:
        colour = ColourTags()
        notes.append("its Lab colours were converted to sRGB")
    space = colour.ink_space() if page.photometric == PHOTOMETRIC.SEPARATED else colour.space()
    if pixels.dtype.kind == "f" and not colour.icc:
        # Values above white come from renderers and HDR merges, which are linear; the rest from scripts.
        linear = finite(pixels[::4, ::4]).max() > 1.05
        space = RgbSpace(transfer.LINEAR) if linear else space
        notes.append(f"it has float values and no profile: taken as {'linear light' if linear else 'sRGB'}")
    raster = Raster(pixels, space)
    if pixels.shape[2] > raster.colours:
        kind = next(iter(page.extrasamples), EXTRASAMPLE.UNASSALPHA)  # OpenCV does not declare its alpha
        raster = Raster(pixels, space, _ALPHAS.get(EXTRASAMPLE(kind), Alpha.NONE))
    iptc, resources = photoshop.split(_value(directory, _RESOURCES) or b"")
    metadata = Metadata(
        exif=exif.build(directory, set(directory.entries) - _LAYOUT - {exif.ORIENTATION}),
        xmp=_value(directory, _XMP),
        iptc=_value(directory, _IPTC) or iptc,
        dpi=exif.dpi(directory),
        native=((_RESOURCES, resources),),
    )
    orientation = directory.number(exif.ORIENTATION)
    return Page.of(raster, colour, metadata, orientation if orientation in range(1, 9) else 1)


def read(file: BinaryIO, admit: Admit) -> Picture:
    """Every page at its own depth, without the reduced ones."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        chain, size = list(Structure(data).chain()), len(data)
    with tifffile.TiffFile(file, is_ome=False, is_lsm=False, is_ndpi=False, is_scanimage=False) as tiff:
        found = [(page.aspage(), directory) for page, directory in zip(tiff.pages, chain, strict=True)]
        full = [(page, directory) for page, directory in found if not page.is_reduced] or found[:1]
        admit(sum(page.imagelength * page.imagewidth * max(1, page.samplesperpixel // 4) for page, _ in full))
        notes: list[str] = []
        pages = tuple(_read_page(page, directory, size, notes) for page, directory in full)
    dropped = ["preview"] * (len(full) < len(found) or _SUB_DIRECTORIES in chain[0].entries)
    dropped += ["layers"] * (_LAYERS in chain[0].entries)
    compression = _PLAIN if full[0][0].compression == _PLAIN else _DEFLATE
    return Picture(pages, encoding=compression, dropped=tuple(dropped), notes=tuple(notes))


def with_xmp(data: bytes, edit: xmp.Edit) -> bytes | None:
    """The file with another XMP packet: that and a new first directory are appended. None for BigTIFF."""
    structure = Structure(data)
    first, order = next(structure.chain()), structure.order
    packet = edit(_value(first, _XMP))
    version, at = struct.unpack_from(order + "HI", data, 2)
    if version != 42 or len(data) + len(packet) >= (1 << 32) - (1 << 20):
        return None
    start, packet = len(data) + len(data) % 2, packet + b" " * (len(packet) % 2)
    rows = {struct.unpack_from(order + "H", data, k)[0]: data[k : k + 12] for k in range(at + 2, first.link, 12)}
    rows[_XMP] = struct.pack(order + "HHII", _XMP, BYTE, len(packet), start)
    table = [
        struct.pack(order + "H", len(rows)),
        *(row for _, row in sorted(rows.items())),
        data[first.link : first.link + 4],
    ]
    return b"".join(
        [directories.header(order, start + len(packet)), memoryview(data)[8:], bytes(len(data) % 2), packet, *table]
    )


def _describe(page: Page, order: directories.Order) -> Directory:
    """The page's directory, but for where and how its strips are stored."""
    raster, metadata = page.raster, page.metadata
    directory = exif.parse(metadata.exif)
    if directory.order != order:
        directory = Directory(order)
    directory.entries = {tag: entry for tag, entry in directory.entries.items() if tag not in _LAYOUT}
    channels = raster.pixels.shape[2]
    directory.set(256, LONG, raster.width)
    directory.set(257, LONG, raster.height)
    directory.set(258, SHORT, *[8 * raster.pixels.itemsize] * channels)
    directory.set(262, SHORT, {1: PHOTOMETRIC.MINISBLACK, 3: PHOTOMETRIC.RGB, 4: PHOTOMETRIC.SEPARATED}[raster.colours])
    directory.set(277, SHORT, channels)
    if extra := channels - raster.colours:
        kind = next((code for code, alpha in _ALPHAS.items() if alpha is raster.alpha), EXTRASAMPLE.UNSPECIFIED)
        directory.set(338, SHORT, kind, *[EXTRASAMPLE.UNSPECIFIED] * (extra - 1))
    if raster.pixels.dtype.kind == "f":
        directory.set(339, SHORT, *[tifffile.SAMPLEFORMAT.IEEEFP] * channels)
    dpi = metadata.dpi or exif.dpi(exif.parse(metadata.exif))
    for tag, value in zip((exif.X_RESOLUTION, exif.Y_RESOLUTION), dpi or (1, 1), strict=True):
        directory.set(tag, RATIONAL, *Fraction(min(value, 1e6)).limit_denominator(1000).as_integer_ratio())
    directory.set(exif.RESOLUTION_UNIT, SHORT, tifffile.RESUNIT.INCH if dpi else tifffile.RESUNIT.NONE)
    iptc = metadata.iptc and metadata.iptc + bytes(-len(metadata.iptc) % 4)
    blocks = [(_XMP, BYTE, metadata.xmp), (_IPTC, LONG, iptc), (_ICC, UNDEFINED, page.colour.icc)]
    blocks += [(tag, BYTE, block) for tag, block in metadata.native]
    directory.entries |= {tag: Entry(kind, block) for tag, kind, block in blocks if block}
    return directory


def _write_strips(file: BinaryIO, pixels: np.ndarray, directory: Directory, compression: int) -> None:
    predict = compression == _DEFLATE and pixels.dtype.kind != "f"

    def encode(rows: slice) -> memoryview:
        strip = imagecodecs.delta_encode(pixels[rows], axis=1) if predict else pixels[rows]
        stored = strip.astype(pixels.dtype.newbyteorder(directory.order), copy=False).reshape(-1).view(np.uint8)
        return memoryview(imagecodecs.deflate_encode(stored.tobytes(), 1)) if compression == _DEFLATE else stored.data

    cuts = strips(pixels.shape[0], pixels.shape[1], 1 << 17)
    offsets, lengths = [], []
    for strip in in_parallel(encode, cuts) if compression == _DEFLATE else map(encode, cuts):
        offsets.append(file.tell())
        lengths.append(file.write(strip))
    file.write(bytes(file.tell() % 2))
    directory.set(259, SHORT, compression)
    directory.set(273, LONG, *offsets)
    directory.set(278, LONG, cuts[0].stop)
    directory.set(279, LONG, *lengths)
    if predict:
        directory.set(317, SHORT, tifffile.PREDICTOR.HORIZONTAL)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    """Write every page in strips. The file must be seekable."""
    order = exif.parse(picture.pages[0].metadata.exif).order  # a maker note is in its block's byte order
    pages = [_describe(page, order) for page in picture.pages]
    lead, maker_note_at = exif.start_of_file(pages[0])
    file.write(bytes(8) + lead)
    try:
        for page, directory in zip(picture.pages, pages, strict=True):
            _write_strips(file, page.raster.pixels, directory, picture.encoding or _DEFLATE)
        first = file.tell()
        for directory in pages:
            at, pinned = file.tell(), maker_note_at if directory is pages[0] else None
            following = 0 if directory is pages[-1] else at + len(directory.pack(at, 0, pinned))
            file.write(directory.pack(at, following, pinned))
    except struct.error as error:
        raise DestinationError("the result would pass TIFF's limit of 4 GB: choose another --format") from error
    file.seek(0)
    file.write(directories.header(order, first))
