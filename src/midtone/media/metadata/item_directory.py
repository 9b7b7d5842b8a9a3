"""The XMP properties by which a photo announces its gain map, depth map and clip (Ultra HDR 1.1, Motion Photo 1.0)."""

import re

from midtone.media.metadata import xmp

HDRGM = "http://ns.adobe.com/hdr-gain-map/1.0/"
APPLE_GAIN_MAP, APPLE_PIXELS = "http://ns.apple.com/HDRGainMap/1.0/", "http://ns.apple.com/pixeldatainfo/1.0/"

_GOOGLE = "http://ns.google.com/photos/"
_CONTAINER, _CAMERA = _GOOGLE + "1.0/container/", _GOOGLE + "1.0/camera/"
_PORTRAIT = tuple(_GOOGLE + name for name in ("1.0/depthmap/", "1.0/image/", "1.0/focus/", "dd/1.0/"))
_ANNOUNCING = (HDRGM, APPLE_GAIN_MAP, APPLE_PIXELS, _CONTAINER, *_PORTRAIT)
_MOTION = ("MotionPhoto", "MicroVideo")
_DEPTH = (b"/photos/1.0/depthmap/", b"/photos/dd/1.0/depthmap", b'Semantic="Depth"', b"depthlength")
_MOMENT = re.compile(rb"""PresentationTimestampUs\s*(?:=\s*["']|>)\s*(\d{1,18})""")


def announces_depth(packet: bytes) -> bool:
    """Whether the packet holds a depth map, or points at one, in one of Google's or Xiaomi's forms."""
    return any(mark in packet for mark in _DEPTH)


def announces_picture(packet: bytes) -> bool:
    """Whether the packet holds another picture, such as a panorama's second eye."""
    return b"/photos/1.0/image/" in packet


def moment(packet: bytes | None) -> int:
    """The time in a motion photo's clip at which the still was taken, in microseconds, or -1."""
    return int(found[1]) if (found := _MOMENT.search(packet or b"")) else -1


def cleared(packet: bytes) -> bytes | None:
    """The packet of a photo without companions."""

    def clear(parsed: xmp.Packet) -> None:
        parsed.remove(lambda namespace, name: namespace == _CAMERA and name.startswith(_MOTION))
        parsed.remove_namespaces(_ANNOUNCING)

    return xmp.edited(packet, clear) if any(mark.encode() in packet for mark in _ANNOUNCING + _MOTION) else packet


def typed(packet: bytes | None, kind: str) -> bytes | None:
    """The packet of a depth map or a matte with its type, which in a JPEG has no other place."""
    if b"AuxiliaryImageType" in (packet or b"") or not re.fullmatch(r"[\w:.,-]+", kind):
        return packet
    description = f'<rdf:Description xmlns:apdi="{APPLE_PIXELS}" apdi:AuxiliaryImageType="{kind}"/>'
    return xmp.edited(packet, lambda parsed: parsed.add(description))


def _set_length(packet: xmp.Packet, semantic: str, length: int) -> None:
    directory = packet.find(_CONTAINER, "Directory")
    for entry in [] if directory is None else xmp.items(directory):
        for item in entry.getElementsByTagNameNS(_CONTAINER, "Item"):
            fields = {field.localName: field for field in xmp.fields(item)}
            if {"Semantic", "Length"} <= fields.keys() and xmp.text(fields["Semantic"]) == semantic:
                xmp.set_text(fields["Length"], str(length))


def without_primary_length(packet: bytes | None) -> bytes | None:
    """Samsung states the still's length, which an edit changes. The specification's value for it is 0."""
    if not packet or not re.search(rb'Semantic="Primary"\s+Item:Length="[1-9]', packet):
        return packet
    return xmp.edited(packet, lambda parsed: _set_length(parsed, "Primary", 0))


def announced(
    packet: bytes | None, mime: str, gain_map: int = 0, gap: int = 0, clip: int = 0, moment: int = -1
) -> bytes | None:
    """The packet of a still of type `mime` that is followed by a gain map, a gap and a clip of these lengths in bytes.

    A directory that is there already keeps its items, with the gain map's new length.
    """

    def announce(parsed: xmp.Packet) -> None:
        if gain_map:
            parsed.add(f'<rdf:Description xmlns:hdrgm="{HDRGM}" hdrgm:Version="1.0"/>')
        if parsed.find(_CONTAINER, "Directory") is not None:
            _set_length(parsed, "GainMap", gain_map)
            return
        rows = [("Primary", mime, 0, 0 if gain_map else gap)]
        rows += [("GainMap", mime, gain_map, gap)] * bool(gain_map) + [("MotionPhoto", "video/mp4", clip, 0)] * bool(
            clip
        )
        entries = "".join(
            f'<rdf:li rdf:parseType="Resource"><Container:Item Item:Mime="{kind}" Item:Semantic="{semantic}" '
            f'Item:Length="{length}" Item:Padding="{padding}"/></rdf:li>'
            for semantic, kind, length, padding in rows
        )
        motion = (
            f'xmlns:GCamera="{_CAMERA}" GCamera:MotionPhoto="1" GCamera:MotionPhotoVersion="1" '
            f'GCamera:MotionPhotoPresentationTimestampUs="{moment}"'
        )
        parsed.add(
            f'<rdf:Description xmlns:Container="{_CONTAINER}" xmlns:Item="{_CONTAINER}item/" {motion * bool(clip)}>'
            f"<Container:Directory><rdf:Seq>{entries}</rdf:Seq></Container:Directory></rdf:Description>"
        )

    return xmp.edited(packet, announce) if gain_map or clip else packet
