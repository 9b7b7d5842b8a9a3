"""Canon's CRW files, which keep their metadata in nested heaps (CIFF 1.0) and have no EXIF."""

import math
import struct
from collections.abc import Iterator
from datetime import UTC, datetime

from midtone.media.metadata.directories import EXIF, MAKER_NOTE, RATIONAL, SHORT, UNDEFINED, Directory, Entry

SIGNATURE = b"II\x1a\0\0\0HEAPCCDR"

_IN_RECORD, _HEAPS = 0x4000, (0x2800, 0x3000)
_MAKE_AND_MODEL, _FIRMWARE, _OWNER, _TIME, _SETTINGS, _SHOT = 0x080A, 0x080B, 0x0810, 0x180E, 0x102D, 0x102A
# Later cameras keep the same records in their maker note, under these tags.
_NOTE_TAGS = {_SETTINGS: 1, 0x1029: 2, _SHOT: 4, 0x1033: 15, 0x1038: 18}
_NOTE_TEXTS = {0x0815: 6, _FIRMWARE: 7, _OWNER: 9}
_NOTE_AT, _ASCII, _SIGNED_RATIONAL = 8, 2, 10
_MAKE, _MODEL, _SHUTTER, _APERTURE, _TAKEN, _BIAS = 271, 272, 0x829A, 0x829D, 0x9003, 0x9204
_THIRDS = {12: 32 / 3, 20: 64 / 3}  # Canon counts a stop as 32, and rounds thirds to these


def _records(heap: bytes, depth: int = 0) -> Iterator[tuple[int, bytes]]:
    """Each record's tag and value. A heap ends with the offset of its table."""
    table = int.from_bytes(heap[-4:], "little")
    count = min(int.from_bytes(heap[table : table + 2], "little"), (len(heap) - table - 2) // 10, 64)
    for at in range(table + 2, table + 2 + 10 * count, 10):
        tag, size, offset = struct.unpack_from("<HII", heap, at)
        if tag & _IN_RECORD:
            yield tag & ~_IN_RECORD, heap[at + 2 : at + 10]
        elif tag & 0x3800 in _HEAPS and depth < 3 and size < 1 << 16:
            yield from _records(heap[offset : offset + size], depth + 1)
        elif size < 1 << 16:
            yield tag, heap[offset : offset + size]


def _text(value: bytes) -> Entry:
    return Entry(_ASCII, value.partition(b"\0")[0] + b"\0")


def _stops(value: int) -> float:
    whole, rest = divmod(abs(value), 32)
    return math.copysign(whole + _THIRDS.get(rest, rest) / 32, value)


def exposure_time(seconds: float) -> tuple[int, int]:
    """The fraction that a camera would show."""
    return (1, round(1 / seconds)) if seconds < 0.3 else (round(10 * seconds), 10)


def read_directory(data: bytes) -> Directory:
    """The camera, the date, the exposure and Canon's own settings, as EXIF would hold them."""
    records = dict(_records(data[int.from_bytes(data[2:6], "little") :]))
    details, note = Directory("<"), Directory("<")
    main = Directory("<", children={EXIF: details})
    make, _, model = records.get(_MAKE_AND_MODEL, b"").partition(b"\0")
    main.entries = {tag: _text(value) for tag, value in ((_MAKE, make), (_MODEL, model)) if value}
    if seconds := int.from_bytes(records.get(_TIME, b"")[:4], "little"):
        details.entries[_TAKEN] = _text(datetime.fromtimestamp(seconds, UTC).strftime("%Y:%m:%d %H:%M:%S").encode())
    shot = struct.unpack_from("<23h", records.get(_SHOT, b"").ljust(46, b"\0"))
    details.set(_BIAS, _SIGNED_RATIONAL, round(6 * _stops(shot[6])), 6)
    if 0 < (aperture := _stops(shot[21])) < 16:
        details.set(_APERTURE, RATIONAL, round(10 * 2 ** (aperture / 2)), 10)
        details.set(_SHUTTER, RATIONAL, *exposure_time(2 ** -min(max(_stops(shot[22]), -16), 16)))
    note.entries = {tag: Entry(SHORT, records[record]) for record, tag in _NOTE_TAGS.items() if record in records}
    note.entries |= {tag: _text(records[record]) for record, tag in _NOTE_TEXTS.items() if record in records}
    details.entries[MAKER_NOTE] = Entry(UNDEFINED, note.pack(_NOTE_AT), _NOTE_AT)
    return main
