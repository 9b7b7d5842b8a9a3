"""Runs Swift on the device where its tensors are: in half precision on a GPU, and in tiles if its memory runs out."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

import torch
import torch.nn.functional as F
from torch import Tensor

from midtone import limits
from midtone.errors import TooLargeError
from midtone.image import tiles
from midtone.image.thumbnails import THUMBNAIL
from midtone.models.grid import REACH
from midtone.networks.blocks import pad_to_multiple
from midtone.networks.grid.curves import centres, interpolation
from midtone.networks.grid.network import Swift
from midtone.networks.grid.tone import Grids


def as_floats(image: Tensor) -> Tensor:
    return image.float() / 255 if image.dtype == torch.uint8 else image.float().nan_to_num(0, 1, 0).clamp(0, 1)


def as_stored(result: Tensor, image: Tensor) -> Tensor:
    result = result.clamp(0, 1)
    return (255 * result).round().to(torch.uint8) if image.dtype == torch.uint8 else result.to(image.dtype)


class Engine:
    """With MIDTONE_COMPILE=1 each new shape is compiled into fused kernels and a CUDA graph, which takes a while."""

    def __init__(self, swift: Swift, device: torch.device) -> None:
        self.swift, self.device, self.room = swift.to(device).requires_grad_(False), device, limits.GPU_TILE_PIXELS
        for weight in self.swift.detail.parameters():
            weight.data = weight.data.contiguous(memory_format=torch.channels_last) if weight.ndim == 4 else weight.data
        self.compiled, self._lock = os.environ.get("MIDTONE_COMPILE") == "1", threading.Lock()
        self._decide, self._tile = self._prepared(self.decide), self._prepared(self.tile)

    def _prepared(self, work: Callable) -> Callable:
        return torch.compile(work, mode="reduce-overhead", dynamic=False) if self.compiled else work

    def decide(self, image: Tensor, strength: Tensor) -> tuple[Tensor, ...]:
        """The fields of `Grids`, from the network alone. `strength` is a tensor, so that a new one compiles nothing."""
        curves, colour, knees, noise = self.swift.tone(F.adaptive_avg_pool2d(as_floats(image), THUMBNAIL))
        return strength * curves, strength * colour, knees, (strength * noise).clamp(max=1)

    def tile(
        self, image: Tensor, grids: Grids, rows: Tensor, columns: Tensor, denoise: bool, stains: Tensor | None
    ) -> Tensor:
        """`grids.noise` scales the residual."""
        height, width = image.shape[-2:]
        padded = pad_to_multiple(as_floats(image), tiles.ALIGNMENT)
        rows, columns = (F.pad(axis, (0, -axis.shape[1] % tiles.ALIGNMENT), "replicate") for axis in (rows, columns))
        toned = self.swift.tone.relight(padded, *grids[:3], rows, columns)
        if denoise:
            with torch.autocast(self.device.type, torch.float16, enabled=self.device.type == "cuda"):
                residual = self.swift.detail(toned, grids.curves, grids.knees, rows, columns).float()
            if stains is not None:
                residual = (
                    residual
                    + interpolation(rows, stains.shape[2]) @ stains @ interpolation(columns, stains.shape[3]).mT
                )
            toned = toned + grids.noise * residual
        return as_stored(toned[..., :height, :width], image)

    def _in_tiles(
        self, image: Tensor, grids: Grids, rows: Tensor, columns: Tensor, denoise: bool, stains: Tensor | None
    ) -> Tensor:
        result = torch.empty_like(image)
        plan = tiles.plan(
            image.shape[2], image.shape[3], REACH * denoise, 1, max(self.room // len(image), REACH**2 * 9)
        )
        for tile in (tile for row in plan for tile in row):
            down, across = tile.padded
            part = self._tile(image[..., down, across], grids, rows[:, down], columns[:, across], denoise, stains)
            result[..., *tile.core] = part[..., *tile.inner]  # a copy, for a CUDA graph writes over its own output
        return result

    @torch.no_grad()
    def render(
        self, image: Tensor, grids: Grids, rows: Tensor, columns: Tensor, denoise: bool, stains: Tensor | None = None
    ) -> Tensor:
        """(B, 3, H, W) of uint8 or floats in 0..1, to the same."""
        with self._lock:
            while True:
                with suppress(torch.OutOfMemoryError):
                    return self._in_tiles(image, grids, rows, columns, denoise, stains)
                if self.room <= limits.MIN_TILE_PIXELS // 4:
                    raise TooLargeError("the GPU has no room even for a small tile: try the device cpu")
                self.room //= 2

    @torch.no_grad()
    def fix(self, image: Tensor, strength: float, denoise: float) -> Tensor:
        """Nothing here waits for the device, or leaves it."""
        with self._lock:
            grids = Grids(*(part.clone() for part in self._decide(image, torch.full((), strength, device=self.device))))
        rows, columns = (centres(side, side, image) for side in image.shape[2:])
        return self.render(image, grids._replace(noise=denoise * grids.noise), rows, columns, bool(denoise))
