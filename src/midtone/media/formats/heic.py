"""HEIC, with up to 12 bits. Its container is also AVIF's, whose header is read here too."""

from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
import pillow_heif

from midtone.image.ranges import narrow, widen
from midtone.image.raster import Alpha, Raster
from midtone.media.formats.boxes import boxes
from midtone.media.metadata import exif
from midtone.media.picture import Admit, Metadata, Page, Picture
from midtone.media.profiles import ColourTags

QUALITY = 75
"""x265 at this setting is finer than the HEIC files of phones."""

_LOSSLESS, _TILE = -1, 512
_BT601, _BT2020 = 6, 9  # matrix coefficients of ITU-T H.273
_AUXILIARY = {"gainmap": "gain map", "matte": "portrait matte", "depth": "depth map"}
_DISPLAY = ("mastering_display_colour_volume", "ambient_viewing_environment", "nominal_diffuse_white_luminance")


def open_container(data: bytes) -> pillow_heif.HeifFile:
    """Nothing is decoded until pixels are asked for."""
    # libheif paints the missing tiles of a truncated photo black, and reports nothing.
    if b"mdat" not in [name for name, _ in boxes(data)]:
        raise EOFError("it ends before the picture starts")
    return pillow_heif.open_heif(BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)


def describe(info: dict[str, Any]) -> tuple[ColourTags, Metadata]:
    codes = info.get("nclx_profile")
    cicp = codes and (codes["color_primaries"], codes["transfer_characteristics"])
    return ColourTags(info.get("icc_profile") or None, cicp), Metadata(exif.block(info["exif"]), info.get("xmp"))


def companions(data: bytes, info: dict[str, Any]) -> tuple[str, ...]:
    names = [next((n for mark, n in _AUXILIARY.items() if mark in kind), "extra picture") for kind in info["aux"]]
    names += ["depth map"] * bool(info["depth_images"]) + ["gain map"] * (b"tmap" in data[: int.from_bytes(data[:4])])
    return (*names, *["motion photo's video"] * (b"mpvd" in data and b"MotionPhoto" in info.get("xmp", b"")))


def matrix_coefficients(cicp: tuple[int, int] | None) -> int:
    return _BT2020 if cicp and cicp[0] == _BT2020 else _BT601


def _read_page(image: pillow_heif.HeifImage) -> Page:
    info: dict[str, Any] = image.info
    colour, metadata = describe(info)
    pixels = np.array(image)
    pixels = widen(pixels, info["bit_depth"])
    # libheif has applied the container's rotation, beside which EXIF's is only a copy.
    return Page.of(Raster.of(pixels, colour.space(), image.premultiplied_alpha), colour, metadata, orientation=1)


def read(file: BinaryIO, admit: Admit) -> Picture:
    images = sorted(open_container(data := file.read()), key=lambda image: not image.info["primary"])
    admit(sum(image.size[0] * image.size[1] for image in images))
    info: dict[str, Any] = images[0].info
    kept = {key: info[key] for key in ("chroma", "pixel_aspect_ratio", *_DISPLAY) if key in info}
    pages = tuple(map(_read_page, images))
    return Picture(pages, lossless=False, bits=info["bit_depth"], encoding=kept, dropped=companions(data, info))


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    container, kept = pillow_heif.HeifFile(), picture.encoding or {}
    bits = 10 if picture.bits == 10 else 12
    for page in picture.pages:
        raster, metadata = page.raster, page.metadata
        mode = ("L", "LA", "RGB", "RGBA")[raster.pixels.shape[2] - 1]
        mode = mode.replace("A", "a") if raster.alpha is Alpha.PREMULTIPLIED else mode
        pixels = raster.pixels
        if pixels.itemsize > 1:
            mode, pixels = f"{mode};16", narrow(pixels, bits) << 16 - bits
        image = container.add_frombytes(mode, (raster.width, raster.height), pixels.tobytes())
        image.info |= kept | {"bit_depth": bits, "exif": metadata.exif and exif.SIGNATURE + metadata.exif}
        image.info |= {"xmp": metadata.xmp, "icc_profile": page.colour.icc}
        if cicp := page.colour.cicp:
            codes = {"color_primaries": cicp[0], "transfer_characteristics": cicp[1], "full_range_flag": 1}
            image.info["nclx_profile"] = codes | {"matrix_coefficients": matrix_coefficients(cicp)}
    # libheif codes alpha like the colours, so only a lossless file keeps it exactly.
    exact = any(page.raster.alpha is not Alpha.NONE for page in picture.pages)
    side = max(max(page.raster.height, page.raster.width) for page in picture.pages)
    container.save(
        file,
        quality=quality or (_LOSSLESS if exact else QUALITY),
        chroma=kept.get("chroma", 420),
        enc_params={"preset": "ultrafast", "tu-intra-depth": 1},
        tile_size=0 if side <= 8 * _TILE + 2048 else _TILE * -(-side // (24 * _TILE)),  # decoders limit a frame's size
    )
