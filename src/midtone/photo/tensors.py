"""Fixes PyTorch tensors on their own device. Swift's guards would need the host, so this is the network alone."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from midtone.errors import UsageError
from midtone.image import transfer
from midtone.image.headroom import roll_off
from midtone.models.catalogue import locate
from midtone.models.engine import Engine, as_floats, as_stored
from midtone.models.interface import Model
from midtone.models.modules import read_module
from midtone.networks.grid.curves import brightest_channel
from midtone.networks.grid.network import Swift
from midtone.photo.options import Adjustments


@lru_cache(maxsize=4)
def _fixer(path: Path, modified: int, device: torch.device) -> Callable[[Tensor, float, float], Tensor]:
    card, module = read_module(path)
    if card.fuses:
        raise UsageError(f"{card.name} fuses brackets")
    if isinstance(module, Swift):
        return Engine(module, device).fix
    module.to(device)

    def whole(image: Tensor, strength: float, denoise: float) -> Tensor:
        card.admit(image[0, 0].numel())
        return as_stored(torch.lerp(floats := as_floats(image), module(floats).clamp(0, 1), strength), image)

    return whole


@lru_cache(maxsize=8)
def _factors(stops: float, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Tables over 0..1: linear light; the exposure's factor at each brightest channel; sRGB from a root of light."""
    levels = torch.linspace(0, 1, 1 << 16).numpy()
    light = transfer.SRGB.decode(levels)
    factors = 2.0**stops * (roll_off(light[None] * 2.0**stops, 2.0**stops) if stops > 0 else 1 + 0 * light)
    tables = [torch.tensor(table, device=device) for table in (light, factors, transfer.SRGB.encode(levels**2))]
    return tables[0], tables[1], tables[2]


def _exposed(image: Tensor, stops: float) -> Tensor:
    def look_up(table: Tensor, values: Tensor) -> Tensor:
        return table[(values.clamp(0, 1) * (len(table) - 1)).round().int()]

    light, factors, encoded = _factors(stops, image.device)
    return look_up(encoded, (look_up(light, image) * look_up(factors, brightest_channel(image))).sqrt())


def fix_tensor(image: Tensor, model: str | os.PathLike[str] | Model, adjustments: Adjustments) -> Tensor:
    if image.dtype != torch.uint8 and not image.is_floating_point():
        raise UsageError(f"the tensor must be uint8 or float, not {image.dtype}")
    last = image.ndim in (3, 4) and image.shape[-3] not in (1, 3)  # its channels
    batch = image.movedim(-1, -3) if last else image
    if image.ndim not in (3, 4) or not image.numel() or batch.shape[-3] not in (1, 3):
        raise UsageError(f"the tensor must be (3, H, W) or (H, W, 3), or a batch of those, not {tuple(image.shape)}")
    path = model.path if isinstance(model, Model) else locate(model)

    with torch.no_grad():
        colour = batch.reshape(-1, *batch.shape[-3:]).expand(-1, 3, -1, -1)
        source = as_floats(colour) if adjustments.exposure else colour
        result = _fixer(path, path.stat().st_mtime_ns, image.device)(source, adjustments.strength, adjustments.denoise)
        if adjustments.exposure:
            result = as_stored(_exposed(result, adjustments.exposure), image)
    result = (result if batch.shape[-3] == 3 else result[:, 1:2]).reshape(batch.shape)
    return result.movedim(-3, -1) if last else result
