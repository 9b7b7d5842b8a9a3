"""WebP, still or animated, lossless if it came so."""

from collections.abc import Iterator
from typing import BinaryIO

from PIL import WebPImagePlugin

from midtone.media.formats.pillow_frames import read_pages, saving_options, to_image
from midtone.media.metadata import exif
from midtone.media.picture import Admit, Metadata, Picture
from midtone.media.profiles import ColourTags

QUALITY = 95


def _chunk_names(data: bytes) -> Iterator[bytes]:
    at = 12
    while name := data[at : at + 4]:
        yield name
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        at += 8 + (16 if name == b"ANMF" else size + size % 2)  # a frame's own chunks follow its 16-byte header


def read(file: BinaryIO, admit: Admit) -> Picture:
    lossless = b"VP8 " not in _chunk_names(file.read())
    file.seek(0)
    image = WebPImagePlugin.WebPImageFile(file)
    metadata = Metadata(exif.block(image.info.get("exif")), image.info.get("xmp"))
    pages = read_pages(image, admit, ColourTags(icc=image.info.get("icc_profile")), metadata)
    return Picture(pages, lossless, plays=image.info.get("loop", 0), one_scene=True)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    frames = [to_image(page) for page in picture.pages]
    # For lossless WebP, quality is effort: the higher settings take many times longer to save a few per cent.
    coding = {"lossless": True, "quality": 10} if picture.lossless and not quality else {"quality": quality or QUALITY}
    method = 1 if "lossless" in coding else 2
    frames[0].save(
        file, "WEBP", exact=True, method=method, loop=picture.plays, **coding, **saving_options(picture, frames)
    )
