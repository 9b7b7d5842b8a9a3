"""EXIF blocks (CIPA DC-008). They are patched where they lie, because maker notes hold offsets into the block."""

import struct
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

from midtone.media.metadata.directories import (
    EXIF,
    INTEROPERABILITY,
    LONG,
    MAKER_NOTE,
    SHORT,
    Directory,
    Structure,
    header,
)
from midtone.media.metadata.regions import upright_point

ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296
CAPTIONS = (270, 271, 272, 305, 306, 315, 33432)
"""Description, make, model, software, date, artist and copyright."""
SIGNATURE = b"Exif\0\0"

_WIDTH, _HEIGHT, _COLOUR_SPACE, _UNCALIBRATED = 0xA002, 0xA003, 0xA001, 0xFFFF
_SUBJECT_AREA = 0x9214
_THUMBNAILS = ((513, 514), (273, 279))  # the offset and length tags of a JPEG one and of a plain one
_PINNED = 1 << 15  # a maker note keeps its offset up to here; the gap before it is wasted


def block(data: bytes | None) -> bytes | None:
    """The TIFF structure in what a container holds, which may start with a signature or an offset."""
    starts = [at for mark in (b"II*\0", b"MM\0*") if (at := (data or b"").find(mark, 0, 20)) >= 0]
    return data[min(starts) :] if data and starts else None


def parse(data: bytes | None) -> Directory:
    """The main directory, or an empty one. A damaged block does not spoil a picture, and is carried as it is."""
    with suppress(struct.error, StopIteration):
        return next(Structure(data or b"").chain())
    return Directory("<")


def orientation(data: bytes | None) -> int:
    """How the pixels are stored, from 1 to 8."""
    return value if (value := parse(data).number(ORIENTATION)) in range(1, 9) else 1


def says_adobe_rgb(data: bytes | None) -> bool:
    """Cameras set to Adobe RGB embed no profile, and mark it so (CIPA DC-009)."""
    details = parse(data).children.get(EXIF)
    if details is None or details.number(_COLOUR_SPACE) != _UNCALIBRATED:
        return False
    return bytes(details.children.get(INTEROPERABILITY, Directory("<")).numbers(1)[:3]) == b"R03"


def apple_maker_note(data: bytes | None) -> Directory:
    """The tags of an iPhone's maker note, whose offsets count from its own start; or none."""
    note = parse(data).children.get(EXIF, Directory("<")).entries.get(MAKER_NOTE)
    return Structure(note.value).directory(14) if note and note.value.startswith(b"Apple iOS") else Directory(">")


def with_orientation(data: bytes | None, orientation: int) -> bytes | None:
    """A block that has an orientation tag, if it needs one. `refresh` gives the tag its value."""
    if orientation == 1 or ((entry := (main := parse(data)).entries.get(ORIENTATION)) and entry.kind in (SHORT, LONG)):
        return data
    main.set(ORIENTATION, SHORT, orientation)
    return build(main)


def _subject_area(numbers: list[int], turn: int, old: tuple[int, int], new: tuple[int, int]) -> list[int]:
    """A centre, then any diameter or width and height, in pixels."""
    x, y = upright_point(numbers[0] / old[0], numbers[1] / old[1], turn)
    extent = [value * max(new) / max(old) for value in numbers[2:]][:: -1 if turn >= 5 else 1]
    return [min(max(round(value), 0), 65535) for value in (x * new[0], y * new[1], *extent)]


def refresh(data: bytes, orientation: int, size: tuple[int, int], turn: int = 1) -> bytes:
    """The block, without its thumbnail, for pixels that were turned by `turn` and are stored with `orientation`.

    `size` is their stored width and height.
    """
    main, patched = parse(data), bytearray(data)
    details = main.children.get(EXIF, Directory(main.order))
    changes = [(main, ORIENTATION, [orientation]), (details, _WIDTH, [size[0]]), (details, _HEIGHT, [size[1]])]
    old = details.number(_WIDTH), details.number(_HEIGHT)
    if len(area := details.numbers(_SUBJECT_AREA)) >= 2 and all(0 < value < 1 << 32 for value in (*old, *area)):
        changes += [(details, _SUBJECT_AREA, _subject_area(area, turn, old, size))] * (turn != 1)
    for directory, tag, values in changes:
        entry = directory.entries.get(tag)
        if entry and entry.count == len(values) and entry.kind in (LONG, SHORT)[: 1 + (max(values) < 1 << 16)]:
            struct.pack_into(
                main.order + ("I" if entry.kind == LONG else "H") * len(values), patched, entry.offset, *values
            )
    if 0 < main.link <= len(data) - 4:
        patched[main.link : main.link + 4] = bytes(4)
    with suppress(struct.error, ValueError, TypeError):
        _, thumbnail = Structure(data).chain()
        for offset, length in _THUMBNAILS:
            start, stop = thumbnail.number(offset), thumbnail.number(offset) + thumbnail.number(length)
            if start > main.link:
                patched[start:stop] = bytes(len(patched[start:stop]))
                if not any(patched[stop:]):
                    del patched[start:]
    return bytes(patched)


def start_of_file(main: Directory) -> tuple[bytes, int | None]:
    """What follows a header, so that the maker note lies where its own offsets expect it; and that place."""
    note = main.children[EXIF].entries.get(MAKER_NOTE) if EXIF in main.children else None
    if note is None or len(note.value) <= 4 or not 8 <= note.offset < _PINNED:
        return b"", None
    lead = bytes(note.offset - 8) + note.value
    return lead + bytes(len(lead) % 2), note.offset


def build(main: Directory, tags: Container[int] | None = None) -> bytes | None:
    """A block of the directory's children and its entries, or only `tags` of them."""
    main = replace(main, entries={tag: entry for tag, entry in main.entries.items() if tags is None or tag in tags})
    if not main.entries and not main.children:
        return None
    lead, maker_note_at = start_of_file(main)
    return header(main.order, 8 + len(lead)) + lead + main.pack(8 + len(lead), 0, maker_note_at)


def without_maker_note(data: bytes) -> bytes | None:
    """The block, built again without its largest tag."""
    main = parse(data)
    if EXIF in main.children:
        main.children[EXIF].entries.pop(MAKER_NOTE, None)
    return build(main)


def dpi(main: Directory) -> tuple[float, float] | None:
    """The horizontal and vertical resolution, in pixels per inch."""
    scale = {2: 1.0, 3: 2.54}.get(main.number(RESOLUTION_UNIT, 2))
    x, y = main.numbers(X_RESOLUTION), main.numbers(Y_RESOLUTION)
    if scale and len(x) == len(y) == 2 and all(x + y):
        return scale * x[0] / x[1], scale * y[0] / y[1]
    return None
