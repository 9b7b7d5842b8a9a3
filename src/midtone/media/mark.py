"""The mark by which a result is known: a record of digests in a part of the file that other programs pass over.

It holds no name, place or time. docs/batches.md describes its layout.
"""

import hashlib
import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from zlib_ng.zlib_ng import crc32

from midtone.media.catalogue import Format
from midtone.media.formats.boxes import moved_trailer, starts_trailer

_MAGIC = b"midtone\x01"
_RECORD = struct.Struct(">8s8sI8s2s?xII")  # of an even length, as a RIFF chunk must be
_BLANK = _MAGIC.ljust(_RECORD.size, b"\0")
_SAMPLE = 1 << 16  # bytes from each of a file's start, middle and end
_APP0, _APP1, _APP2, _APP11, _SCAN = 0xE0, 0xE1, 0xE2, 0xEB, 0xDA
_BOX = (8 + _RECORD.size).to_bytes(4) + b"free" + _BLANK
_JPEG_BOX = b"JPmt\0\0\0\1" + _BOX  # after its instance and sequence numbers, as in JPEG XT and JUMBF
_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_PADDING = 4096  # bytes that may lie between two segments
_SEGMENT = b"\x18\x53\x80\x67"
_MP_ENTRIES = 0xB002
_BOXED = ("HEIC", "AVIF")


@dataclass(frozen=True)
class Mark:
    """What a result was made from."""

    sample: bytes
    """The `sample_digest` of its sources."""
    checksum: int
    """The `checksum` of its sources."""
    recipe: bytes
    """Eight bytes of a digest of the options."""
    route: bytes
    """Two bytes of a digest of the way from the output folder to the source: too few to recover it from."""
    corrected: bool
    """The picture has had its automatic correction."""


def digest(*parts: bytes) -> bytes:
    """Eight bytes that stand for the parts."""
    return hashlib.sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).digest()[:8]


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(max(start, 0))
    return file.read(count)


def _size(file: BinaryIO) -> int:
    return file.seek(0, os.SEEK_END)


