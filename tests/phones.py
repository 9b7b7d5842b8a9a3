"""Photos as phones save them, made up from the specifications; and their HDR renditions by other decoders."""

import struct
from io import BytesIO

import cv2
import imagecodecs
import numpy as np
import pillow_heif
from clips import save_clip
from PIL import Image, ImageSequence
from scenes import dark, good

from midtone.media.formats.heif.container import Container, Group, Item, Property

APPLE_GAIN_MAP = "urn:com:apple:photo:2020:aux:hdrgainmap"
SKY_MATTE = "urn:com:apple:photo:2020:aux:semanticskymatte"
NAME, PLACE = "Secret Name", "+48.8577+002.2950/"
STOPS = 3
NAMESPACES = {
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "Item": "http://ns.google.com/photos/1.0/container/item/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "GDepth": "http://ns.google.com/photos/1.0/depthmap/",
    "apdi": "http://ns.apple.com/pixeldatainfo/1.0/",
    "HDRGainMap": "http://ns.apple.com/HDRGainMap/1.0/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
}
SIGNED = f"<dc:creator><rdf:Seq><rdf:li>{NAME}</rdf:li></rdf:Seq></dc:creator>"


def packet(attributes="", elements=""):
    declared = " ".join(f'xmlns:{key}="{uri}"' for key, uri in NAMESPACES.items() if f"{key}:" in attributes + elements)
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" {declared} {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def directory(*items):
    rows = "".join(
        f'<rdf:li rdf:parseType="Resource"><Container:Item Item:Mime="{mime}" Item:Semantic="{semantic}" '
        f'Item:Length="{length}"/></rdf:li>'
        for semantic, mime, length in items
    )
    return f"<Container:Directory><rdf:Seq>{rows}</rdf:Seq></Container:Directory>"


def box(name, content):
    return struct.pack(">I4s", len(content) + 8, name) + content


def segment(marker, payload):
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def jpeg(pixels, *segments, **options):
    Image.fromarray(pixels).save(coded := BytesIO(), "JPEG", quality=95, **options)
    return coded.getvalue()[:2] + b"".join(segments) + coded.getvalue()[2:]


def multi_picture(first, *others, kinds=None):
    """One file of whole JPEGs, with their index after the first one's start marker."""
    count = 1 + len(others)
    lengths = [len(first) + 58 + 16 * count, *map(len, others)]
    rows = b"".join(
        struct.pack(">IIIHH", kind, length, k and sum(lengths[:k]) - 10, 0, 0)
        for k, (kind, length) in enumerate(zip([0x030000, *(kinds or [0] * len(others))], lengths, strict=True))
    )
    entries = struct.pack(">HHI4sHHIIHHII", 0xB000, 7, 4, b"0100", 0xB001, 4, 1, count, 0xB002, 7, len(rows), 50)
    index = segment(0xE2, b"MPF\0MM\0*\0\0\0\x08\0\3" + entries + bytes(4) + rows)
    return b"".join([first[:2], index, first[2:], *others])


def gains():
    """A map at half the size of `dark()`, with no symmetry."""
    return cv2.GaussianBlur(good(step=4)[..., 1], (0, 0), 2)


def depths():
    return np.add.outer(np.arange(64), 2 * np.arange(96)).astype(np.uint8)


def tagged(orientation=1, apple=False):
    """An EXIF block. An older iPhone's maker note says that the headroom is three stops."""
    block = Image.Exif()
    block[274], block[315] = orientation, NAME
    if apple:
        entries = struct.pack(">H" + "HHII" * 2 + "I4i", 2, 33, 10, 1, 44, 48, 10, 1, 52, 0, 3, 2, 0, 1)
        block[0x8769] = {0x927C: b"Apple iOS\0\0\1MM" + entries}
    return block.tobytes()


def apple_packet(kind, more=""):
    return packet(elements=f"<apdi:AuxiliaryImageType>{kind}</apdi:AuxiliaryImageType>{more}{SIGNED}")


def gain_map_jpeg(kind, orientation=1, clip=b""):
    """`ultra`, `adobe` (no directory), `iso` (no XMP), `apple` or `old apple` (headroom in the maker note)."""
    iso = b"urn:iso:std:iso:ts:21496:-1\0" + bytes(4)
    described = (
        f'hdrgm:Version="1.0" hdrgm:GainMapMin="0" hdrgm:GainMapMax="{STOPS}" hdrgm:Gamma="1" hdrgm:OffsetSDR="0"'
    )
    described += f' hdrgm:OffsetHDR="0" hdrgm:HDRCapacityMin="0" hdrgm:HDRCapacityMax="{STOPS}"'
    version = "<HDRGainMap:HDRGainMapVersion>65536</HDRGainMap:HDRGainMapVersion>"
    headroom = f"<HDRGainMap:HDRGainMapHeadroom>{2**STOPS}</HDRGainMap:HDRGainMapHeadroom>"
    block = tagged(orientation, kind == "old apple")
    if kind == "iso":
        numbers = struct.pack(">B14I", 0x40, *(each for n in (0, STOPS, 0, STOPS, 1, 0, 0) for each in (n, 1)))
        pictures = [
            jpeg(dark(), segment(0xE2, iso), exif=block),
            jpeg(gains(), segment(0xE2, iso + numbers), exif=tagged()),
        ]
    elif "apple" in kind:
        gain_map = jpeg(gains(), xmp=apple_packet(APPLE_GAIN_MAP, version + headroom * (kind == "apple")))
        pictures = [jpeg(dark(), exif=block), gain_map, jpeg(depths(), xmp=apple_packet("disparity"))]
    else:
        gain_map = jpeg(gains(), xmp=packet(f'{described} xmp:Nickname="{NAME}"'))
        items = [("Primary", "image/jpeg", 0), ("GainMap", "image/jpeg", len(gain_map))]
        items += [("MotionPhoto", "video/mp4", len(clip))] * bool(clip)
        announced = (
            'hdrgm:Version="1.0"'
            + ' GCamera:MotionPhoto="1" GCamera:MotionPhotoPresentationTimestampUs="7"' * bool(clip)
        )
        pictures = [jpeg(dark(), exif=block, xmp=packet(announced, directory(*items) * (kind == "ultra"))), gain_map]
    return multi_picture(*pictures) + clip


