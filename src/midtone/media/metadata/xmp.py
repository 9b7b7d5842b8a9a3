"""XMP packets: removes what an edit makes untrue, and leaves the rest as it is."""

import re

_ORIENTATION = re.compile(rb"""(tiff:Orientation\s*(?:=\s*["']|>)\s*)\d""")

_COMPANIONS = {
    "gain map": (b"hdrgm:", b"HDRGainMap:", b'Semantic="GainMap"'),
    "motion photo's video": (b"MotionPhoto", b"MicroVideo"),
    "depth map": (b"GDepth:", b"depthData:", b'Semantic="Depth"', b"/dd/1.0/"),
}
_STALE = re.compile(
    r"(hdrgm|HDRGainMap|apdi|Container|GContainer|GDepth|GImage|Device):\w+"
    r"|G?Camera:(MotionPhoto|MicroVideo)\w*|(xmp|xap):Thumbnails"
)
_MAYBE_STALE = re.compile(_STALE.pattern.encode())


def companions(packet: bytes | None) -> list[str]:
    """The further pictures and clips that a packet announces."""
    return [name for name, marks in _COMPANIONS.items() if any(mark in (packet or b"") for mark in marks)]


def refresh(packet: bytes) -> bytes:
    """The packet for upright pixels with no thumbnail and no companions."""
    packet = _ORIENTATION.sub(rb"\g<1>1", packet)
    if not _MAYBE_STALE.search(packet):
        return packet
    from xml.dom import minidom
    from xml.parsers.expat import ExpatError

    try:
        document = minidom.parseString(packet.rstrip(b"\0"))
    except ExpatError:
        return packet  # no other reader will act on it either
    for element in document.getElementsByTagName("*"):
        if _STALE.fullmatch(element.tagName) and element.parentNode:
            element.parentNode.removeChild(element)
        for name, value in element.attributes.items():
            if _STALE.fullmatch(name) or "hdr-gain-map" in value:  # decoders look for that namespace alone
                element.removeAttribute(name)
    return "".join(node.toxml() for node in document.childNodes).encode()
