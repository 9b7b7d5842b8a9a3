"""Lets a researcher's own `torch.nn.Module` or function be scored like a model."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from midtone.errors import ModelError, SourceError
from midtone.image.ranges import from_planes, to_planes

if TYPE_CHECKING:
    from torch import nn

_FLOAT_LIMIT = 2.0
"""A function's floats above this are probably levels of 255, which clipping to 0..1 would score as white."""


def name_of(model: Callable[..., Any]) -> str:
    """A function's name, or else the name of the object's class."""
    return getattr(model, "__name__", type(model).__name__)


@contextmanager
def _evaluation_mode(module: "nn.Module") -> Iterator[None]:
    """Each layer gets its mode back, so that a training loop can call `evaluate`."""
    modes = [(layer, layer.training) for layer in module.modules()]
    with suppress(NotImplementedError):  # a module from torch.export has its mode built in
        module.eval()
    try:
        yield
    finally:
        for layer, training in modes:
            if layer.training != training:
                layer.train(training)


def _run_module(module: "nn.Module", images: Sequence[np.ndarray]) -> np.ndarray:
    import torch

    stack = torch.from_numpy(np.stack([to_planes(image) for image in images]))
    batch = stack if len(images) == 1 else stack[None]
    tensors = (each for each in chain(module.parameters(), module.buffers()) if each.is_floating_point())
    with torch.no_grad(), _evaluation_mode(module):
        output = module(batch.to(next(tensors, batch)))
    if not isinstance(output, torch.Tensor) or output.shape != stack[:1].shape or not output.is_floating_point():
        found = f"{output.dtype} {tuple(output.shape)}" if isinstance(output, torch.Tensor) else type(output).__name__
        raise ModelError(f"{name_of(module)} must return one float tensor of {tuple(stack[:1].shape)}, not {found}")
    return output[0].float().cpu().permute(1, 2, 0).numpy()


def _run_function(function: Callable[..., Any], images: Sequence[np.ndarray]) -> np.ndarray:
    copies = [image.copy() for image in images]  # it may work in place, and other methods read the same images
    output = np.asarray(function(copies[0] if len(copies) == 1 else copies))
    rule = f"{name_of(function)} must return an array of {images[0].shape}, as uint8, uint16 or floats in 0..1"
    if output.shape != images[0].shape or not (output.dtype in (np.uint8, np.uint16) or output.dtype.kind == "f"):
        raise ModelError(f"{rule}, not {output.dtype} {output.shape}")
    if output.dtype.kind == "f" and (highest := output[np.isfinite(output)].max(initial=0)) > _FLOAT_LIMIT:
        raise ModelError(f"{rule}, but its floats reach {highest:.4g}")
    return output


def run_callable(model: Callable[..., Any], images: Sequence[np.ndarray]) -> np.ndarray:
    """Run `model` on one photo or on a bracket's frames, each uint8 (H, W, 3), and return its result in that form.

    A module gets floats in 0..1 on its own device: (1, 3, H, W), or (1, N, 3, H, W) for a bracket. Any other callable
    gets the uint8 array, or a list of them.

    >>> run_callable(lambda photo: 255 - photo, [np.zeros((1, 1, 3), np.uint8)]).tolist()
    [[[255, 255, 255]]]
    """
    torch = sys.modules.get("torch")  # whoever has a module has imported it
    run: Callable[..., np.ndarray] = _run_module if torch and isinstance(model, torch.nn.Module) else _run_function
    if not np.isfinite(output := run(model, images)).all():
        raise SourceError(f"{name_of(model)} gave values that are not finite for it")
    return np.array(output if output.dtype == np.uint8 else from_planes(to_planes(output), np.uint8), order="C")
