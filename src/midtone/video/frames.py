"""Fixes a stream of frames that are in memory."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Unpack

import numpy as np
from PIL import Image

from midtone.errors import UsageError
from midtone.image import thumbnails
from midtone.image.ranges import from_planes, full_scale
from midtone.media.in_memory import Held, unwrap
from midtone.models.catalogue import DEFAULT, load_model
from midtone.photo.options import AdjustmentOptions, Adjustments
from midtone.photo.rendering import render
from midtone.video.causal import CausalSmoother
from midtone.video.temporal import TemporalFilter

if TYPE_CHECKING:
    from midtone.models.interface import Model


def _fixed(frames: Iterable[Held], model: "Model", adjustments: Adjustments, seconds: float) -> Iterator[Held]:
    form = None
    for frame in frames:
        if not isinstance(frame, np.ndarray | Image.Image):
            raise UsageError(f"a frame must be a NumPy array or a PIL image, not {type(frame).__name__}")
        raster, restore = unwrap(frame, model.card.admit)
        white = full_scale(raster.pixels.dtype)
        if form != (form := (raster.pixels.shape, raster.pixels.dtype)):
            smoother, temporal = CausalSmoother(model, adjustments), TemporalFilter(white / 255)
        correction = smoother.next(thumbnails.grey_thumbnail_of(raster), partial(replace, raster), seconds)
        if smoother.light.cut or correction.is_idle:
            temporal.reset()
        if not correction.is_idle:
            source = raster
            if correction.noise and raster.opacity is None and white > 1:
                filtered = np.stack(temporal(list(raster.colour.transpose(2, 0, 1)), correction.noise)) / np.float32(
                    white
                )
                source = replace(raster, pixels=from_planes(filtered, np.uint16))
            render(raster, correction, lambda share: None, source)
        yield restore(raster.pixels)


def fix_frames(
    frames: Iterable[Held],
    *,
    fps: float = 30.0,
    model: "str | os.PathLike[str] | Model" = DEFAULT,
    device: str = "auto",
    **adjustments: Unpack[AdjustmentOptions],
) -> Iterator[Held]:
    """Yield a well-exposed copy of each frame as soon as it arrives, with a correction that does not flicker.

    The frames and the options are those of `fix`. `fps` is the stream's frame rate: the correction follows a change
    of light within about a second.

    >>> frames = [np.full((48, 64, 3), 20, np.uint8)] * 3
    >>> [frame.shape for frame in fix_frames(frames, fps=25)]
    [(48, 64, 3), (48, 64, 3), (48, 64, 3)]
    """
    if not 0 < fps < float("inf"):
        raise UsageError(f"fps must be above 0, not {fps:g}")
    if isinstance(frames, str | os.PathLike | Image.Image):
        raise UsageError("fix_frames takes an iterable of frames; fix takes one picture, and fix_file a path")
    return _fixed(frames, load_model(model, device), Adjustments(**adjustments), 1 / fps)
