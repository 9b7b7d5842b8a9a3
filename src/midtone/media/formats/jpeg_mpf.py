"""The multi-picture format (CIPA DC-007), in which a JPEG holds stereo views, previews, gain maps or depth maps."""

import struct
from contextlib import suppress
from typing import NamedTuple

from midtone.media.formats.jpeg_segments import APP2, MPF, START, Header, pack
from midtone.media.metadata.directories import LONG, UNDEFINED, Directory, Entry, Structure, header

PRIMARY, OTHER = 0x030000, 0
"""Picture types."""

_VERSION, _COUNT, _ENTRIES = 0xB000, 0xB001, 0xB002
_VIEW, _PREVIEW = 0x02, 0x01  # the classes of picture type
_DEPENDENT = 0xC0000000  # flags that tie a picture to its previews
_ROW = "IIIHH"  # the type, the size, the offset, and two dependent pictures


class Part(NamedTuple):
    """Bytes that follow the first picture."""

    data: bytes
    kind: int | None = None
    """The picture type, if the index lists it."""


def _segment(segments: Header) -> tuple[Structure, int]:
    """The segment's structure, and the place in the file that its offsets count from."""
    payload, at = next((payload, at) for marker, payload, at in segments if marker == APP2 and payload.startswith(MPF))
    return Structure(payload[len(MPF) :]), at + len(MPF)


def index(segments: Header) -> list[tuple[int, int]]:
    """The type and the place in the file of each picture."""
    with suppress(struct.error, StopIteration, KeyError):
        structure, origin = _segment(segments)
        rows = struct.iter_unpack(structure.order + _ROW, next(structure.chain()).entries[_ENTRIES].value)
        return [(kind & ~_DEPENDENT, offset and origin + offset) for kind, _, offset, _, _ in rows]
    return []


def is_view(kind: int | None) -> bool:
    """Whether pictures of this type are stereo views or a panorama's frames."""
    return (kind or 0) >> 16 & 0xFF == _VIEW


def is_preview(kind: int | None) -> bool:
    """Whether pictures of this type are reduced copies of the first."""
    return (kind or 0) >> 16 & 0xFF == _PREVIEW


def attributes(segments: Header) -> Directory:
    """A view's number, baseline and angles, which are the last directory of its segment."""
    last = Directory(">")
    with suppress(struct.error, StopIteration, ValueError):
        *_, last = _segment(segments)[0].chain()
    return Directory(last.order, {tag: entry for tag, entry in last.entries.items() if tag not in (_COUNT, _ENTRIES)})


def view(metadata: bytes, coded: bytes, details: Directory) -> bytes:
    """A further view, from its metadata segments, its coded picture and its attributes."""
    return START + metadata + pack([(APP2, MPF + header(details.order, 8) + details.pack(8))]) + coded


def join(metadata: bytes, coded: bytes, kind: int, details: Directory, parts: list[Part]) -> list[bytes]:
    """The pieces of a file: the first picture, of type `kind` and with an index if one is needed, then the parts."""
    if all(part.kind is None for part in parts):
        return [START, metadata, coded, *(part.data for part in parts)]
    order, origin = details.order, len(START + metadata) + 4 + len(MPF)

    def segment(length: int) -> bytes:
        rows, at = [(kind, length, 0)], length
        for part in parts:
            rows += [(part.kind, len(part.data), at - origin)] if part.kind is not None else []
            at += len(part.data)
        entries = b"".join(struct.pack(order + _ROW, *row, 0, 0) for row in rows)
        table = Directory(order, {_VERSION: Entry(UNDEFINED, b"0100"), _ENTRIES: Entry(UNDEFINED, entries)})
        table.set(_COUNT, LONG, len(rows))
        following = 8 + len(table.pack(8)) if is_view(kind) else 0
        body = table.pack(8, following) + (details.pack(following) if following else b"")
        return pack([(APP2, MPF + header(order, 8) + body)])

    length = len(START + metadata + segment(origin)) + len(coded)
    return [START, metadata, segment(length), coded, *(part.data for part in parts)]


def reindexed(old: Header, new: Header, start: bytes, growth: int) -> bytes:
    """The `start` of a file with its index made right, after its header has changed and grown by `growth` bytes."""
    patched = bytearray(start)
    with suppress(struct.error, StopIteration, KeyError):
        (structure, origin), before = _segment(new), _segment(old)[1]
        entry, row = next(structure.chain()).entries[_ENTRIES], struct.Struct(structure.order + _ROW)
        for k, (kind, size, offset, *dependents) in enumerate(row.iter_unpack(entry.value)):
            place = (size, offset + growth + before - origin) if offset else (size + growth, 0)
            row.pack_into(patched, origin + entry.offset + k * row.size, kind, *place, *dependents)
    return bytes(patched)
