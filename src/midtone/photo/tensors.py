"""Fixes PyTorch tensors on their own device. Borders and screenshots are not looked for, as that needs the host."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from midtone.errors import UsageError
from midtone.media.in_memory import check_black
from midtone.models.card import SWIFT
from midtone.models.catalogue import DEFAULT, locate
from midtone.models.engine import Engine, as_floats, as_stored
from midtone.models.interface import Model
from midtone.models.modules import read_module
from midtone.networks.tiled import TiledNetwork
from midtone.photo.options import Adjustments


@lru_cache(maxsize=4)
def _fixer(path: Path, modified: int, device: torch.device) -> Callable[[Tensor, Adjustments], Tensor]:
    card, module = read_module(path)
    if card.fuses:
        raise UsageError(f"{card.name} fuses brackets")
    engine = Engine(module, device) if isinstance(module, TiledNetwork) else None
    module.to(device)

    def run(image: Tensor, asked: Adjustments) -> Tensor:
        if engine:
            balance = asked.white_balance == "auto"
            return engine.fix(image, [asked.strength, asked.denoise, balance, *asked.controls.values()])
        card.admit(image[0, 0].numel())
        return as_stored(torch.lerp(floats := as_floats(image), module(floats).clamp(0, 1), asked.strength), image)

    def then_edited(image: Tensor, asked: Adjustments) -> Tensor:
        if not asked.edits:
            return run(image, asked)
        return as_stored(
            _fixer(locate(DEFAULT), 0, device)(run(as_floats(image), asked), replace(asked, strength=0)), image
        )

    return run if card.network == SWIFT else then_edited


def _channels_last(image: Tensor) -> bool:
    if image.dtype != torch.uint8 and not image.is_floating_point():
        raise UsageError(f"the tensor must be uint8 or float, not {image.dtype}")
    last = image.ndim in (3, 4) and image.shape[-3] not in (1, 3)
    if image.ndim not in (3, 4) or not image.numel() or image.shape[-1 if last else -3] not in (1, 3):
        raise UsageError(f"the tensor must be (3, H, W) or (H, W, 3), or a batch of those, not {tuple(image.shape)}")
    return last


def as_array(image: Tensor) -> np.ndarray:
    """One picture as floats (H, W, C) on the host."""
    pixels = as_floats(image.detach() if _channels_last(image) else image.detach().movedim(-3, -1))
    if pixels.ndim == 4 and len(pixels) > 1:
        raise UsageError("give one picture, and not a batch")
    return pixels.reshape(pixels.shape[-3:]).cpu().numpy()


def on_host(image: Tensor, fix: Callable[[np.ndarray], np.ndarray]) -> Tensor:
    """Pass each picture through a function of arrays (H, W, C), and bring the results back to the tensor's device."""
    batch = image.detach() if (last := _channels_last(image)) else image.detach().movedim(-3, -1)
    pictures = batch.reshape(-1, *batch.shape[-3:]).cpu()
    arrays = (pictures.float() if image.is_floating_point() else pictures).numpy()
    result = torch.from_numpy(np.stack([fix(array) for array in arrays])).to(image)
    result = result if image.ndim == 4 else result[0]
    return result if last else result.movedim(-1, -3)


def _check_black(batch: Tensor) -> None:
    """Only where the values are on the host already: reading a GPU's would make it wait."""
    if batch.device.type == "cpu" and batch.is_floating_point():
        sample = batch.detach()[..., :: batch.shape[-2] // 32 + 1, :: batch.shape[-1] // 32 + 1]
        check_black(sample.movedim(-3, -1).flatten(0, -3).float().numpy())


def fix_tensor(image: Tensor, model: str | os.PathLike[str] | Model, adjustments: Adjustments) -> Tensor:
    """(3, H, W) or (H, W, 3), or a batch of those, of uint8 or of floats in 0..1, to the same."""
    batch = image.movedim(-1, -3) if (last := _channels_last(image)) else image
    _check_black(batch)
    path = model.path if isinstance(model, Model) else locate(model)

    with torch.no_grad():
        colour = batch.reshape(-1, *batch.shape[-3:]).expand(-1, 3, -1, -1)
        result = _fixer(path, path.stat().st_mtime_ns, image.device)(colour, adjustments)
    result = (result if batch.shape[-3] == 3 else result[:, 1:2]).reshape(batch.shape)
    return result.movedim(-3, -1) if last else result
