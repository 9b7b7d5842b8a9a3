"""Finds the pictures in a HEIF container, and the tags and companions of each."""

import struct
from collections.abc import Callable
from functools import partial

import numpy as np
from zlib_ng import zlib_ng as zlib

from midtone import limits
from midtone.image.orientation import upright
from midtone.media import companions
from midtone.media.companions import AuxiliaryImage, Companion, auxiliary_name
from midtone.media.formats.heif.container import Container, Item, Property
from midtone.media.gain_maps import APPLE_TYPE, GainMap, Parameters
from midtone.media.metadata import exif, item_directory
from midtone.media.picture import Metadata
from midtone.media.profiles import ColourTags

Decode = Callable[[bytes], np.ndarray]
"""Gives the primary image of a file as (H, W, C) of uint8 or uint16, at full scale."""

XMP_TYPE = b"application/rdf+xml"
TRANSFORMS = {
    1: (),
    2: (Property(b"imir", b"\1", True),),
    3: (Property(b"irot", b"\2", True),),
    4: (Property(b"imir", b"\0", True),),
    5: (Property(b"irot", b"\1", True), Property(b"imir", b"\0", True)),
    6: (Property(b"irot", b"\3", True),),
    7: (Property(b"irot", b"\3", True), Property(b"imir", b"\0", True)),
    8: (Property(b"irot", b"\1", True),),
}
"""The properties that say what each EXIF orientation says."""

_IMAGES = (b"hvc1", b"av01", b"grid", b"iovl", b"iden")
_ALPHA_TYPES = (
    "urn:mpeg:hevc:2015:auxid:1",
    "urn:mpeg:avc:2015:auxid:1",
    "urn:mpeg:mpegB:cicp:systems:auxiliary:alpha",
)


def auxiliary_type(item: Item) -> str:
    """The URN that says what an auxiliary image is."""
    return (item.find(b"auxC") or b"")[4:].partition(b"\0")[0].decode("latin-1")


def size(item: Item) -> tuple[int, int]:
    """The stored width and height."""
    return struct.unpack(">4xII", item.find(b"ispe") or bytes(12))


def orientation(item: Item) -> int:
    """The EXIF orientation that turns and mirrors an image as its properties do."""
    shown = stored = np.arange(6, dtype=np.uint8).reshape(2, 3, 1)
    for name, content, _ in item.properties:
        if name == b"irot":
            shown = np.rot90(shown, content[0] & 3)
        elif name == b"imir":
            shown = np.flip(shown, content[0] & 1)
    return next(each for each in TRANSFORMS if np.array_equal(upright(stored, each), shown))


def pages(container: Container) -> list[int]:
    """The items that a viewer shows as pictures, the primary one first."""
    items = container.items
    parts = {each for item in items.values() if item.kind == b"grid" for each in item.references.get(b"dimg", ())}
    parts |= {each for item in items.values() if item.kind == b"tmap" for each in item.references.get(b"dimg", ())[1:]}
    views = {each for group in container.groups if group.kind == b"ster" for each in group.members}
    shown = [
        number
        for number, item in items.items()
        if item.kind in _IMAGES and number not in parts and (number in views or not item.hidden)
        if not item.references.keys() & {b"auxl", b"thmb"}
    ]
    primary = items[container.primary]
    first = primary.references[b"dimg"][0] if primary.kind == b"tmap" else container.primary
    return list(dict.fromkeys([first, *shown]))


def alphas(container: Container, number: int) -> list[int]:
    """The auxiliary images that hold an image's transparency."""
    return [k for k in container.referring(b"auxl", number) if auxiliary_type(container.items[k]) in _ALPHA_TYPES]


def coded_parts(container: Container, number: int) -> set[int]:
    """The items that make up an image: itself, its tiles, and the transparency of each."""
    colour = container.inputs([number])
    auxiliary = (k for k, item in container.items.items() if colour.intersection(item.references.get(b"auxl", ())))
    return colour | container.inputs(k for k in auxiliary if auxiliary_type(container.items[k]) in _ALPHA_TYPES)


def extract(container: Container, number: int) -> bytes:
    """A file of one image alone and unturned, so that a decoder gives its pixels as they are stored."""
    single = container.subset(coded_parts(container, number))
    single.primary, single.groups, single.trailer = number, [], b""
    single.brands = [b"avif" if any(item.kind == b"av01" for item in single.items.values()) else b"heic", b"mif1"]
    single.brands.append(single.brands[0])
    for item in (single.items[k] for k in (number, *alphas(single, number))):
        item.properties = [each for each in item.properties if each.name not in (b"irot", b"imir")]
    image = single.items[number]
    image.hidden, image.properties = False, [each for each in image.properties if each.name != b"auxC"]
    return single.pack()


