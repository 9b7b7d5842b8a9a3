"""Fuses frames that are in memory."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from midtone.errors import UsageError
from midtone.fusion.bracket import Frame, arrange, check_count
from midtone.fusion.methods import Method, load_fuser
from midtone.fusion.pipeline import admit_bracket, fuse_bracket
from midtone.image.conversion import convert
from midtone.media.in_memory import Held, unwrap
from midtone.models.catalogue import DEFAULT


def fuse(
    frames: Iterable[Held],
    *,
    method: Method = DEFAULT,
    align: bool = True,
    deghost: bool = True,
    device: str = "auto",
    reference: int | None = None,
) -> Held:
    """Fuse 2 to 16 exposures of one scene, in any order: NumPy arrays or PIL images, as `fix` takes them.

    The result has the type, the shape and the framing of the reference frame, and an array has the deepest frame's
    dtype. The reference is the middle exposure, or else `frames[reference]`. What moved stands where it does there.
    `method` is `swift`, `hdfformer`, `mertens` or a model folder.

    >>> frames = [np.full((40, 60, 3), level, np.uint8) for level in (30, 120, 230)]
    >>> fuse(frames).shape
    (40, 60, 3)
    """
    if isinstance(frames, Image.Image) or (isinstance(frames, np.ndarray) and frames.ndim < 4 and frames.shape[-1] < 5):
        frames = [frames]  # type: ignore[list-item]
    frames = list(frames)
    if odd := [type(each).__name__ for each in frames if not isinstance(each, np.ndarray | Image.Image)]:
        raise UsageError(f"fuse takes NumPy arrays or PIL images, not {odd[0]}; fuse_files takes paths")
    check_count(names := [f"frames[{k}]" for k in range(len(frames))])
    if reference is not None and reference not in range(len(frames)):
        raise UsageError(f"the reference is an index of frames, from 0 to {len(frames) - 1}, and not {reference!r:.40}")
    fuser = load_fuser(method, device)
    held = [unwrap(each, lambda pixels: admit_bracket(pixels, len(names), fuser), copy=False) for each in frames]
    bracket, middle = arrange(
        [Frame.of(name, raster) for name, (raster, _) in zip(names, held, strict=True)], reference
    )
    like, restore = held[chosen := names.index(bracket[middle].name)]
    fused = fuse_bracket(bracket, middle, fuser, align, deghost, borrowed=True).raster
    same_form = (fused.pixels.dtype, fused.colours) == (like.pixels.dtype, like.colours)
    if isinstance(frames[chosen], Image.Image) and not same_form:
        fused = convert(fused, like.space, like.pixels.dtype, like.colours, keep_alpha=True)
    return restore(fused.pixels)
