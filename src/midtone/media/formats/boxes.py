"""The boxes of ISO/IEC 14496-12, of which HEIC, AVIF, MP4 and JPEG XL containers are made."""

import struct
from collections.abc import Iterator


def spans(data: bytes, at: int = 0) -> Iterator[tuple[bytes, int, int, int]]:
    """The name of each box from `at`, and where it starts, where its content starts, and where it claims to end."""
    while at + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, at)
        start = at + (16 if size == 1 else 8)
        size = int.from_bytes(data[at + 8 : start]) if size == 1 else size or len(data) - at
        yield name, at, start, (at := max(at + size, start))


def boxes(data: bytes, at: int = 0) -> Iterator[tuple[bytes, bytes]]:
    """The name and the content of each box from `at`, without looking inside it."""
    return ((name, data[start:stop]) for name, _, start, stop in spans(data, at))


def box(name: bytes, content: bytes) -> bytes:
    """A box of this name around `content`."""
    return struct.pack(">I4s", len(content) + 8, name) + content


def starts_trailer(name: bytes, at: int) -> bool:
    """Whether a box is one that makers put after a HEIF still: a clip, Samsung's data, or Huawei's bare MP4 file."""
    return name in (b"mpvd", b"sefd") or (name == b"ftyp" and at > 0)


def moved_trailer(trailer: bytes, shift: int) -> bytes:
    """Those boxes for a place `shift` bytes further into the file. Samsung's hold the clip's offset."""
    before, mark, after = trailer.rpartition(b"MotionPhoto_Datampv2")
    offset = (int.from_bytes(after[:4]) + shift) % (1 << 32)
    return before + mark + offset.to_bytes(4) + after[4:] if mark else trailer