def samples(file: BinaryIO) -> list[bytes]:
    """The start, the middle and the end of a file."""
    size = _size(file)
    return [_read(file, start, _SAMPLE) for start in (0, size // 2, size - _SAMPLE)]


def sample_digest(files: Sequence[BinaryIO]) -> bytes:
    """Tell files apart by their sizes and `samples`, in a time that does not grow with them."""
    return digest(*(part for file in files for part in (_size(file).to_bytes(8), *samples(file))))


def _crc(file: BinaryIO, start: int, stop: int, value: int = 0) -> int:
    for at in range(start, stop, 1 << 20):
        value = crc32(_read(file, at, min(stop - at, 1 << 20)), value)
    return value


def checksum(files: Sequence[BinaryIO]) -> int:
    """The CRC-32 of all their bytes, which notices an edit that `sample_digest` misses."""
    value = 0
    for file in files:
        value = _crc(file, 0, _size(file), value)
    return value


def _segments(file: BinaryIO) -> Iterator[tuple[int, int, int]]:
    """Each marker of a JPEG's header, with the start and the length of its payload, up to the first scan's."""
    at = 2
    while found := _MARKER.search(_read(file, at, _PADDING)):
        yield found[1][0], (start := at + found.end()), (length := max(int.from_bytes(found[2]) - 2, 0))
        if found[1][0] == _SCAN:
            return
        at = start + length


def _boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The type and the start of each top-level box."""
    at, end = 0, _size(file)
    while at + 8 <= end:
        head = _read(file, at, 16)
        yield head[4:8], at
        if (size := int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])) < 8:
            return
        at += size


def _locate(file: BinaryIO, format: Format) -> int | None:
    size = _size(file)
    if format.name == "JPEG":
        places = [start + 16 for marker, start, _ in _segments(file) if marker == _APP11]
    elif format.name in _BOXED:
        places = [start + 8 for kind, start in _boxes(file) if kind == b"free"][::-1]
        places.append(size - _RECORD.size)  # inside a last box that runs to the end of the file
    else:
        places = [size - _RECORD.size - {"PNG": 16, "GIF": 2}.get(format.name, 0)]
    return next((at for at in places if at + _RECORD.size <= size and _read(file, at, len(_MAGIC)) == _MAGIC), None)


def _insert(file: BinaryIO, at: int, data: bytes) -> None:
    rest = _read(file, at, -1)
    file.seek(at)
    file.writelines([data, rest])


def _grow(file: BinaryIO, at: int, layout: str, more: int) -> None:
    """Add to a number that is stored in the file."""
    (number,) = struct.unpack(layout, _read(file, at, struct.calcsize(layout)))
    file.seek(at)
    file.write(struct.pack(layout, number + more))


def _make_room_in_jpeg(file: BinaryIO) -> None:
    """A motion photo is measured from the file's end and further pictures from their index, so this goes before both.

    The index also holds the length of the first picture, which grows.
    """
    segments, segment = list(_segments(file)), struct.pack(">BBH", 0xFF, _APP11, len(_JPEG_BOX) + 2) + _JPEG_BOX
    for marker, start, length in segments:
        if marker == _APP2 and _read(file, start, 4) == b"MPF\0":
            index = _read(file, start + 4, length - 4)
            order = "<" if index[:2] == b"II" else ">"
            (first,) = struct.unpack_from(order + "I", index, 4)
            (count,) = struct.unpack_from(order + "H", index, first)
            for tag, _, _, offset in struct.iter_unpack(order + "HHII", index[first + 2 :][: 12 * count]):
                if tag == _MP_ENTRIES:
                    _grow(file, start + 4 + offset + 4, order + "I", len(segment))
    _insert(file, next(start - 4 for marker, start, _ in segments if marker not in (_APP0, _APP1)), segment)


def _make_room(file: BinaryIO, format: Format) -> None:
    """Add a blank record, wrapped as the format wraps data that a reader need not know."""
    size = _size(file)
    chunk = b"JUNK" + _RECORD.size.to_bytes(4, "little") + _BLANK
    match format.name:
        case "JPEG":
            _make_room_in_jpeg(file)
        case "PNG":  # before IEND; the chunk's name tells editors not to copy it
            _insert(file, size - 12, _RECORD.size.to_bytes(4) + b"miDT" + _BLANK + bytes(4))
        case "GIF":  # an application extension, before the trailer
            _insert(file, size - 1, b"\x21\xff\x0bMIDTONE 1.0" + bytes([_RECORD.size]) + _BLANK + b"\0")
        case "HEIC" | "AVIF":  # a motion photo's clip must stay last
            at = next((start for kind, start in _boxes(file) if starts_trailer(kind, start)), size)
            trailer = moved_trailer(_read(file, at, -1), len(_BOX))
            file.seek(at)
            file.writelines([_BOX, trailer])
        case "MP4" | "MOV" | "JPEG XL":
            _insert(file, size, _BOX)
        case "WebP" | "AVI":
            at = 0
            while (following := at + 8 + int.from_bytes(_read(file, at + 4, 4), "little")) + 8 < size:
                at = following  # a long AVI is a row of RIFF chunks
            _insert(file, size, chunk)
            _grow(file, at + 4, "<I", len(chunk))
        case "MKV" | "WebM":  # a Void element inside the Segment, whose size FFmpeg writes in 8 bytes
            _insert(file, size, void := bytes([0xEC, 0x80 | _RECORD.size]) + _BLANK)
            _grow(file, _read(file, 0, 256).index(_SEGMENT) + len(_SEGMENT), ">Q", len(void))
        case "BMP":
            _insert(file, size, _BLANK)
            _grow(file, 2, "<I", len(_BLANK))
        case _:  # a TIFF is read by offsets, and none points here
            _insert(file, size, _BLANK)


def _own_checksums(file: BinaryIO, format: Format, at: int) -> tuple[int, int]:
    """Of the metadata and of the picture, without the record. Only in a JPEG are the two told apart."""
    if format.name != "JPEG":
        after = at + _RECORD.size + 4 * (format.name == "PNG")  # the chunk's own CRC covers the record
        return 0, _crc(file, after, _size(file), _crc(file, 0, at))
    *_, (_, scan, _) = _segments(file)
    return _crc(file, at + _RECORD.size, scan, _crc(file, 0, at)), _crc(file, scan, _size(file))


def write(file: BinaryIO, format: Format, mark: Mark) -> None:
    """Mark a finished file, which is open for reading and writing. A mark that came with its metadata is replaced."""
    if (at := _locate(file, format)) is None:
        _make_room(file, format)
        at = _locate(file, format)
        assert at is not None
    fields = mark.sample, mark.checksum, mark.recipe, mark.route, mark.corrected, *_own_checksums(file, format, at)
    record = _RECORD.pack(_MAGIC, *fields)
    file.seek(at)
    file.write(record + crc32(b"miDT" + record).to_bytes(4) * (format.name == "PNG"))


def read(file: BinaryIO, format: Format) -> Mark | None:
    """A file's mark, found without decoding it."""
    if (at := _locate(file, format)) is None:
        return None
    return Mark(*_RECORD.unpack(_read(file, at, _RECORD.size))[1:-2])


def is_intact(file: BinaryIO, format: Format, picture_only: bool = False) -> bool:
    """Whether a file is as it was when it was marked. With `picture_only`, a JPEG's metadata may have changed."""
    with suppress(struct.error):
        if (at := _locate(file, format)) is not None:
            then = _RECORD.unpack(_read(file, at, _RECORD.size))[-2:]
            return then[picture_only:] == _own_checksums(file, format, at)[picture_only:]
    return False


def is_corrected(file: BinaryIO, format: Format) -> bool:
    """Whether this is a result of `fix` whose picture nobody has changed since."""
    found = read(file, format)
    return bool(found and found.corrected and is_intact(file, format, picture_only=True))
