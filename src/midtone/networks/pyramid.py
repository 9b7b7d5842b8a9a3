"""Gaussian and Laplacian pyramids (Burt and Adelson 1983), coarsest level first."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks.blocks import mirror


def _binomial(like: Tensor) -> Tensor:
    """The 5x5 kernel of the taps 1, 4, 6, 4, 1, computed on the device so that a CUDA graph can hold it."""
    position = torch.arange(5, device=like.device, dtype=like.dtype)
    taps = (1 + 3 * (position % 2) + 5 * (position == 2)) / 16
    return (taps[:, None] * taps).expand(like.shape[1], 1, 5, 5)


def down(x: Tensor) -> Tensor:
    """Blur (B, C, H, W), and keep the even rows and columns."""
    with torch.autocast(x.device.type, enabled=False):
        return F.conv2d(mirror(x, (2, 2, 2, 2)), _binomial(x), stride=2, groups=x.shape[1])


def up(x: Tensor) -> Tensor:
    """Double both sides of (B, C, H, W), interpolating with the same blur."""
    with torch.autocast(x.device.type, enabled=False):
        padded = F.pad(x, (1, 1, 1, 1), mode="replicate")
        return F.conv_transpose2d(padded, 4 * _binomial(x), stride=2, padding=4, output_padding=1, groups=x.shape[1])


class PyrUp(nn.Module):
    """`up` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return up(x)


def gaussian(image: Tensor, levels: int) -> list[Tensor]:
    """The Gaussian pyramid of (B, C, H, W). Its last level is the image itself.

    >>> [level.shape[-1] for level in gaussian(torch.zeros(1, 3, 32, 32), 3)]
    [8, 16, 32]
    """
    pyramid = [image]
    for _ in range(levels - 1):
        pyramid.insert(0, down(pyramid[0]))
    return pyramid


def laplacian(image: Tensor, levels: int) -> list[Tensor]:
    """The coarsest level of the Gaussian pyramid, then the band that each finer level adds."""
    pyramid = gaussian(image, levels)
    bands = (fine - up(coarse)[..., : fine.shape[-2], : fine.shape[-1]] for coarse, fine in pairwise(pyramid))
    return [pyramid[0], *bands]
