"""The multi-picture format (CIPA DC-007), in which a JPEG holds stereo views, previews, gain maps or depth maps."""

import struct
from contextlib import suppress

from midtone.media.formats.jpeg_segments import APP2, MPF, START, pack
from midtone.media.metadata.directories import LONG, UNDEFINED, Directory, Entry, Order, Structure, header

_VERSION, _COUNT, _ENTRIES = 0xB000, 0xB001, 0xB002
_VIEW, _PREVIEW = 0x02, 0x01  # the classes of picture type


def index(payload: bytes, at: int) -> list[tuple[int, int]]:
    """The type and the offset of each picture, from the MPF segment whose payload lies at `at`."""
    with suppress(struct.error, StopIteration, KeyError):
        directory = next(Structure(payload[len(MPF) :]).chain())
        rows = struct.iter_unpack(directory.order + "IIIHH", directory.entries[_ENTRIES].value)
        return [(kind, offset and at + len(MPF) + offset) for kind, _, offset, _, _ in rows]
    return []


def is_view(kind: int) -> bool:
    return kind >> 16 & 0xFF == _VIEW


def is_preview(kind: int) -> bool:
    return kind >> 16 & 0xFF == _PREVIEW


def attributes(payload: bytes) -> Directory:
    """A view's number, baseline and angles, which are the last directory of its segment."""
    last = Directory(">")
    with suppress(struct.error, ValueError):
        *_, last = Structure(payload[len(MPF) :]).chain()
    return Directory(last.order, {tag: entry for tag, entry in last.entries.items() if tag not in (_COUNT, _ENTRIES)})


def join(views: list[tuple[bytes, bytes]], kinds: list[int], details: list[Directory]) -> list[bytes]:
    """The pieces of a file, from each view's metadata segments and coded picture."""

    def segment(order: Order, body: bytes) -> bytes:
        return pack([(APP2, MPF + header(order, 8) + body)])

    def first(sizes: list[int]) -> bytes:
        (metadata, coded), order = views[0], details[0].order
        origin = len(START + metadata) + 4 + len(MPF)
        offsets = [0, *(sum(sizes[:k]) - origin for k in range(1, len(sizes)))]
        rows = (struct.pack(order + "IIIHH", *row, 0, 0) for row in zip(kinds, sizes, offsets, strict=True))
        table = Directory(order, {_VERSION: Entry(UNDEFINED, b"0100"), _ENTRIES: Entry(UNDEFINED, b"".join(rows))})
        table.set(_COUNT, LONG, len(views))
        following = 8 + len(table.pack(8))
        return START + metadata + segment(order, table.pack(8, following) + details[0].pack(following)) + coded

    others = [
        START + metadata + segment(detail.order, detail.pack(8)) + coded
        for (metadata, coded), detail in zip(views[1:], details[1:], strict=True)
    ]
    length = len(first([1 << 24] * len(views)))
    return [first([length, *map(len, others)]), *others]
