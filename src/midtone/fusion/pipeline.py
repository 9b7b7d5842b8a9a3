"""Fuses an arranged bracket: converts its frames to one pixel format, registers and blends them, and converts back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from midtone import limits
from midtone.errors import TooLargeError
from midtone.fusion.bracket import Frame
from midtone.fusion.methods import Fuser
from midtone.fusion.registration import WorkingFrame, register
from midtone.image import transfer
from midtone.image.colour import SRGB, RgbSpace, Space, rgb_space
from midtone.image.conversion import convert
from midtone.image.ranges import from_planes, to_planes
from midtone.image.raster import Alpha, Raster

_PROBE = np.array([[[0.5, 0.2, 0.8]], [[0.5, 0.8, 0.2]], [[0.5, 0.1, 0.5]]], np.float32)


@dataclass(frozen=True)
class Fused:
    """The result, with the names of the frames that were warped and of those that had ghosts."""

    raster: Raster
    aligned: list[str]
    deghosted: list[str]


def admit_bracket(pixels: int, frames: int, fuser: Fuser) -> None:
    """Refuse a bracket of this many frames, of `pixels` each, if it is past the general limit or the method's."""
    if pixels * frames > limits.BRACKET_MEGAPIXELS * 1e6:
        raise TooLargeError(
            f"the frames have {pixels * frames / 1e6:,.0f} megapixels together,"
            f" and the limit is {limits.BRACKET_MEGAPIXELS:,}"
        )
    fuser.admit(pixels, frames)


def _same_space(first: Space, second: Space) -> bool:
    """Compare by effect, because each file has its own object for what is usually the same profile."""
    both = isinstance(first, RgbSpace) and isinstance(second, RgbSpace)
    return first is second or (both and np.allclose(first.decode(_PROBE), second.decode(_PROBE), atol=1e-3))


def _working_space(rasters: Sequence[Raster], middle: Raster) -> Space:
    """The middle frame's own, if it has a display's gamma. Light beyond white is rolled off into sRGB."""
    if not isinstance(space := middle.space, RgbSpace) or any(map(_exceeds_white, rasters)):
        return SRGB
    return space if space.transfer.decode(_PROBE)[0, 0, 0] < 0.35 else rgb_space(transfer.SRGB, space.matrix)


def _exceeds_white(raster: Raster) -> bool:
    return raster.hdr or (raster.pixels.dtype.kind == "f" and bool((raster.colour[::4, ::4] > 1.02).any()))


def _working_frame(frame: Frame, space: Space, dtype: np.dtype, borrowed: bool) -> WorkingFrame:
    raster = replace(frame.raster, space=space) if _same_space(frame.raster.space, space) else frame.raster
    if raster.space is not space or raster.pixels.dtype != dtype or raster.colours != 3 or raster.opacity is not None:
        raster, borrowed = convert(raster, space, dtype, 3, keep_alpha=True), False
    hidden = raster.opacity is not None and raster.opacity.min() < np.iinfo(dtype).max
    return WorkingFrame(frame.name, np.ascontiguousarray(raster.colour), raster.opacity if hidden else None, borrowed)


def _with_alpha(fused: Raster, template: Raster) -> Raster:
    """Add the middle frame's alpha and any further channels."""
    if (rest := template.pixels[..., template.colours :]).shape[2] == 0:
        return fused
    colour = fused.pixels
    if template.alpha is Alpha.PREMULTIPLIED:
        colour = from_planes(to_planes(colour) * to_planes(rest[..., :1]), colour.dtype)
    rest = rest if rest.dtype == colour.dtype else from_planes(to_planes(rest), colour.dtype)
    return Raster(np.dstack([colour, rest]), fused.space, template.alpha)


def fuse_bracket(bracket: list[Frame], middle: int, fuser: Fuser, align: bool, deghost: bool, borrowed: bool) -> Fused:
    """Fuse what `arrange` returned, in the middle frame's colour space and at the deepest frame's depth.

    `bracket` is emptied, to free its memory. With `borrowed`, the pixels are the caller's and are never written to.
    """
    template, rasters = bracket[middle].raster, [frame.raster for frame in bracket]
    space = _working_space(rasters, template)
    depth = max((raster.pixels.dtype for raster in rasters), key=lambda dtype: (dtype.kind == "f", dtype.itemsize))
    plain = depth == np.uint8 and all(_same_space(raster.space, space) for raster in rasters)
    colours = template.colours if template.colours > 1 else min(max(raster.colours for raster in rasters), 3)
    del rasters
    working = [
        _working_frame(bracket.pop(0), space, np.dtype(np.uint8 if plain else np.uint16), borrowed)
        for _ in range(len(bracket))
    ]
    aligned, deghosted = register(working, middle, align, deghost)
    fused = Raster(fuser.fuse([each.pixels for each in working]), space)
    working.clear()
    if (space, fused.pixels.dtype, 3) != (template.space, depth, colours):
        fused = convert(fused, template.space, depth, colours, keep_alpha=False)
    return Fused(_with_alpha(fused, template), aligned, deghosted)
