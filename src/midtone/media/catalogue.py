"""The formats: their names, what each can hold, and how to tell them apart."""

import mmap
import struct
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import BinaryIO

from midtone.errors import UsageError
from midtone.media.metadata.directories import Structure


@dataclass(frozen=True)
class Format:
    """A file format. `holds` lists its abilities by keyword, such as `alpha`, `16` (bits) or `exif`."""

    name: str
    extensions: tuple[str, ...]
    holds: frozenset[str]
    max_side: int = (1 << 31) - 1

    @property
    def is_clip(self) -> bool:
        """Whether it is a video format."""
        return "video" in self.holds

    @property
    def codec(self) -> ModuleType:
        """Imported on first use, so that a JPEG does not wait for the RAW developer to load."""
        return import_module(f"midtone.media.formats.{self.name.lower().replace(' ', '_')}")


def _format(name: str, extensions: str, holds: str, max_side: int = Format.max_side) -> Format:
    return Format(name, tuple(f".{extension}" for extension in extensions.split()), frozenset(holds.split()), max_side)


JPEG = _format(
    "JPEG", "jpg jpeg jpe jfif mpo", "lossy grey cmyk icc exif xmp iptc comment dpi orientation companions", 65500
)
PNG = _format("PNG", "png apng", "16 grey alpha animation icc cicp gamma exif xmp iptc text dpi")
TIFF = _format("TIFF", "tif tiff", "16 float grey cmyk alpha premultiplied spare pages icc exif xmp iptc dpi")
WEBP = _format("WebP", "webp", "lossy alpha animation icc exif xmp", 16383)
AVIF = _format("AVIF", "avif avifs", "lossy 12 grey alpha animation icc cicp exif xmp orientation companions", 32768)
HEIC = _format(
    "HEIC", "heic heif hif", "lossy 12 grey alpha premultiplied pages icc cicp exif xmp orientation companions"
)
BMP = _format("BMP", "bmp dib", "grey alpha icc dpi")
GIF = _format("GIF", "gif", "alpha animation comment", 65535)
JXL = _format("JPEG XL", "jxl", "lossy 16 float grey alpha animation exif xmp", 1 << 30)
RAW = _format(
    "RAW",
    "raw 3fr arw bay cap cr2 cr3 crw cs1 dc2 dcr dcs dng drf erf fff iiq k25 kc2 kdc mdc mef mos mrw nef nrw orf ori "
    "pef pxn raf rdc rw2 rwl sr2 srf srw sti x3f",
    "",
)

MP4 = _format("MP4", "mp4 m4v 3gp 3g2", "video lossy")
MOV = _format("MOV", "mov qt", "video lossy")
MKV = _format("MKV", "mkv", "video lossy")
WEBM = _format("WebM", "webm", "video lossy")
AVI = _format("AVI", "avi", "video lossy")
TS = _format("MPEG-TS", "mts m2ts m2t ts", "video lossy")
MPG = _format("MPEG-PS", "mpg mpeg vob", "video lossy")
WMV = _format("WMV", "wmv asf", "video lossy")

CLIPS = (MP4, MOV, MKV, WEBM, AVI)
SAVED_AS = {RAW: TIFF, TS: MP4, MPG: MP4, WMV: MP4}
"""The formats that are only read, each with the format that its results take by default."""
WRITABLE = (JPEG, PNG, TIFF, WEBP, AVIF, HEIC, BMP, GIF, JXL)
BY_EXTENSION = {extension: each for each in (*WRITABLE, RAW) for extension in each.extensions}
"""The pictures' formats."""
ANY_BY_EXTENSION = BY_EXTENSION | {extension: each for each in (*CLIPS, TS, MPG, WMV) for extension in each.extensions}

