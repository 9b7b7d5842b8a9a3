"""The boxes of ISO/IEC 14496-12, of which AVIF and JPEG XL containers are made."""

import struct
from collections.abc import Iterator


def boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The name and the content of each box, without looking inside it."""
    at = 0
    while at + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, at)
        start = at + (16 if size == 1 else 8)
        size = int.from_bytes(data[at + 8 : start]) if size == 1 else size or len(data) - at
        if name == b"mdat" and at + size > len(data):
            raise EOFError("part of the picture is missing")
        yield name, data[start : at + size]
        at = max(at + size, start)


def box(name: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", len(content) + 8, name) + content
