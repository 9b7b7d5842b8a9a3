"""Gaussian and Laplacian pyramids (Burt and Adelson 1983), coarsest level first."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.networks import cpu
from midtone.networks.blocks import mirror


def _binomial(like: Tensor) -> Tensor:
    """The 5x5 kernel of the taps 1, 4, 6, 4, 1, computed on the device so that a CUDA graph can hold it."""
    place = torch.arange(5, device=like.device, dtype=like.dtype)
    taps = (1 + 3 * (place % 2) + 5 * (place == 2)) / 16
    return (taps[:, None] * taps).expand(like.shape[1], 1, 5, 5)


def _up(x: Tensor) -> Tensor:
    padded = F.pad(x, (1, 1, 1, 1), mode="replicate")
    return F.conv_transpose2d(padded, 4 * _binomial(x), stride=2, padding=4, output_padding=1, groups=x.shape[1])


def down(x: Tensor) -> Tensor:
    """Blur, and keep the even rows and columns."""
    with torch.autocast(x.device.type, enabled=False):
        return F.conv2d(mirror(x, (2, 2, 2, 2)), _binomial(x), stride=2, groups=x.shape[1])


def up(x: Tensor) -> Tensor:
    """Double both sides with the same blur."""
    with torch.autocast(x.device.type, enabled=False):
        return cpu.in_bands(_up, x, margin=1)


def gaussian(image: Tensor, levels: int) -> list[Tensor]:
    pyramid = [image]
    for _ in range(levels - 1):
        pyramid.insert(0, down(pyramid[0]))
    return pyramid


def bands(pyramid: list[Tensor]) -> list[Tensor]:
    """A Gaussian pyramid's coarsest level, then what each finer one adds."""
    added = (fine - up(coarse)[..., : fine.shape[-2], : fine.shape[-1]] for coarse, fine in pairwise(pyramid))
    return [pyramid[0], *added]


def laplacian(image: Tensor, levels: int) -> list[Tensor]:
    return bands(gaussian(image, levels))
