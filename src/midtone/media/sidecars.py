"""XMP sidecars, in which photo managers keep a photo's stars, labels, keywords, captions and faces."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from midtone.media.metadata import regions, xmp
from midtone.media.picture import Picture

_DUBLIN_CORE, _PHOTOSHOP = "http://purl.org/dc/elements/1.1/", "http://ns.adobe.com/photoshop/1.0/"
# What describes the photo. The rest of a sidecar is an editor's settings, which would be applied to the result a
# second time, or describes the source's own file.
_DESCRIPTIVE = (
    _DUBLIN_CORE,
    _PHOTOSHOP,
    xmp.BASIC + "rights/",
    regions.MWG,
    "http://www.metadataworkinggroup.com/schemas/keywords/",
    "http://www.metadataworkinggroup.com/schemas/collections/",
    "http://iptc.org/std/",
    "http://ns.useplus.org/",
    "http://creativecommons.org/ns",
    "http://ns.adobe.com/lightroom/",
    "http://ns.adobe.com/xmp/1.0/DynamicMedia/",  # picks and rejects
    "http://www.digikam.org/ns/1.0/",
    "http://ns.microsoft.com/photo/",
    "http://ns.acdsee.com/iptc/",
    "http://ns.acdsee.com/regions/",
    "http://ns.iview-multimedia.com/mediapro/",
    "http://ns.microsoft.com/expressionmedia/",
    "http://ns.camerabits.com/photomechanic/",
)
_IN_PART = {
    xmp.BASIC: ("Rating", "Label", "Nickname", "Identifier", "CreateDate"),
    "http://ns.adobe.com/exif/1.0/": ("GPS", "DateTimeOriginal", "UserComment"),
    "http://darktable.sf.net/": ("colorlabels",),
}
_OF_THE_FILE = (
    "format",
    "SidecarForExtension",
    "EmbeddedXMPDigest",
    "LegacyIPTCDigest",
    "ICCProfile",
    "ColorMode",
    "ImageHistory",
)
_KEYWORDS = ("subject", "hierarchicalSubject", "TagsList", "LastKeywordXMP")


def sidecar_names(photo: str) -> tuple[str, str]:
    """The case-folded names that a photo's sidecars may have, the weaker first.

    >>> sidecar_names("IMG_1.JPG")
    ('img_1.xmp', 'img_1.jpg.xmp')
    """
    return f"{PurePath(photo).stem}.xmp".casefold(), f"{photo}.xmp".casefold()


def _is_descriptive(node: xmp.Node) -> bool:
    namespace, name = node.namespaceURI or "", node.localName
    whole = namespace.startswith(_DESCRIPTIVE) and name not in _OF_THE_FILE
    return whole or name.startswith(_IN_PART.get(namespace, ()))


def _merge(packet: xmp.Packet, sidecar: xmp.Packet) -> None:
    """The sidecar is the later word, but a keyword of either is kept."""
    nodes = [node for node in sidecar if _is_descriptive(node)]
    earlier = [node for node in packet if node.localName in _KEYWORDS]
    packet.adopt(nodes)
    for old in earlier:
        new = packet.find(old.namespaceURI, old.localName)
        if new is not old and xmp.elements(new):
            known = set(packet.values(old.namespaceURI, old.localName))
            for item in (item for item in xmp.items(old) if xmp.text(item) not in known):
                packet.copy(item, xmp.elements(new)[0])


def merged(packet: bytes | None, sidecars: Sequence[bytes]) -> tuple[bytes | None, tuple[str, ...]]:
    """A photo's own packet with what its sidecars say, the last one winning; and notes on what could not be read."""
    notes, readable = [], []
    for data in filter(bytes.strip, sidecars):
        try:
            readable.append(xmp.Packet(data))
        except ValueError:
            notes.append("its .xmp sidecar is damaged, and was left out")
    if not any(_is_descriptive(node) for sidecar in readable for node in sidecar):
        return packet, tuple(notes)
    try:
        whole = xmp.Packet(packet)
    except ValueError:
        whole = xmp.Packet()
        notes.append("its own XMP is damaged, and was replaced by its sidecar's")
    for sidecar in readable:
        _merge(whole, sidecar)
    return bytes(whole), tuple(notes)


def apply(picture: Picture, sidecars: Sequence[bytes]) -> Picture:
    """The picture with its sidecars, given weakest first, merged into its first page's XMP."""
    first, *others = picture.pages
    packet, notes = merged(first.metadata.xmp, sidecars)
    first = replace(first, metadata=replace(first.metadata, xmp=packet))
    return replace(picture, pages=(first, *others), notes=(*picture.notes, *notes))
