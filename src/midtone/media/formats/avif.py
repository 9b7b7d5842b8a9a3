"""AVIF, with up to 12 bits and its HDR tags."""

from io import BytesIO
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import AvifImagePlugin

from midtone.image.ranges import narrow, widen
from midtone.image.raster import Raster
from midtone.image.threads import cores
from midtone.media.formats import heic
from midtone.media.formats.avif_items import add_metadata
from midtone.media.formats.pillow_frames import read_pages, saving_options, to_image
from midtone.media.metadata import exif
from midtone.media.picture import Admit, Page, Picture

QUALITY = 90
_SPEED = 9  # of libaom's 0 to 10
_UNSPECIFIED, _SRGB = (2, 2), (1, 13)


def read(file: BinaryIO, admit: Admit) -> Picture:
    """libheif reads the tags, Pillow the rotation and any timing, and imagecodecs the pixels at their own depth."""
    container = heic.open_container(data := file.read())
    info, image = container.info, AvifImagePlugin.AvifImageFile(BytesIO(data))
    colour, metadata = heic.describe(info)
    if image.n_frames > 1:
        notes = (f"its {info['bit_depth']}-bit frames were read with 8 bits",) * (info["bit_depth"] > 8)
        return Picture(read_pages(image, admit, colour, metadata), lossless=False, one_scene=True, notes=notes)
    admit(image.width * image.height)
    pixels = widen(imagecodecs.avif_decode(data, numthreads=cores()), info["bit_depth"])
    orientation = exif.orientation(exif.block(image.info.get("exif")))
    page = Page.of(Raster.of(pixels, colour.space()), colour, metadata, orientation)
    dropped = heic.companions(data, info)
    return Picture((page,), lossless=False, bits=info["bit_depth"], encoding=info.get("chroma"), dropped=dropped)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    if picture.animated:
        frames = [to_image(page) for page in picture.pages]
        frames[0].save(file, "AVIF", quality=quality or QUALITY, speed=_SPEED, **saving_options(picture, frames))
        return
    [page] = picture.pages
    pixels, colour = page.raster.pixels, page.colour
    bits = 8 if pixels.itemsize == 1 else 10 if picture.bits == 10 else 12
    primaries, curve = colour.cicp or (_UNSPECIFIED if colour.icc else _SRGB)
    coded = imagecodecs.avif_encode(
        np.squeeze(pixels if bits == 8 else narrow(pixels, bits), axis=2 if pixels.shape[2] == 1 else ()),
        min(quality or QUALITY, 99),  # 100 would switch to RGB planes, which few decoders show
        speed=_SPEED,
        bitspersample=bits,
        pixelformat=f"yuv{picture.encoding or 444}" if pixels.shape[2] > 2 else None,
        primaries=primaries,
        transfer=curve,
        matrix=heic.matrix_coefficients(colour.cicp),
        numthreads=cores(),
    )
    file.write(add_metadata(bytes(coded), colour.icc, page.metadata.exif, page.metadata.xmp))