_SIGNATURES = {
    JPEG: (b"\xff\xd8\xff",),
    PNG: (b"\x89PNG\r\n\x1a\n",),
    GIF: (b"GIF87a", b"GIF89a"),
    JXL: (b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"),
    RAW: (b"FUJIFILMCCD-RAW", b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"\0MRM", b"II\x1a\0\0\0HEAPCCDR", b"FOVb"),
    MPG: (b"\0\0\1\xba", b"\0\0\1\xb3"),
    WMV: (b"\x30\x26\xb2\x75\x8e\x66\xcf\x11",),
    TIFF: (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
}
_BRANDS = {RAW: (b"crx ",), AVIF: (b"avif", b"avis"), HEIC: (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")}
_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide")
_NOT_CLIPS = (b"M4A ", b"M4B ", b"M4P ", b"mif1", b"msf1", b"jp2 ")
_BMP_HEADERS = (12, 40, 52, 56, 64, 108, 124)
_MAKE, _PHOTOMETRIC, _SUB_DIRECTORIES, _DNG_VERSION = 271, 262, 330, 50706
_SENSOR_DATA = (32803, 34892)  # the photometric values of a colour filter array and of linear raw


def writable(extension: str) -> tuple[Format, str]:
    """The format that `jpg` or `.JPG` names, and the extension with its dot."""
    extension = "." + extension.removeprefix(".")
    if (found := ANY_BY_EXTENSION.get(extension.lower())) is None or found in SAVED_AS:
        choices = ", ".join(each.extensions[0][1:] for each in (*WRITABLE, *CLIPS))
        raise UsageError(f"cannot write {extension} files; the formats are {choices}")
    return found, extension


def _is_raw(file: BinaryIO, extension: str) -> bool:
    """Most RAW files are TIFFs whose first page is a thumbnail, so the whole structure is asked."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data, suppress(struct.error, StopIteration, TypeError):
        structure = Structure(data)
        first = next(structure.chain())
        parts = [first, *(structure.directory(at) for at in first.numbers(_SUB_DIRECTORIES)[:8])]
        return (
            data[8:10] == b"CR"
            or _DNG_VERSION in first.entries
            or any(part.number(_PHOTOMETRIC) in _SENSOR_DATA for part in parts)
            or (_MAKE in first.entries and BY_EXTENSION.get(extension.lower()) is RAW)
        )
    return BY_EXTENSION.get(extension.lower()) is RAW


def _clip(head: bytes, named: Format | None) -> Format | None:
    """MP4 and MOV are one structure, as are MKV and WebM, and each is often saved under the other's name."""
    if head[4:8] in _FIRST_BOXES and (head[8:12] not in _NOT_CLIPS or named in (MP4, MOV)):
        return named if named in (MP4, MOV) else MP4 if head[4:8] == b"ftyp" and head[8:12] != b"qt  " else MOV
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return MKV if named is MKV or b"webm" not in head else WEBM
    return AVI if head[:4] == b"RIFF" and head[8:12] == b"AVI " else None


def _is_transport_stream(file: BinaryIO) -> bool:
    """Its packets start with 0x47 every 188 bytes, or every 192 on a camcorder. A recording may start inside one."""
    head = file.read(8 * 192)
    file.seek(0)
    return any(head[at::size][:7] == b"G" * 7 and head[at + 1] != 0x47 for size in (188, 192) for at in range(size))


def identify(file: BinaryIO, extension: str) -> Format | None:
    """The format by content. The extension only settles what content cannot."""
    head = file.read(64)
    file.seek(0)
    if found := next((each for each, signatures in _SIGNATURES.items() if head.startswith(signatures)), None):
        return RAW if found is TIFF and _is_raw(file, extension) else found
    if head[4:8] == b"ftyp":
        brands = [head[at : at + 4] for at in range(8, min(int.from_bytes(head[:4]), len(head)), 4)]
        if found := next((each for brand in brands for each, known in _BRANDS.items() if brand in known), None):
            return found
    if clip := _clip(head, ANY_BY_EXTENSION.get(extension.lower())):
        return clip
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return WEBP
    if head[:2] == b"BM" and int.from_bytes(head[14:18], "little") in _BMP_HEADERS:
        return BMP
    if _is_transport_stream(file):
        return TS
    return RAW if BY_EXTENSION.get(extension.lower()) is RAW else None  # some cameras write no header
