"""Frames to and from Pillow, which composites the 8-bit animations of GIF, WebP and PNG."""

from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from midtone.media.picture import Admit, Metadata, Page, Picture
from midtone.media.profiles import ColourTags


def to_array(image: Image.Image) -> np.ndarray:
    """Grey, RGB or RGBA, whatever the palette."""
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return np.array(image if image.mode == mode else image.convert(mode))


def read_pages(image: Image.Image, admit: Admit, colour: ColourTags, metadata: Metadata) -> tuple[Page, ...]:
    """Every frame, composited, with its duration if there are several."""
    count = getattr(image, "n_frames", 1)
    admit(image.width * image.height * count)
    frames = [(to_array(frame), frame.info.get("duration", 0)) for frame in ImageSequence.Iterator(image)]
    if image.info.get("default_image") and count > 1:  # an animated PNG's poster is not one of its frames
        frames = frames[1:]
    if len({pixels.shape for pixels, _ in frames}) > 1:  # a GIF may turn transparent after its first frame
        frames = [(np.array(Image.fromarray(pixels).convert("RGBA")), duration) for pixels, duration in frames]
    return tuple(Page.of(pixels, colour, metadata, duration=time if count > 1 else None) for pixels, time in frames)


def to_image(page: Page) -> Image.Image:
    """An 8-bit page as a Pillow image."""
    pixels = page.raster.pixels
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def saving_options(picture: Picture, frames: list[Image.Image]) -> dict[str, Any]:
    """The keywords that make `frames[0].save` write the animation and its metadata."""
    first = picture.pages[0]
    options = {"icc_profile": first.colour.icc, "exif": first.metadata.exif, "xmp": first.metadata.xmp}
    kept: dict[str, Any] = {name: value for name, value in options.items() if value}
    if not picture.animated:
        return kept
    durations = [round(page.duration or 0) for page in picture.pages]
    return kept | {"save_all": True, "append_images": frames[1:], "duration": durations}
