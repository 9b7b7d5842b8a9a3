"""Parses a HEIF file into items that can be changed, added and removed, and packs it again."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from midtone.errors import TooLargeError
from midtone.media.formats.boxes import box, boxes, moved_trailer, spans, starts_trailer

_C2PA = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")  # the UUID of content credentials
_MAX_ITEMS = 1000  # as in libheif
_DERIVED = (b"grid", b"iovl", b"iden", b"tmap")
_HANDLER = box(b"hdlr", bytes(8) + b"pict" + bytes(13))


class Property(NamedTuple):
    """A box that describes or transforms an image. A reader must understand an essential one."""

    name: bytes
    content: bytes
    essential: bool = False


@dataclass
class Item:
    """An image, a tile, or a block of metadata."""

    kind: bytes
    data: bytes = b""
    hidden: bool = False
    name: bytes = b""
    details: bytes = b""
    """What follows the name: a MIME type and an encoding, or a URI."""
    properties: list[Property] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)
    """The items that it is derived from (`dimg`), describes (`cdsc`), is auxiliary to (`auxl`), and so on."""

    def find(self, name: bytes) -> bytes | None:
        """The content of its first property of this name."""
        return next((each.content for each in self.properties if each.name == name), None)


@dataclass
class Group:
    """Items that belong together, as the views of a stereo pair (`ster`) or as alternatives (`altr`)."""

    kind: bytes
    members: list[int]
    flags: bytes = bytes(4)
    details: bytes = b""
    properties: list[Property] = field(default_factory=list)


class _Fields:
    """Reads the integers of a full box one after another."""

    def __init__(self, content: bytes) -> None:
        self.content, self.at = content, 0
        self.version, self.flags = self.take(1), self.take(3)

    def take(self, size: int) -> int:
        """The next `size` bytes, as a number."""
        self.at += size
        if self.at > len(self.content):
            raise EOFError("its index of items is incomplete")
        return int.from_bytes(self.content[self.at - size : self.at])


@dataclass
class Container:
    """A HEIF file. Items are known by their numbers."""

    brands: list[bytes]
    """The major brand, then the compatible ones."""
    primary: int = 0
    items: dict[int, Item] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    trailer: bytes = b""
    """The boxes that makers put after the picture."""
    trailer_at: int = 0
    skipped: list[bytes] = field(default_factory=list)
    """The names of the file's other boxes, which are not written again."""

    @classmethod
    def parse(cls, data: bytes) -> "Container":
        """Raises if the index is damaged, or points beyond the end of the file."""
        container, meta = cls([]), dict[bytes, bytes]()
        for name, at, start, stop in spans(data):
            if starts_trailer(name, at):
                container.trailer_at = container.trailer_at or at
                container.trailer += data[at : None if name == b"ftyp" else stop]
                if name == b"ftyp":
                    break
            elif name == b"ftyp":
                listed = data[start : start + 4] + data[start + 8 : min(stop, 1024)]
                container.brands = [listed[k : k + 4] for k in range(0, len(listed) - 3, 4)]
            elif name == b"meta":
                meta = meta or dict(boxes(data[start:stop], 4))
            elif name == b"mdat" and stop > len(data):
                raise EOFError("part of the picture is missing")
            else:
                container.skipped.append(b"c2pa" if data.startswith(_C2PA, start) else name)
        if not meta.keys() >= {b"pitm", b"iinf", b"iloc", b"iprp"}:
            raise EOFError("it ends before the picture starts")
        container.primary = int.from_bytes(meta[b"pitm"][4:])
        container.items = _read_items(meta[b"iinf"])
        _read_data(container.items, meta[b"iloc"], (data, meta.get(b"idat", b"")))
        _read_references(container.items, meta.get(b"iref", bytes(4)))
        groups = _read_groups(meta.get(b"grpl", b""))
        _read_properties(groups | container.items, meta[b"iprp"])
        container.groups = list(groups.values())
        return container

    def referring(self, kind: bytes, target: int) -> list[int]:
        """The items with a reference of this kind to `target`."""
        return [number for number, item in self.items.items() if target in item.references.get(kind, ())]

    def inputs(self, numbers: Iterable[int]) -> set[int]:
        """These items and all that they are derived from."""
        found, waiting = set[int](), list(numbers)
        while waiting:
            if (number := waiting.pop()) not in found and number in self.items:
                found.add(number)
                waiting += self.items[number].references.get(b"dimg", ())
        return found

    def subset(self, numbers: Iterable[int]) -> "Container":
        """A copy with these items alone, and no reference to any other."""
        kept, items = set(numbers), {}
        for number in sorted(kept):
            item = self.items[number]
            references = {kind: [each for each in to if each in kept] for kind, to in item.references.items()}
            references = {kind: to for kind, to in references.items() if to}
            items[number] = replace(item, properties=item.properties.copy(), references=references)
        groups = [replace(group, members=[each for each in group.members if each in kept]) for group in self.groups]
        groups = [new for new, old in zip(groups, self.groups, strict=True) if new == old or len(new.members) > 1]
        return replace(self, brands=self.brands.copy(), items=items, groups=groups)

    def add(self, item: Item) -> int:
        """Add an item, and return its number."""
        self.items[number := max(self.items, default=0) + 1] = item
        return number

    def pack(self) -> bytes:
        """The file."""
        items = dict(sorted(self.items.items()))
        groups = dict(enumerate(self.groups, max(items) + 1))  # they share the items' numbers
        wide = max(items | groups) > 0xFFFF
        inline = {number: item.data for number, item in items.items() if item.kind in _DERIVED}
        # Metadata goes first, for readers that fetch only the start of a file.
        order = sorted(
            items.keys() - inline.keys(), key=lambda number: (b"cdsc" not in items[number].references, number)
        )
        coded = {number: items[number].data for number in order}
        index = [
            _pack_items(items, wide),
            _pack_references(items, wide),
            _pack_properties(items | groups, wide),
            _pack_groups(groups),
            box(b"idat", b"".join(inline.values())) if inline else b"",
        ]

        def header(start: int) -> bytes:
            primary = _full_box(b"pitm", wide, 0, _number(self.primary, wide))
            meta = b"".join([_HANDLER, primary, _pack_locations(coded, inline, start, wide), *index])
            brands = self.brands[0] + bytes(4) + b"".join(dict.fromkeys(self.brands[1:]))
            return box(b"ftyp", brands) + _full_box(b"meta", 0, 0, meta)

        start, size = len(header(0)) + 8, sum(map(len, coded.values()))
        pieces = [header(start), struct.pack(">I4s", size + 8, b"mdat"), *coded.values()]
        return b"".join([*pieces, moved_trailer(self.trailer, start + size - self.trailer_at)])


