"""Reads and packs TIFF directories, of which EXIF, TIFF and most RAW files are made, without interpreting values."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from mmap import mmap
from typing import Literal

Order = Literal["<", ">"]

BYTE, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_LONG = 1, 3, 4, 5, 7, 9
EXIF, GPS, INTEROPERABILITY, MAKER_NOTE = 0x8769, 0x8825, 0xA005, 0x927C

_CODES = {1: "B", 2: "B", 3: "H", 4: "I", 5: "II", 6: "b", 7: "B", 8: "h", 9: "i", 10: "ii", 11: "f", 12: "d", 13: "I"}
_CODES |= {16: "Q", 17: "q", 18: "Q", 129: "B"}  # BigTIFF's integers, and EXIF 3's UTF-8
_CHILDREN = (EXIF, GPS, INTEROPERABILITY)


@dataclass(frozen=True)
class Entry:
    """The value of one tag, as bytes of a TIFF field type."""

    kind: int
    value: bytes
    offset: int = 0
    """Where the value lay in the data that it was read from."""

    @property
    def count(self) -> int:
        """How many values it holds."""
        return len(self.value) // struct.calcsize("<" + _CODES[self.kind])


@dataclass
class Directory:
    """An image file directory (IFD): its entries and its EXIF, GPS and interoperability directories, by tag."""

    order: Order
    entries: dict[int, Entry] = field(default_factory=dict)
    children: dict[int, "Directory"] = field(default_factory=dict)
    link: int = 0
    """Where the offset of the next directory lay."""

    def numbers(self, tag: int) -> list[int]:
        """A tag's values, with two numbers for each rational; none if the tag is absent."""
        if (entry := self.entries.get(tag)) is None:
            return []
        return [number for unit in struct.iter_unpack(self.order + _CODES[entry.kind], entry.value) for number in unit]

    def number(self, tag: int, default: int = 0) -> int:
        """A tag's first value."""
        return next(iter(self.numbers(tag)), default)

    def set(self, tag: int, kind: int, *numbers: int) -> None:
        """Give a tag these values, of the field type `kind`."""
        self.entries[tag] = Entry(kind, struct.pack(f"{self.order}{len(numbers)}{_CODES[kind][0]}", *numbers))

    def pack(self, at: int, following: int = 0, maker_note_at: int | None = None) -> bytes:
        """The directory, its values and its children, for the even offset `at`."""
        table, values = [], bytearray()
        tags = sorted({*self.entries, *self.children})
        start = at + 6 + 12 * len(tags)
        for tag in tags:
            offset = start + len(values)
            if tag in self.children:
                table.append(struct.pack(self.order + "HHII", tag, LONG, 1, offset))
                values += self.children[tag].pack(offset, 0, maker_note_at)
                continue
            entry = self.entries[tag]
            if len(entry.value) <= 4:
                place = entry.value.ljust(4, b"\0")
            elif tag == MAKER_NOTE and maker_note_at:
                place = struct.pack(self.order + "I", maker_note_at)
            else:
                place = struct.pack(self.order + "I", offset)
                values += entry.value + bytes(len(entry.value) % 2)
            table.append(struct.pack(self.order + "HHI", tag, entry.kind, entry.count) + place)
        return b"".join(
            [struct.pack(self.order + "H", len(tags)), *table, struct.pack(self.order + "I", following), values]
        )


def header(order: Order, first: int) -> bytes:
    """The eight bytes that start a TIFF structure whose first directory lies at `first`."""
    return (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, first)


class Structure:
    """A TIFF or BigTIFF structure. A directory that lies outside the data raises `struct.error`."""

    def __init__(self, data: bytes | mmap) -> None:
        self.data = data
        self.order: Order = "<" if data[:2] == b"II" else ">"
        self._big = self._read("H", 2) == 43
        self._pointer = "Q" if self._big else "I"

    def _read(self, code: str, at: int) -> int:
        return struct.unpack_from(self.order + code, self.data, min(at, len(self.data)))[0]

    def directory(self, at: int, depth: int = 0) -> Directory:
        """The directory at this offset, with its children."""
        width, count_code = struct.calcsize("<" + self._pointer), "Q" if self._big else "H"
        first, step = at + struct.calcsize("<" + count_code), 4 + 2 * width
        found = Directory(self.order, link=first + step * self._read(count_code, at))
        room = 2 * len(self.data)  # values that overlap could otherwise add up to gigabytes
        for place in range(first, found.link, step):
            tag, kind = self._read("H", place), self._read("H", place + 2)
            size = struct.calcsize("<" + _CODES.get(kind, "")) * self._read(self._pointer, place + 4)
            offset = place + 4 + width if size <= width else self._read(self._pointer, place + 4 + width)
            if size and offset + size <= len(self.data) and (room := room - size) > 0:
                found.entries[tag] = Entry(kind, self.data[offset : offset + size], offset)
        for tag in _CHILDREN:
            child = found.number(tag)
            found.entries.pop(tag, None)
            if depth < 2 and isinstance(child, int) and 0 < child < len(self.data) - 2:
                found.children[tag] = self.directory(child, depth + 1)
        return found

    def chain(self) -> Iterator[Directory]:
        """The top-level directories: the pages of a TIFF, or EXIF's main picture and thumbnail."""
        seen, at = set(), self._read(self._pointer, 8 if self._big else 4)
        while at and at not in seen:
            seen.add(at)
            yield (directory := self.directory(at))
            at = self._read(self._pointer, directory.link)
