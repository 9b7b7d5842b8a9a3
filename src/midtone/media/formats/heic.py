"""HEIC, with up to 12 bits. libheif codes one image at a time, and `heif` reads and writes the container."""

from functools import partial
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
import pillow_heif

from midtone.image.ranges import narrow, widen
from midtone.image.raster import Alpha, Raster
from midtone.media.formats.heif import reading, writing
from midtone.media.formats.heif.container import Container
from midtone.media.picture import Admit, Page, Picture
from midtone.media.profiles import ColourTags, matrix_coefficients

QUALITY = 75
"""x265 at this setting is finer than the HEIC files of phones."""

_LOSSLESS = -1
_TILE, _TILES_A_SIDE, _LONGEST_FRAME = 1024, 24, 6144
_FAST = {"preset": "ultrafast", "tu-intra-depth": 1}
# At the default quality or above, the largest blocks alone halve the time, for a tenth more bytes and 0.6 dB of 54.
_LARGE_BLOCKS = {"x265:ctu": 32, "x265:min-cu-size": 32, "x265:rd": 1}

with_xmp = writing.with_xmp


def _open(data: bytes) -> pillow_heif.HeifImage:
    """The primary image. Nothing is decoded until its pixels are asked for."""
    images = pillow_heif.open_heif(BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    return images[images.primary_index]


def _pixels(image: pillow_heif.HeifImage) -> np.ndarray:
    info: dict[str, Any] = image.info
    return np.atleast_3d(widen(np.array(image), info["bit_depth"]))


def read(file: BinaryIO, admit: Admit) -> Picture:
    """Every picture of the file, the primary one first."""
    container = Container.parse(file.read())
    numbers = reading.pages(container)
    images = [_open(reading.extract(container, number)) for number in numbers]
    admit(sum(image.size[0] * image.size[1] for image in images))
    pages = []
    for number, image in zip(numbers, images, strict=True):
        colour = reading.colour_tags(container, number)
        raster = Raster.of(_pixels(image), colour.space(), image.premultiplied_alpha)
        # The container says which way is up. EXIF's tag is only a copy.
        orientation = reading.orientation(container.items[number])
        pages.append(Page.of(raster, colour, reading.metadata(container, number), orientation))
    info: dict[str, Any] = images[0].info
    return Picture(
        tuple(pages),
        lossless=False,
        bits=info["bit_depth"],
        one_scene=any(group.kind == b"ster" for group in container.groups),
        encoding=writing.Source(container, numbers, info.get("chroma", 420)),
        companions=reading.find_companions(container, numbers[0], lambda data: _pixels(_open(data))),
        dropped=reading.dropped(container),
    )


def _encode(raster: Raster, colour: ColourTags, bits: int, quality: int, chroma: int) -> bytes:
    mode = ("L", "LA", "RGB", "RGBA")[raster.pixels.shape[2] - 1]
    mode = mode.replace("A", "a") if raster.alpha is Alpha.PREMULTIPLIED else mode
    pixels = raster.pixels
    if pixels.itemsize > 1:
        mode, pixels = f"{mode};16", narrow(pixels, bits) << 16 - bits
    images = pillow_heif.HeifFile()
    image = images.add_frombytes(mode, (raster.width, raster.height), pixels.tobytes())
    image.info["bit_depth"] = bits
    if cicp := colour.cicp:
        codes = {"color_primaries": cicp[0], "transfer_characteristics": cicp[1], "full_range_flag": 1}
        image.info["nclx_profile"] = codes | {"matrix_coefficients": matrix_coefficients(cicp)}
    short, long = sorted(pixels.shape[:2])
    tiled = short > 2 * _TILE or long > _LONGEST_FRAME  # as phones do, whose decoders limit a frame's size
    images.save(
        coded := BytesIO(),
        quality=quality,
        chroma=chroma,
        enc_params=_FAST | (_LARGE_BLOCKS if quality >= QUALITY and short >= _TILE // 2 else {}),
        tile_size=_TILE * -(-long // (_TILES_A_SIDE * _TILE)) if tiled else 0,
    )
    return coded.getvalue()


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    """Write the pictures with the source's chroma resolution, and their companions."""
    # libheif codes alpha like the colours, so only a lossless file keeps it exactly.
    exact = any(page.raster.alpha is not Alpha.NONE for page in picture.pages)
    encode = partial(
        _encode,
        bits=10 if picture.bits == 10 else 12,
        quality=quality or (_LOSSLESS if exact else QUALITY),
        chroma=picture.encoding.chroma if picture.encoding else 420,
    )
    file.write(writing.write(picture, encode, partial(_encode, bits=8, quality=QUALITY, chroma=444)))
