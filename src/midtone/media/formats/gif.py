"""GIF, with a new palette for each frame."""

from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from midtone.image.threads import in_parallel
from midtone.media.formats.pillow_frames import read_pages, saving_options
from midtone.media.picture import Admit, Metadata, Page, Picture
from midtone.media.profiles import ColourTags

_CLEAR = 255  # the palette index of transparent pixels


def read(file: BinaryIO, admit: Admit) -> Picture:
    """Every frame, as RGB or RGBA."""
    image = GifImagePlugin.GifImageFile(file)
    comment, repeats = image.info.get("comment"), image.info.get("loop")
    text = (("Comment", comment.decode(errors="surrogateescape")),) if comment else ()
    pages = read_pages(image, admit, ColourTags(), Metadata(text=text))
    return Picture(pages, plays=1 if repeats is None else repeats and repeats + 1, one_scene=True)


def _indexed(page: Page) -> Image.Image:
    colour, opacity = Image.fromarray(np.ascontiguousarray(page.raster.colour)), page.raster.opacity
    colours = 256 if opacity is None else _CLEAR
    # The palette of a large picture comes from a sample of it, because median cut is slow.
    side = min(colour.width, 512), min(colour.height, 512)
    sample = colour.resize(side, Image.Resampling.NEAREST).quantize(colours)
    image = sample if side == colour.size else colour.quantize(palette=sample)
    if opacity is not None:
        image.putpalette(bytes(image.getpalette() or []).ljust(3 * 256, b"\0"))
        image.paste(_CLEAR, mask=Image.fromarray(opacity < 128))
        image.info["transparency"] = _CLEAR
    return image


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    """Write a still or an animation."""
    frames, first = list(in_parallel(_indexed, picture.pages)), picture.pages[0]
    options = {key: value for key, value in saving_options(picture, frames).items() if key not in ("exif", "xmp")}
    if picture.animated and picture.plays != 1:
        options["loop"] = max(picture.plays - 1, 0)
    comment = "\n".join(value for _, value in first.metadata.text).encode(errors="surrogateescape")
    frames[0].save(file, "GIF", comment=comment, disposal=1 if first.raster.opacity is None else 2, **options)
