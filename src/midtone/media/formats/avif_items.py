"""Adds a profile, EXIF and XMP to a still AVIF as libavif lays it out (ISO/IEC 23008-12).

The one encoder at hand that writes over 8 bits with HDR tags takes no metadata.
"""

import struct

from midtone.media.formats.boxes import box, boxes

_PRIMARY = 1
_LOCATION = struct.Struct(">HHHII")  # item, data reference, one extent: its offset and length


def _with_profile(properties: bytes, icc: bytes) -> bytes:
    parts = dict(boxes(properties))
    number = len(list(boxes(parts[b"ipco"]))) + 1
    links = parts[b"ipma"]  # after 8 bytes, the primary item: its number, a count, and a byte for each property
    links = links[:10] + bytes([links[10] + 1, number]) + links[11:]
    return box(b"ipco", parts[b"ipco"] + box(b"colr", b"prof" + icc)) + box(b"ipma", links)


def add_metadata(avif: bytes, icc: bytes | None, exif: bytes | None, xmp: bytes | None) -> bytes:
    top = dict(boxes(avif))
    meta = dict(boxes(top[b"meta"][4:]))
    locations = list(_LOCATION.iter_unpack(meta[b"iloc"][8:]))
    added = [(b"Exif\0", exif and bytes(4) + exif), (b"mime\0application/rdf+xml\0", xmp)]
    payload = top[b"mdat"]
    for kind, block in added:
        if block:
            item = len(locations) + 1
            locations.append((item, 0, 1, len(avif) + len(payload) - len(top[b"mdat"]), len(block)))
            entry = box(b"infe", struct.pack(">B3xHH", 2, item, 0) + kind)
            meta[b"iinf"] = bytes(4) + item.to_bytes(2) + meta[b"iinf"][6:] + entry
            meta[b"iref"] = meta.get(b"iref", bytes(4)) + box(b"cdsc", struct.pack(">3H", item, 1, _PRIMARY))
            payload += block
    if icc:
        meta[b"iprp"] = _with_profile(meta[b"iprp"], icc)

    def header(shift: int) -> bytes:
        rows = (_LOCATION.pack(*row[:3], row[3] + shift, row[4]) for row in locations)
        located = meta | {b"iloc": meta[b"iloc"][:6] + len(locations).to_bytes(2) + b"".join(rows)}
        return box(b"ftyp", top[b"ftyp"]) + box(b"meta", bytes(4) + b"".join(box(*part) for part in located.items()))

    return header(len(header(0)) - (len(avif) - len(top[b"mdat"]) - 8)) + box(b"mdat", payload)