def properties(container: Container, number: int) -> list[Property]:
    """An image's properties, then those of its first tile, where some writers leave the colour tags."""
    item = container.items[number]
    tiles = item.references.get(b"dimg", [])[: item.kind == b"grid"]
    return item.properties + [each for tile in tiles for each in container.items[tile].properties]


def colour_tags(container: Container, number: int) -> ColourTags:
    """An image's profile and colour codes."""
    tags = {content[:4]: content[4:] for name, content, _ in properties(container, number)[::-1] if name == b"colr"}
    cicp = struct.unpack_from(">HH", tags[b"nclx"]) if b"nclx" in tags else None
    return ColourTags(tags.get(b"prof") or tags.get(b"rICC") or None, cicp)


def metadata_items(container: Container, number: int) -> tuple[int | None, int | None]:
    """The items that hold an image's EXIF and its XMP."""
    found = [(k, container.items[k]) for k in container.referring(b"cdsc", number)]
    return (
        next((k for k, item in found if item.kind == b"Exif"), None),
        next((k for k, item in found if item.kind == b"mime" and item.details.startswith(XMP_TYPE)), None),
    )


def metadata(container: Container, number: int) -> Metadata:
    """An image's EXIF and XMP."""
    block, packet = (None if k is None else container.items[k] for k in metadata_items(container, number))
    text = packet and packet.data
    if packet and (encoding := packet.details[len(XMP_TYPE) :].strip(b"\0")) in (b"deflate", b"compress_zlib"):
        raw = encoding == b"deflate" and not packet.data.startswith(b"\x78")
        text = zlib.decompressobj(-15 if raw else 15).decompress(packet.data, limits.MAX_METADATA_BYTES)
    return Metadata(exif.block(block.data) if block else None, text or None)


def gain_map_items(container: Container, base: int) -> tuple[int | None, int | None]:
    """An image's gain map, and the `tmap` item that describes it in the standard's terms."""
    for number in container.referring(b"dimg", base):
        if (item := container.items[number]).kind == b"tmap" and item.references[b"dimg"][:-1] == [base]:
            return item.references[b"dimg"][1], number
    auxiliary = container.referring(b"auxl", base)
    return next((k for k in auxiliary if "gainmap" in auxiliary_type(container.items[k])), None), None


def find_companions(container: Container, base: int, decode: Decode) -> tuple[Companion, ...]:
    """What the file holds beside the image `base`. Nothing is decoded yet."""
    items, photo = container.items, metadata(container, base)

    def pixels(number: int) -> np.ndarray:
        item = items[number]
        companions.admit_companion(
            int(np.prod(size(item), dtype=object)), int(np.prod(size(items[base]), dtype=object))
        )
        turned = item if item.find(b"irot") or item.find(b"imir") else items[base]
        return upright(decode(extract(container, number)), orientation(turned))

    def gain_map(number: int, tone_map: int | None) -> GainMap:
        if tone_map is None:
            parameters = Parameters.from_xmp(metadata(container, number).xmp, photo.exif)
        else:
            parameters = Parameters.from_iso(items[tone_map].data[1:], colour_tags(container, tone_map))
            if auxiliary_type(items[number]) == APPLE_TYPE:
                parameters = parameters.on_apple_curve()
        return GainMap.of(pixels(number), parameters)

    def auxiliary(number: int) -> AuxiliaryImage:
        if (values := pixels(number)).dtype != np.uint8:
            raise ValueError("it has more than 8 bits")
        return AuxiliaryImage(auxiliary_type(items[number]), values, metadata(container, number).xmp)

    gains, tone_map = gain_map_items(container, base)
    found = [] if gains is None else [Companion(companions.GAIN_MAP, partial(gain_map, gains, tone_map))]
    for number, item in items.items():
        if b"auxl" in item.references and number != gains and auxiliary_type(item) not in _ALPHA_TYPES:
            name = auxiliary_name(auxiliary_type(item))
            portable = base in item.references[b"auxl"] and name in (companions.DEPTH_MAP, companions.MATTE)
            found.append(Companion(name, partial(auxiliary, number) if portable else None))
    clip = companions.clip_in(container.trailer, item_directory.moment(photo.xmp))
    return (*found, *(clip or [Companion(companions.MAKERS_DATA)] * bool(container.trailer)))


def dropped(container: Container) -> tuple[str, ...]:
    """The names of what the file holds outside its items, and an edit makes untrue."""
    names = {b"moov": "image sequence", b"c2pa": "content credentials"}
    return tuple(name for kind, name in names.items() if kind in container.skipped)
