"""Fuses an arranged bracket: brings its frames to one form, registers them, blends them, and restores the form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from midtone import limits
from midtone.errors import TooLargeError
from midtone.fusion.bracket import Shot
from midtone.fusion.methods import Fuser
from midtone.fusion.registration import Layer, register
from midtone.image import transfer
from midtone.image.colour import SRGB, RgbSpace, Space, rgb_space
from midtone.image.conversion import convert
from midtone.image.ranges import from_planes, to_planes
from midtone.image.raster import Alpha, Raster

_PROBE = np.array([[[0.5, 0.2, 0.8]], [[0.5, 0.8, 0.2]], [[0.5, 0.1, 0.5]]], np.float32)


@dataclass(frozen=True)
class Fused:
    raster: Raster
    aligned: list[str]
    deghosted: list[str]


def admit_bracket(pixels: int, frames: int, fuser: Fuser) -> None:
    if pixels * frames > limits.BRACKET_MEGAPIXELS * 1e6:
        raise TooLargeError(
            f"the frames have {pixels * frames / 1e6:,.0f} megapixels together,"
            f" and the limit is {limits.BRACKET_MEGAPIXELS:,}"
        )
    fuser.admit(pixels, frames)


def _same(first: Space, second: Space) -> bool:
    """Each file brings its own object for what is usually one profile."""
    both = isinstance(first, RgbSpace) and isinstance(second, RgbSpace)
    return first is second or (both and np.allclose(first.decode(_PROBE), second.decode(_PROBE), atol=1e-3))


def _working_space(rasters: Sequence[Raster], middle: Raster) -> Space:
    """The middle frame's own, if it has a display's gamma. Light beyond white is rolled off into sRGB."""
    if not isinstance(space := middle.space, RgbSpace) or any(map(_exceeds_white, rasters)):
        return SRGB
    return space if space.transfer.decode(_PROBE)[0, 0, 0] < 0.35 else rgb_space(transfer.SRGB, space.matrix)


def _exceeds_white(raster: Raster) -> bool:
    return raster.hdr or (raster.pixels.dtype.kind == "f" and bool((raster.colour[::4, ::4] > 1.02).any()))


def _layer(shot: Shot, space: Space, dtype: np.dtype, borrowed: bool) -> Layer:
    raster = replace(shot.raster, space=space) if _same(shot.raster.space, space) else shot.raster
    if raster.space is not space or raster.pixels.dtype != dtype or raster.colours != 3 or raster.opacity is not None:
        raster, borrowed = convert(raster, space, dtype, 3, keep_alpha=True), False
    hidden = raster.opacity is not None and raster.opacity.min() < np.iinfo(dtype).max
    return Layer(shot.name, np.ascontiguousarray(raster.colour), raster.opacity if hidden else None, borrowed)


def _with_alpha(fused: Raster, like: Raster) -> Raster:
    """The middle frame's transparency, and any channels that ride along."""
    if (rest := like.pixels[..., like.colours :]).shape[2] == 0:
        return fused
    colour = fused.pixels
    if like.alpha is Alpha.PREMULTIPLIED:
        colour = from_planes(to_planes(colour) * to_planes(rest[..., :1]), colour.dtype)
    rest = rest if rest.dtype == colour.dtype else from_planes(to_planes(rest), colour.dtype)
    return Raster(np.dstack([colour, rest]), fused.space, like.alpha)


def fuse_shots(shots: list[Shot], middle: int, fuser: Fuser, align: bool, deghost: bool, borrowed: bool) -> Fused:
    """The result has the middle frame's form, at the depth of the deepest. `shots` is emptied, to free its memory."""
    like, rasters = shots[middle].raster, [shot.raster for shot in shots]
    space = _working_space(rasters, like)
    depth = max((raster.pixels.dtype for raster in rasters), key=lambda dtype: (dtype.kind == "f", dtype.itemsize))
    plain = depth == np.uint8 and all(_same(raster.space, space) for raster in rasters)
    colours = like.colours if like.colours > 1 else min(max(raster.colours for raster in rasters), 3)
    del rasters
    layers = [
        _layer(shots.pop(0), space, np.dtype(np.uint8 if plain else np.uint16), borrowed) for _ in range(len(shots))
    ]
    aligned, deghosted = register(layers, middle, align, deghost)
    fused = Raster(fuser.fuse([layer.pixels for layer in layers]), space)
    layers.clear()
    if (space, fused.pixels.dtype, 3) != (like.space, depth, colours):
        fused = convert(fused, like.space, depth, colours, keep_alpha=False)
    return Fused(_with_alpha(fused, like), aligned, deghosted)
