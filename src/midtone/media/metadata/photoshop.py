"""Photoshop's image resources, which carry IPTC records, clipping paths and a thumbnail."""

import struct
from collections.abc import Iterator

SIGNATURE = b"Photoshop 3.0\0"

_IPTC, _THUMBNAILS = 0x0404, (0x0409, 0x040C)


def _resources(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each resource's number, its value, and all of its bytes."""
    at = 0
    while data[at : at + 4] == b"8BIM" and at + 12 <= len(data):
        start = at + 6 + (data[at + 6] + 2) // 2 * 2 + 4  # past the number, a padded name and the size
        size = int.from_bytes(data[start - 4 : start])
        if (end := start + size + size % 2) > len(data) + 1:
            return
        yield int.from_bytes(data[at + 4 : at + 6]), data[start : start + size], data[at:end].ljust(end - at, b"\0")
        at = end


def split(data: bytes) -> tuple[bytes | None, bytes]:
    """The IPTC records, and the other resources less the thumbnail."""
    resources = list(_resources(data))
    iptc = next((value for number, value, _ in resources if number == _IPTC), None)
    return iptc, b"".join(whole for number, _, whole in resources if number not in (_IPTC, *_THUMBNAILS))


def join(iptc: bytes | None, others: bytes = b"") -> bytes:
    """The resources from the two parts that `split` gives."""
    if not iptc:
        return others
    return b"8BIM" + struct.pack(">HHI", _IPTC, 0, len(iptc)) + iptc + bytes(len(iptc) % 2) + others
