"""Puts newly coded pictures into a HEIF container: the source's own, so that its other items stay, or a new one."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from midtone.image.raster import Raster
from midtone.media.companions import AuxiliaryImage, Clip
from midtone.media.formats.boxes import box
from midtone.media.formats.heif import reading
from midtone.media.formats.heif.container import Container, Group, Item, Property
from midtone.media.gain_maps import APPLE_TYPE, GainMap
from midtone.media.metadata import exif, item_directory, xmp
from midtone.media.picture import Page, Picture, as_stored
from midtone.media.profiles import ColourTags, primaries_code

Encode = Callable[[Raster, ColourTags], bytes]
"""Gives a file of one image. Its profile and metadata are added here."""

_OF_THE_CODING = (
    b"hvcC",
    b"av1C",
    b"ispe",
    b"pixi",
    b"colr",
    b"clap",
    b"irot",
    b"imir",
    b"clli",
    b"a1lx",
    b"a1op",
    b"lsel",
)
# What says how to show an image, and nothing of who took it or where: the pixel shape, the HDR display, and the cameras
# of a stereo pair, whose properties Apple names by UUID.
_IMPERSONAL = (b"pasp", b"mdcv", b"amve", b"ndwt", b"cmin", b"cmex", b"clap", b"ispe")
_CAMERA_UUIDS = tuple(
    map(
        bytes.fromhex,
        ("22cc04c7d6d94e079d904eb6ecbaf3a3", "4363e9145b7d4aab97aebea69803b434", "de22508536cb436587432f8705e7c78a"),
    )
)
_SEQUENCE_BRANDS = (b"msf1", b"hevc", b"hevx", b"avis", b"iso8")
_PQ, _SRGB, _UNSPECIFIED = 16, 13, 2  # codes of ITU-T H.273


@dataclass(frozen=True)
class Source:
    """The file that a picture was read from."""

    container: Container
    pages: list[int]
    chroma: int
    """420, 422 or 444."""


def _impersonal(properties: list[Property]) -> list[Property]:
    return [each for each in properties if each.name in _IMPERSONAL or each.content.startswith(_CAMERA_UUIDS)]


def _without(container: Container, unwanted: set[int], pages: list[int]) -> Container:
    """Less these items, their tiles, and whatever only describes them."""
    gone = container.inputs(unwanted) - set(pages)
    gone |= {k for k, item in container.items.items() if gone.issuperset(item.references.get(b"cdsc", [0]))}
    return container.subset(container.items.keys() - gone)


def _frame(picture: Picture) -> tuple[Container, list[int]]:
    """The container less the pictures' old pixels and whatever else is not to be kept, and the number of each page."""
    source: Source | None = picture.encoding
    if source is None:
        return Container([], 1), list(range(1, len(picture.pages) + 1))
    container, pages = source.container, source.pages[: len(picture.pages)]
    if not picture.verbatim:
        container = container.subset(pages)
        items = {k: Item(item.kind, properties=_impersonal(item.properties)) for k, item in container.items.items()}
        pairs = [
            Group(b"ster", g.members, properties=_impersonal(g.properties))
            for g in container.groups
            if g.kind == b"ster"
        ]
        return Container([], pages[0], items, pairs), pages
    unwanted = {k for k, item in container.items.items() if b"thmb" in item.references}
    unwanted |= {part for page in pages for part in reading.coded_parts(container, page)}
    if any(isinstance(content, GainMap) for content in picture.attachments):
        unwanted |= {k for k in reading.gain_map_items(container, pages[0]) if k is not None}
    container = _without(container, unwanted, pages)
    container.primary = container.primary if container.primary in container.items else pages[0]
    container.brands = [brand for brand in container.brands if brand not in _SEQUENCE_BRANDS]
    return container, pages


def _graft(container: Container, number: int, coded: bytes, icc: bytes | None, orientation: int) -> Item:
    """Make the image of a file item `number`, which keeps its references and the properties that are still true."""
    new, old = Container.parse(coded), container.items.setdefault(number, Item(b""))
    numbers = {k: number if k == new.primary else container.add(item) for k, item in new.items.items()}
    for item in (new.items[k] for k in (new.primary, *reading.alphas(new, new.primary))):
        item.properties = [each for each in item.properties if each.name != b"irot"] + [
            *reading.TRANSFORMS[orientation]
        ]
    for item in new.items.values():
        item.references = {kind: [numbers[each] for each in to] for kind, to in item.references.items()}
    image = new.items[new.primary]
    added = [each for each in old.properties if each.name not in _OF_THE_CODING]
    added += [Property(b"colr", b"prof" + icc)] if icc else []
    if reading.size(old) == reading.size(image) and not image.find(b"clap"):
        added += [each for each in old.properties if each.name == b"clap"]
    # Properties that transform the image come after those that describe it, and a crop comes before a turn.
    last = {b"clap": 1, b"irot": 2, b"imir": 3}
    image.properties = sorted(image.properties + added, key=lambda each: last.get(each.name, 0))
    references = {kind: to for kind, to in old.references.items() if kind not in (b"dimg", b"prem")} | image.references
    container.items[number] = replace(image, hidden=old.hidden, name=old.name, references=references)
    if number == container.primary or not container.brands:
        container.brands = new.brands + container.brands[1:]
    return container.items[number]


