"""Runs a tiled network on the device where its tensors are, in smaller tiles if that device's memory runs out."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from midtone import limits
from midtone.errors import TooLargeError
from midtone.image import tiles
from midtone.image.ranges import Planes
from midtone.models.interface import REACH
from midtone.networks.tiled import TiledNetwork, centres


def as_floats(image: Tensor) -> Tensor:
    return image.float() / 255 if image.dtype == torch.uint8 else image.float().nan_to_num(0, 1, 0).clamp(0, 1)


def as_stored(result: Tensor, image: Tensor) -> Tensor:
    result = result.clamp(0, 1)
    return (255 * result).round().to(torch.uint8) if image.dtype == torch.uint8 else result.to(image.dtype)


class Engine:
    """With MIDTONE_COMPILE=1 each new shape is compiled into fused kernels and a CUDA graph, which takes a while."""

    def __init__(self, network: TiledNetwork, device: torch.device) -> None:
        self.network, self.device, self.room = network.to(device).requires_grad_(False), device, limits.GPU_TILE_PIXELS
        for weight in self.network.parameters():
            weight.data = weight.data.contiguous(memory_format=torch.channels_last) if weight.ndim == 4 else weight.data
        self.compiled, self._lock = os.environ.get("MIDTONE_COMPILE") == "1", threading.Lock()
        self._decide, self._tile = self._prepared(self.decide), self._prepared(self.tile)

    def _prepared(self, work: Callable) -> Callable:
        if not self.compiled:
            return work
        fused, warm = torch.compile(work, mode="reduce-overhead", dynamic=False), set[torch.Size]()

        def run(image: Tensor, *arguments: object) -> object:
            """The first call at each shape is a plain one, which makes the constants that the graph will hold."""
            chosen = fused if image.shape in warm else work
            warm.add(image.shape)
            return chosen(image, *arguments)

        return run

    def decide(self, image: Tensor, settings: Tensor) -> tuple[Tensor, ...]:
        return self.network.decide(as_floats(image), settings)

    def tile(
        self, image: Tensor, rows: Tensor, columns: Tensor, parameters: tuple[Tensor, ...], denoise: bool
    ) -> Tensor:
        return as_stored(self.network.render_any(as_floats(image), rows, columns, parameters, denoise), image)

    def _in_tiles(
        self, image: Tensor, rows: Tensor, columns: Tensor, parameters: tuple[Tensor, ...], denoise: bool
    ) -> Tensor:
        result, room = torch.empty_like(image), max(self.room // len(image), REACH**2 * 9)
        for tile in (
            tile for row in tiles.plan(image.shape[2], image.shape[3], REACH * denoise, 1, room) for tile in row
        ):
            down, across = tile.padded
            part = self._tile(image[..., down, across], rows[:, down], columns[:, across], parameters, denoise)
            result[..., *tile.core] = part[..., *tile.inner]  # a copy, for a CUDA graph writes over its own output
        return result

    @torch.no_grad()
    def render(
        self, image: Tensor, rows: Tensor, columns: Tensor, parameters: tuple[Tensor, ...], denoise: bool
    ) -> Tensor:
        """(B, 3, H, W) of uint8 or floats in 0..1, to the same."""
        with self._lock, torch.autocast(self.device.type, enabled=False):
            while True:
                with suppress(torch.OutOfMemoryError):
                    return self._in_tiles(image, rows, columns, parameters, denoise)
                if self.room <= limits.MIN_TILE_PIXELS // 4:
                    raise TooLargeError("the GPU has no room even for a small tile: try the device cpu")
                self.room //= 2

    def render_array(
        self, values: np.ndarray, rows: Planes, columns: Planes, parameters: Sequence[Planes], denoise: bool
    ) -> np.ndarray:
        """The same from the host and back, for float planes (3, H, W) or uint8 pixels (H, W, 3)."""
        image, down, across, *sent = (
            torch.from_numpy(np.require(each, requirements=["C", "W"])).to(self.device)[None]
            for each in (values, rows, columns, *parameters)
        )
        axis = 3 if values.dtype == np.uint8 else 1
        result = self.render(image.movedim(axis, 1), down, across, tuple(sent), denoise)
        return result.movedim(1, axis)[0].contiguous().cpu().numpy()

    @torch.no_grad()
    def fix(self, image: Tensor, settings: Sequence[float]) -> Tensor:
        """With the settings of `TiledNetwork.decide`. Nothing here waits for the device, or leaves it."""
        sent = torch.from_numpy(np.array(settings, np.float32)).to(self.device, non_blocking=True)
        with self._lock, torch.autocast(self.device.type, enabled=False):
            parameters = tuple(part.clone() for part in self._decide(image, sent))
        rows, columns = (centres(side, side, image) for side in image.shape[2:])
        return self.render(image, rows, columns, parameters, bool(settings[1]))
