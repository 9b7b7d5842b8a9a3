"""AVIF, with up to 12 bits and its HDR tags. libavif codes one image at a time, and `heif` handles the container."""

from functools import partial
from io import BytesIO
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import AvifImagePlugin

from midtone.image.ranges import narrow, widen
from midtone.image.raster import Raster
from midtone.image.threads import cores
from midtone.media.formats.heif import reading, writing
from midtone.media.formats.heif.container import Container
from midtone.media.formats.pillow_frames import read_pages, saving_options, to_image
from midtone.media.picture import Admit, Page, Picture
from midtone.media.profiles import ColourTags, matrix_coefficients

QUALITY = 90
_SPEED = 9  # of libaom's 0 to 10
_UNSPECIFIED, _SRGB = (2, 2), (1, 13)

with_xmp = writing.with_xmp


def _coding(container: Container, number: int) -> tuple[int, int]:
    """An image's bits and chroma resolution, from its AV1CodecConfigurationBox."""
    flags = next(content[2] for name, content, _ in reading.properties(container, number) if name == b"av1C")
    return 12 if flags & 0x20 else 10 if flags & 0x40 else 8, {0x0C: 420, 0x08: 422}.get(flags & 0x1C, 444)


def _decode(data: bytes) -> np.ndarray:
    single = Container.parse(data)
    return np.atleast_3d(widen(imagecodecs.avif_decode(data, numthreads=cores()), _coding(single, single.primary)[0]))


def read(file: BinaryIO, admit: Admit) -> Picture:
    """The primary image at its own depth, or through Pillow the frames of an animation."""
    container = Container.parse(data := file.read())
    number = reading.pages(container)[0]
    colour, metadata = reading.colour_tags(container, number), reading.metadata(container, number)
    bits, chroma = _coding(container, number)
    if b"moov" in container.skipped and (image := AvifImagePlugin.AvifImageFile(BytesIO(data))).n_frames > 1:
        notes = (f"its {bits}-bit frames were read with 8 bits",) * (bits > 8)
        return Picture(read_pages(image, admit, colour, metadata), lossless=False, one_scene=True, notes=notes)
    width, height = reading.size(container.items[number])
    admit(width * height)
    raster = Raster.of(_decode(reading.extract(container, number)), colour.space())
    return Picture(
        (Page.of(raster, colour, metadata, reading.orientation(container.items[number])),),
        lossless=False,
        bits=bits,
        encoding=writing.Source(container, [number], chroma),
        companions=reading.find_companions(container, number, _decode),
        dropped=reading.dropped(container),
    )


def _encode(raster: Raster, colour: ColourTags, bits: int, quality: int, chroma: int) -> bytes:
    pixels = raster.pixels
    bits = 8 if pixels.itemsize == 1 else bits
    primaries, curve = colour.cicp or (_UNSPECIFIED if colour.icc else _SRGB)
    coded = imagecodecs.avif_encode(
        np.squeeze(pixels if bits == 8 else narrow(pixels, bits), axis=2 if pixels.shape[2] == 1 else ()),
        min(quality, 99),  # 100 would switch to RGB planes, which few decoders show
        speed=_SPEED,
        bitspersample=bits,
        pixelformat=f"yuv{chroma}" if pixels.shape[2] > 2 else None,
        primaries=primaries,
        transfer=curve,
        matrix=matrix_coefficients(colour.cicp),
        numthreads=cores(),
    )
    return bytes(coded)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    """Write a still with the source's chroma resolution and its companions, or an animation."""
    if picture.animated:
        frames = [to_image(page) for page in picture.pages]
        frames[0].save(file, "AVIF", quality=quality or QUALITY, speed=_SPEED, **saving_options(picture, frames))
        return
    bits, chroma = 10 if picture.bits == 10 else 12, picture.encoding.chroma if picture.encoding else 444
    encode = partial(_encode, bits=bits, quality=quality or QUALITY, chroma=chroma)
    file.write(writing.write(picture, encode, partial(_encode, bits=8, quality=QUALITY, chroma=444)))