def _describe(container: Container, number: int, block: bytes | None, packet: bytes | None) -> None:
    """Set an image's EXIF and XMP. None leaves what is there."""
    offset = len(exif.SIGNATURE).to_bytes(4)
    blocks = [(b"Exif", b"", block and offset + exif.SIGNATURE + block), (b"mime", reading.XMP_TYPE + b"\0", packet)]
    for found, (kind, details, data) in zip(reading.metadata_items(container, number), blocks, strict=True):
        if data and found is None:
            container.add(Item(kind, data, True, details=details, references={b"cdsc": [number]}))
        elif data and found is not None:
            container.items[found] = replace(container.items[found], data=data, details=details)


def _add_image(container: Container, pixels: np.ndarray, orientation: int, encode: Encode) -> int:
    number = container.add(Item(b"", hidden=True))
    coded = encode(Raster(as_stored(pixels, orientation)), ColourTags(cicp=(_UNSPECIFIED, _UNSPECIFIED)))
    _graft(container, number, coded, None, orientation)
    return number


def _mark_auxiliary(container: Container, number: int, base: int, kind: str, packet: bytes | None) -> None:
    container.items[number].properties.insert(0, Property(b"auxC", bytes(4) + kind.encode("latin-1") + b"\0", True))
    container.items[number].references[b"auxl"] = [base]
    _describe(container, number, None, packet)


def _add_gain_map(container: Container, base: int, page: Page, gain_map: GainMap, encode: Encode) -> None:
    """As a `tmap` item (ISO/IEC 23008-12, amendment 1), and for Apple's maps also as their auxiliary image."""
    parameters, avif = gain_map.parameters, container.brands[0] == b"avif"
    number = _add_image(container, gain_map.pixels, page.orientation, encode)
    if parameters.apple and not avif:
        _mark_auxiliary(container, number, base, APPLE_TYPE, parameters.to_xmp())
    curve = _PQ if parameters.alternate_headroom > parameters.base_headroom else _SRGB
    primaries = primaries_code((parameters.colour or page.colour).space())
    # libavif wants the size of the base as it is stored, and Apple as it is shown.
    size = reading.size(container.items[base]) if avif else (page.raster.width, page.raster.height)
    properties = [
        Property(b"ispe", struct.pack(">4xII", *size)),
        Property(b"pixi", bytes(4) + bytes([3, 10, 10, 10])),
        Property(b"colr", b"nclx" + struct.pack(">3HB", primaries, curve, 6, 0x80)),
    ]
    item = Item(b"tmap", b"\0" + parameters.to_iso(), properties=properties, references={b"dimg": [base, number]})
    container.groups.append(Group(b"altr", [container.add(item), base]))
    container.brands.append(b"tmap")


def write(picture: Picture, encode: Encode, encode_map: Encode) -> bytes:
    """The file, with its pictures coded by `encode` and any new gain maps, depth maps and mattes by `encode_map`."""
    container, numbers = _frame(picture)
    container.items |= {number: Item(b"") for number in numbers if number not in container.items}
    for number, page in zip(numbers, picture.pages, strict=True):
        raster = replace(page.raster, pixels=as_stored(page.raster.pixels, page.orientation))
        _graft(container, number, encode(raster, page.colour), page.colour.icc, page.orientation)
        _describe(container, number, page.metadata.exif, item_directory.without_primary_length(page.metadata.xmp))
    base, page = numbers[0], picture.pages[0]
    for content in picture.attachments:
        if isinstance(content, GainMap):
            _add_gain_map(container, base, page, content, encode_map)
        elif isinstance(content, AuxiliaryImage):
            number = _add_image(container, content.pixels, page.orientation, encode_map)
            _mark_auxiliary(container, number, base, content.kind, content.xmp)
        elif isinstance(content, Clip):
            container.trailer, mime = (
                box(b"mpvd", content.data),
                "image/" + ("avif" if b"avif" in container.brands else "heic"),
            )
            packet = item_directory.announced(page.metadata.xmp, mime, 0, 8, len(content.data), content.moment)
            _describe(container, base, None, packet)
    return container.pack()


def with_xmp(data: bytes, edit: xmp.Edit) -> bytes | None:
    """The file with another XMP packet and the same pictures. None for a sequence, whose tracks cannot be moved."""
    container = Container.parse(data)
    if b"moov" in container.skipped:
        return None
    number = reading.pages(container)[0]
    packet = edit(reading.metadata(container, number).xmp)
    _describe(container, number, None, item_directory.without_primary_length(packet))
    return container.pack()