def _read_items(iinf: bytes) -> dict[int, Item]:
    items = {}
    for _, content in boxes(iinf, 8 if iinf[0] else 6):
        entry = _Fields(content)
        number, _, kind = entry.take(4 if entry.version > 2 else 2), entry.take(2), entry.take(4).to_bytes(4)
        name, _, details = content[entry.at :].partition(b"\0")
        items[number] = Item(kind, hidden=bool(entry.flags & 1), name=name, details=details)
        if len(items) > _MAX_ITEMS:
            raise TooLargeError(f"it holds more than {_MAX_ITEMS} images, tiles and blocks of metadata")
    return items


def _read_data(items: dict[int, Item], iloc: bytes, sources: tuple[bytes, bytes]) -> None:
    table = _Fields(iloc)
    offset_size, length_size, base_size, index_size = (size for _ in range(2) for size in divmod(table.take(1), 16))
    number_size = 4 if table.version > 1 else 2
    room = 4 * len(sources[0]) + (1 << 24)  # extents that overlap could otherwise add up to gigabytes
    for _ in range(table.take(number_size)):
        number, method = table.take(number_size), table.take(2) & 15 if table.version else 0
        _, base, extents = table.take(2), table.take(base_size), []
        for _ in range(table.take(2)):
            table.take(index_size if table.version else 0)
            start, length = base + table.take(offset_size), table.take(length_size)
            extents.append(extent := sources[method][start : start + length if length else None])
            if len(extent) < length:
                raise EOFError("part of the picture is missing")
            if (room := room - len(extent) - 16) < 0:
                raise ValueError("its items overlap")
        if number in items:
            items[number].data = b"".join(extents)


