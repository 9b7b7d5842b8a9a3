"""BMP. It is written with a version 5 header, the only one that holds alpha and a profile, which Pillow does not do."""

import struct
from typing import BinaryIO

import cv2
import numpy as np
from PIL import BmpImagePlugin

from midtone.media.formats.pillow_frames import read_pages
from midtone.media.picture import Admit, Metadata, Picture
from midtone.media.profiles import ColourTags

_FILE = struct.Struct("<2sI4xI")
_INFO = struct.Struct("<IiiHHIIiiII4I4s48xIII4x")  # BITMAPV5HEADER
_EMBEDDED, _SRGB, _BIT_FIELDS, _PHOTOGRAPHIC = b"DEBM", b"BGRs", 3, 4
_INCHES_IN_A_METRE = 1 / 0.0254


def read(file: BinaryIO, admit: Admit) -> Picture:
    """The picture, with its profile and resolution."""
    size, *_, kind, _, offset, length = _INFO.unpack(file.read(_FILE.size + _INFO.size)[_FILE.size :].ljust(_INFO.size))
    icc = None
    if size == _INFO.size and kind == _EMBEDDED:
        file.seek(_FILE.size + offset)
        icc = file.read(length)
    file.seek(0)
    image = BmpImagePlugin.BmpImageFile(file)
    dpi = image.info.get("dpi", (0, 0))
    return Picture(read_pages(image, admit, ColourTags(icc=icc), Metadata(dpi=dpi if all(dpi) else None)))


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    """Write the picture uncompressed."""
    [page] = picture.pages
    pixels, icc = page.raster.pixels, page.colour.icc or b""
    if code := {3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGBA2BGRA}.get(pixels.shape[2]):
        pixels = cv2.cvtColor(pixels, code)
    height, width, channels = pixels.shape
    rows = np.pad(pixels[::-1].reshape(height, -1), ((0, 0), (0, -width * channels % 4)))
    palette = b"".join(bytes([level, level, level, 0]) for level in range(256 if channels == 1 else 0))
    start = _FILE.size + _INFO.size + len(palette)
    density = [round(value * _INCHES_IN_A_METRE) for value in page.metadata.dpi or (0, 0)]
    layout = (width, height, 1, 8 * channels, _BIT_FIELDS * (channels == 4), rows.size, *density, len(palette) // 4, 0)
    masks = (0xFF0000, 0xFF00, 0xFF, 0xFF000000 * (channels == 4))
    profile = (_EMBEDDED if icc else _SRGB, _PHOTOGRAPHIC, (start + rows.size - _FILE.size) * bool(icc), len(icc))
    header = _FILE.pack(b"BM", start + rows.size + len(icc), start) + _INFO.pack(_INFO.size, *layout, *masks, *profile)
    file.writelines([header, palette, np.ascontiguousarray(rows).data, icc])
