"""WebP, still or animated, lossless if it came so."""

from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from PIL import WebPImagePlugin

from midtone.media.formats.pillow_frames import read_pages, saving_options, to_image
from midtone.media.metadata import exif, xmp
from midtone.media.picture import Admit, Metadata, Picture
from midtone.media.profiles import ColourTags

QUALITY = 95
_HAS_XMP, _HAS_ALPHA = 0x04, 0x10  # flags of the VP8X chunk


def _chunks(data: bytes, frames: bool = False) -> Iterator[tuple[bytes, bytes]]:
    """The name and the content of each chunk; with `frames`, also of those inside an animation's frames."""
    at = 12
    while name := data[at : at + 4]:
        size = 16 if frames and name == b"ANMF" else int.from_bytes(data[at + 4 : at + 8], "little")
        yield name, data[at + 8 : at + 8 + size]
        at += 8 + size + size % 2


def with_xmp(data: bytes, edit: xmp.Edit) -> bytes:
    """The file with another XMP packet and the same coded picture."""
    image = WebPImagePlugin.WebPImageFile(BytesIO(data))
    chunks = [chunk for chunk in _chunks(data[: 8 + int.from_bytes(data[4:8], "little")]) if chunk[0] != b"XMP "]
    flags = (chunks.pop(0)[1][0] if chunks[0][0] == b"VP8X" else _HAS_ALPHA * image.has_transparency_data) | _HAS_XMP
    features = flags.to_bytes(4, "little") + b"".join((side - 1).to_bytes(3, "little") for side in image.size)
    chunks = [(b"VP8X", features), *chunks, (b"XMP ", edit(image.info.get("xmp")))]
    body = b"WEBP" + b"".join(
        name + len(each).to_bytes(4, "little") + each + bytes(len(each) % 2) for name, each in chunks
    )
    return b"RIFF" + len(body).to_bytes(4, "little") + body


def read(file: BinaryIO, admit: Admit) -> Picture:
    """Every frame, and whether all were coded without loss."""
    lossless = all(name != b"VP8 " for name, _ in _chunks(file.read(), frames=True))
    file.seek(0)
    image = WebPImagePlugin.WebPImageFile(file)
    metadata = Metadata(exif.block(image.info.get("exif")), image.info.get("xmp"))
    pages = read_pages(image, admit, ColourTags(icc=image.info.get("icc_profile")), metadata)
    return Picture(pages, lossless, plays=image.info.get("loop", 0), one_scene=True)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    """Write the frames, without loss if the source had none and no quality is given."""
    frames = [to_image(page) for page in picture.pages]
    # For lossless WebP, quality is effort: the higher settings take many times longer to save a few per cent.
    coding = {"lossless": True, "quality": 10} if picture.lossless and not quality else {"quality": quality or QUALITY}
    method = 1 if "lossless" in coding else 2
    frames[0].save(
        file, "WEBP", exact=True, method=method, loop=picture.plays, **coding, **saving_options(picture, frames)
    )
