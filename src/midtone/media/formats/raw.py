"""Camera RAW and DNG, developed with the camera's white balance and no automatic brightening."""

import struct
from contextlib import suppress
from typing import BinaryIO

import rawpy

from midtone.errors import SourceError
from midtone.image.colour import SRGB
from midtone.media.metadata import directories, exif
from midtone.media.picture import Admit, Metadata, Page, Picture
from midtone.media.profiles import ColourTags, profile_for

_XMP, _IPTC = 700, 33723
_SENSOR_PATTERN = 0xA302
_CR3_BOXES = (b"CMT1", b"CMT2", b"CMT4")


def _directory(data: bytes) -> directories.Directory:
    """The main directory. Most makers start the file with it; Canon's CR3 and Fujifilm's RAF embed it."""
    if data[4:8] == b"ftyp":
        main, details, gps = (exif.parse(data[(at := data.find(box) + 4) : at + (1 << 16)]) for box in _CR3_BOXES)
        main.children = {
            tag: child for tag, child in ((directories.EXIF, details), (directories.GPS, gps)) if child.entries
        }
        return main
    if data.startswith((b"II", b"MM")):
        with suppress(struct.error, StopIteration):
            return next(directories.Structure(data).chain())
    at = data.find(exif.SIGNATURE, 0, 1 << 16)
    return exif.parse(exif.block(data[at : at + (1 << 16)]))


def read(file: BinaryIO, admit: Admit) -> Picture:
    main = _directory(file.read())
    file.seek(0)
    try:
        with rawpy.imread(file) as raw:
            admit(raw.sizes.width * raw.sizes.height)
            # The gamma is sRGB's curve in LibRaw's terms. LibRaw also turns the picture upright.
            pixels = raw.postprocess(use_camera_wb=True, no_auto_bright=True, output_bps=16, gamma=(2.4, 12.92))
    except rawpy.LibRawFileUnsupportedError as error:
        raise SourceError("this RAW file is damaged, or from a camera that LibRaw does not know") from error
    if directories.EXIF in main.children:
        main.children[directories.EXIF].entries.pop(_SENSOR_PATTERN, None)
    xmp, iptc = (entry.value if (entry := main.entries.get(tag)) else None for tag in (_XMP, _IPTC))
    colour = ColourTags(icc=profile_for(SRGB, grey=pixels.shape[2] == 1))
    return Picture((Page.of(pixels, colour, Metadata(exif.build(main, exif.CAPTIONS), xmp, iptc), orientation=1),))