def clip(folder):
    """An MP4 file that says where it was taken."""
    data = save_clip(folder / "clip.mp4", [dark(step=4)] * 3).read_bytes()
    return data + box(b"uuid", bytes(16) + PLACE.encode())


def samsung_trailer(**fields):
    blocks = [b"\0\0\x30\x0a" + struct.pack("<I", len(name)) + name.encode() + value for name, value in fields.items()]
    rows = [b"\0\0\x30\x0a" + struct.pack("<II", sum(map(len, blocks[k:])), len(each)) for k, each in enumerate(blocks)]
    index = b"SEFH" + struct.pack("<II", 107, len(rows)) + b"".join(rows)
    return b"".join(blocks) + index + struct.pack("<I", len(index)) + b"SEFT"


def _heif(pictures, **options):
    images = pillow_heif.HeifFile()
    for pixels in pictures:
        images.add_from_pillow(Image.fromarray(pixels))
    images.save(coded := BytesIO(), quality=90, enc_params={"preset": "ultrafast"}, **options)
    container = Container.parse(coded.getvalue())
    shown = [k for k, item in container.items.items() if item.kind in (b"hvc1", b"grid") and not item.hidden]
    return container, [k for k in shown if b"thmb" not in container.items[k].references]


def iphone_heic(orientation=1):
    """Tiles, a thumbnail, Apple's gain map, a depth map and a matte."""
    options = {"exif": tagged(orientation, apple=True), "tile_size": 192, "thumbnails": [64]}
    container, (base, *others) = _heif([dark(), gains(), depths(), 255 - depths()], **options)
    turns = [each for each in container.items[base].properties if each.name in (b"irot", b"imir")]
    for number, kind in zip(others, [APPLE_GAIN_MAP, "urn:mpeg:hevc:2015:auxid:2", SKY_MATTE], strict=True):
        item = container.items[number]
        item.hidden, item.references[b"auxl"], item.name = True, [base], NAME.encode()
        item.properties += [Property(b"auxC", bytes(4) + kind.encode() + b"\0", True), *turns]
        described = apple_packet(kind.replace("urn:mpeg:hevc:2015:auxid:2", "disparity"))
        container.add(Item(b"mime", described, True, details=b"application/rdf+xml\0", references={b"cdsc": [number]}))
    container.items[base].properties.insert(0, Property(b"udes", bytes(4) + b"en\0" + NAME.encode() + bytes(3)))
    return container.pack()


def spatial_heic():
    """The right view also sees a lamp, which alone would give it another look."""
    right = dark()
    right[:, 200:] = 230
    container, views = _heif([dark(), right], exif=tagged())
    container.groups.append(Group(b"ster", views))
    for number in views:
        container.items[number].properties.insert(0, Property(b"cmin", struct.pack(">4B3i", 0, 0, 0, 0, 900, 150, 100)))
    return container.pack()


def samsung_heic(clip):
    announced = packet(
        'GCamera:MotionPhoto="1"', directory(("Primary", "image/heic", 9), ("MotionPhoto", "video/mp4", 9))
    )
    still = _heif([dark()], xmp=announced)[0].pack()
    pointer = b"mpv2" + struct.pack(">II", len(still) + 8, len(clip))
    return still + box(b"mpvd", clip) + box(b"sefd", samsung_trailer(MotionPhoto_Data=pointer))


def pictures_of(path):
    """The pictures of a JPEG as they are stored, found through its index by Pillow."""
    data = path.read_bytes().replace(b" hdrgm:Version=", b" hdrgm:Verzion=")  # or Pillow shows only the first
    return [np.array(frame) for frame in ImageSequence.Iterator(Image.open(BytesIO(data)))]


def linear(pixels):
    return np.where(pixels <= 10, pixels / 255 / 12.92, ((pixels / 255 + 0.055) / 1.055) ** 2.4)


def renditions(path):
    """The SDR and HDR renditions of a JPEG in linear light, as stored, by libultrahdr."""
    sdr, hdr = (imagecodecs.ultrahdr_decode(path.read_bytes(), dtype=dtype)[..., :3] for dtype in ("uint8", "float16"))
    return linear(sdr), hdr.astype(np.float32)


def boost(path):
    """By how many stops libultrahdr shows each pixel brighter in HDR, with NaN where it is too dark to tell."""
    sdr, hdr = (each.mean(2) for each in renditions(path))
    return np.log2(np.where(sdr > 0.002, hdr, np.nan) / np.maximum(sdr, 0.002))


def expected_boost(kind, size=(300, 200)):
    values = cv2.resize(gains(), size, interpolation=cv2.INTER_AREA if size[0] < 150 else cv2.INTER_LINEAR) / 255
    if "apple" not in kind:
        return STOPS * values
    return np.log2(
        1 + (2**STOPS - 1) * np.where(values < 0.081, values / 4.5, ((values + 0.099) / 1.099) ** (1 / 0.45))
    )
