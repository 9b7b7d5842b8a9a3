"""The form of a network that decides once for a whole picture, and can then render any tile of it."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.image.tiles import ALIGNMENT
from midtone.networks.blocks import pad_to_multiple

SETTINGS = 12


def centres(count: int, side: int, like: Tensor) -> Tensor:
    """The positions (B, count) of the first `count` pixels, in 0..1 of a side."""
    return ((torch.arange(count, device=like.device) + 0.5) / side).expand(len(like), -1)


def _interpolation(positions: Tensor, cells: int) -> Tensor:
    """Linear weights (B, 1, N, cells) for positions (B, N) in 0..1."""
    place = (positions * cells - 0.5).clamp(0, cells - 1)
    return (1 - (place[:, None, :, None] - torch.arange(cells, device=positions.device)).abs()).clamp(min=0)


def sample_grids(grids: list[Tensor], rows: Tensor, columns: Tensor) -> list[Tensor]:
    """Interpolate square grids (B, C, G, G) bilinearly at rows (B, H) and columns (B, W)."""
    down, across = (_interpolation(positions, grids[0].shape[-1]) for positions in (rows, columns))
    across = across.transpose(2, 3)
    return [down @ grid @ across for grid in grids]


class TiledNetwork(nn.Module, ABC):
    """From sRGB (B, 3, H, W) in 0..1, of any size, to the same."""

    @abstractmethod
    def decide(self, image: Tensor, settings: Tensor) -> tuple[Tensor, ...]:
        """The parameters of the look, each with a leading axis for the batch.

        `settings` are the strength, the denoising, 1 for an automatic white balance, and the user's nine controls.
        """

    @abstractmethod
    def render(
        self, tile: Tensor, rows: Tensor, columns: Tensor, parameters: tuple[Tensor, ...], denoise: bool
    ) -> Tensor:
        """A tile at `rows` (B, H) and `columns` (B, W), in 0..1 of the picture. Its sides are multiples of 8."""

    @staticmethod
    def half_precision(like: Tensor) -> torch.autocast:
        """For a denoiser on a GPU. Everything else needs float32."""
        return torch.autocast(like.device.type, torch.float16, enabled=like.is_cuda and not torch.is_grad_enabled())

    def render_any(
        self, tile: Tensor, rows: Tensor, columns: Tensor, parameters: tuple[Tensor, ...], denoise: bool
    ) -> Tensor:
        """`render`, for a tile of any size."""
        rows, columns = (F.pad(axis, (0, -axis.shape[1] % ALIGNMENT), "replicate") for axis in (rows, columns))
        result = self.render(pad_to_multiple(tile, ALIGNMENT), rows, columns, parameters, denoise)
        return result[..., : tile.shape[2], : tile.shape[3]]

    def forward(self, image: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):
            image = image.float()
            parameters = self.decide(image, (torch.arange(SETTINGS, device=image.device) < 2).float())
            rows, columns = (centres(side, side, image) for side in image.shape[2:])
            return self.render_any(image, rows, columns, parameters, True)