def _read_references(items: dict[int, Item], iref: bytes) -> None:
    size = 4 if iref[0] else 2
    for kind, content in boxes(iref, 4):
        row = _Fields(bytes(4) + content)
        item = items.get(row.take(size), Item(b""))
        item.references.setdefault(kind, []).extend(row.take(size) for _ in range(row.take(2)))


def _read_groups(grpl: bytes) -> dict[int, Group]:
    groups = {}
    for kind, content in boxes(grpl):
        row = _Fields(content)
        number, members = row.take(4), [row.take(4) for _ in range(row.take(4))]
        groups[number] = Group(kind, members, content[:4], content[row.at :])
    return groups


def _read_properties(owners: dict[int, Item | Group], iprp: bytes) -> None:
    parts = list(boxes(iprp))
    known = list(boxes(dict(parts)[b"ipco"]))
    for table in (_Fields(content) for name, content in parts if name == b"ipma"):
        size = 2 if table.flags & 1 else 1
        for _ in range(table.take(4)):
            owner = owners.get(table.take(4 if table.version else 2), Item(b""))
            links = [divmod(table.take(size), 1 << 8 * size - 1) for _ in range(table.take(1))]
            owner.properties += [Property(*known[index - 1], bool(essential)) for essential, index in links if index]


def _full_box(name: bytes, version: int, flags: int, content: bytes) -> bytes:
    return box(name, (version << 24 | flags).to_bytes(4) + content)


def _number(number: int, wide: bool) -> bytes:
    return number.to_bytes(4 if wide else 2)


def _pack_items(items: dict[int, Item], wide: bool) -> bytes:
    entries = (
        _full_box(
            b"infe", 2 + wide, item.hidden, b"%b\0\0%b%b\0%b" % (_number(k, wide), item.kind, item.name, item.details)
        )
        for k, item in items.items()
    )
    return _full_box(b"iinf", wide, 0, _number(len(items), wide) + b"".join(entries))


def _pack_references(items: dict[int, Item], wide: bool) -> bytes:
    rows = b"".join(
        box(kind, _number(number, wide) + len(targets).to_bytes(2) + b"".join(_number(each, wide) for each in targets))
        for number, item in items.items()
        for kind, targets in item.references.items()
    )
    return rows and _full_box(b"iref", wide, 0, rows)


def _pack_properties(owners: dict[int, Item | Group], wide: bool) -> bytes:
    distinct = dict.fromkeys(each[:2] for owner in owners.values() for each in owner.properties)
    indices = {each: index for index, each in enumerate(distinct, 1)}
    size = 2 if len(indices) > 127 else 1
    rows = [
        _number(number, wide)
        + bytes([len(owner.properties)])
        + b"".join((each.essential << 8 * size - 1 | indices[each[:2]]).to_bytes(size) for each in owner.properties)
        for number, owner in owners.items()
        if owner.properties
    ]
    links = _full_box(b"ipma", wide, size - 1, len(rows).to_bytes(4) + b"".join(rows))
    return box(b"iprp", box(b"ipco", b"".join(box(*each) for each in distinct)) + links)


def _pack_groups(groups: dict[int, Group]) -> bytes:
    rows = b"".join(
        box(g.kind, g.flags + struct.pack(f">{2 + len(g.members)}I", number, len(g.members), *g.members) + g.details)
        for number, g in groups.items()
    )
    return rows and box(b"grpl", rows)


def _pack_locations(coded: dict[int, bytes], inline: dict[int, bytes], start: int, wide: bool) -> bytes:
    rows = {}
    for method, (blocks, at) in enumerate([(coded, start), (inline, 0)]):
        for number, data in blocks.items():
            extents = struct.pack(">HII", 1, at, len(data)) if data else bytes(2)
            rows[number] = _number(number, wide) + struct.pack(">HH", method, 0) + extents
            at += len(data)
    table = b"".join(row for _, row in sorted(rows.items()))
    return _full_box(b"iloc", 1 + wide, 0, b"\x44\0" + _number(len(rows), wide) + table)  # 4-byte offsets and lengths
