"""A `Tone` for machines: it divides the local brightness out, so that what is in shadow is as plain as the rest.

Nothing here is learned, and nothing is denoised. A face of ten pixels loses more to denoising than to its noise.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks.grid.curves import lift, luma
from midtone.networks.grid.tone import Grids
from midtone.networks.tiled import sample_grids

_ODDS = 0.7  # to which each neighbourhood is brought
_BLACK = 0.01  # the level at which the gain stops rising


class EvenTone(nn.Module):
    def forward(self, thumbnail: Tensor) -> Grids:
        """The curves are one plane of log gains, at half the thumbnail's side."""
        level = F.avg_pool2d(luma(thumbnail), 2)
        for _ in range(2):
            level = F.avg_pool2d(F.pad(level, (2, 2, 2, 2), "replicate"), 5, 1)
        nothing = 0 * level[..., :1, :1]
        return Grids((_ODDS / (level + _BLACK)).log(), nothing, nothing + 0, nothing + 0)

    @staticmethod
    def relight(image: Tensor, curves: Tensor, colour: Tensor, knees: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        return lift(image, sample_grids([curves], rows, columns)[0].exp())


class NoDetail(nn.Module):
    def forward(self, toned: Tensor, curves: Tensor, knees: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        return torch.zeros_like(toned)
