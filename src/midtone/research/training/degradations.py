"""The degradations that a camera adds to an image: noise, JPEG compression and 8-bit quantisation."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.networks.blocks import from_windows, to_windows
from midtone.networks.grid.curves import luma
from midtone.research.training.sampling import uniform


def quantise_8_bit(image: Tensor) -> Tensor:
    """Clip to 0..1 and round to the nearest of 256 levels.

    >>> (255 * quantise_8_bit(torch.tensor([-1.0, 0.499, 2.0]))).tolist()
    [0.0, 127.0, 255.0]
    """
    return (255 * image).clamp_(0, 255).round_().div_(255)


def noise_field(like: Tensor) -> Tensor:
    """Noise (B, 3, H, W) of about unit variance. H and W must be multiples of 16.

    Each image's noise lies somewhere between white noise and the colour blotches that demosaicing and in-camera
    smoothing leave.
    """
    batch, _, height, width = like.shape
    grain, chroma = uniform(like, -0.3, 1.3).clamp(0, 1), uniform(like, 0.2, 1)

    def layer(step: int) -> Tensor:
        return torch.randn(batch, 3, height // step, width // step, device=like.device)

    def doubled(small: Tensor) -> Tensor:
        return 1.3 * F.interpolate(small, scale_factor=2, mode="bilinear")

    # Uniform noise is several times quicker to draw, and the sums below make it near enough Gaussian.
    white = torch.empty(batch, 4, height + 1, width + 1, device=like.device).uniform_(-1.73, 1.73)
    soft = white[..., 1:, :] + white[..., :-1, :]
    fine = torch.lerp(white[..., 1:, 1:], (soft[..., 1:] + soft[..., :-1]).mul_(0.4), grain)
    wide = doubled(uniform(like, 0, 0.5) * layer(8) + doubled(uniform(like, 0, 0.3) * layer(16)))
    blotches = doubled(uniform(like, 0.2, 0.9) * layer(4) + wide) + 0.5 * layer(2)
    blotches = doubled((blotches - 0.95 * luma(blotches)).mul_(chroma * grain))
    # A camera smooths away much of the fine grain, and leaves the blotches.
    fine = fine.mul_(1 - grain * uniform(like, 0, 0.8))
    return blotches.addcmul_(fine[:, 1:], chroma * (1 - 0.6 * grain)).addcmul_(fine[:, :1], 1 - 0.5 * chroma)


def jpeg(image: Tensor, coarseness: Tensor) -> Tensor:
    """Simulate JPEG on (B, 3, H, W) in 0..1, with 4:2:0 chroma and quantised 8x8 DCT coefficients.

    `coarseness` is (B, 1, 1, 1): 1 is about quality 50, and 0.1 about quality 95. H and W must be multiples of 16.
    """
    k = torch.arange(8, device=image.device).float()
    dct = torch.cos((2 * k + 1) * k[:, None] * math.pi / 16) / 2 * torch.where(k == 0, 0.5**0.5, 1.0)[:, None]
    basis, frequency = torch.kron(dct, dct), (k[:, None] + k).flatten()

    def quantise(planes: Tensor, table: Tensor) -> Tensor:
        step = (table * coarseness[..., None]).round().clamp(min=1) / 255
        blocks = to_windows(planes, 8).flatten(-2) @ basis.T
        return from_windows(((blocks / step).round_().mul_(step) @ basis).unflatten(-1, (8, 8)))

    grey = luma(image)
    differences = F.avg_pool2d(torch.cat([(image[:, 2:] - grey) * 0.564, (image[:, :1] - grey) * 0.713], 1), 2)
    differences = quantise(differences, (17 + 2.5 * frequency**2).clamp(max=99))
    blue, red = F.interpolate(differences, scale_factor=2, mode="bilinear").chunk(2, dim=1)
    grey = quantise(grey, (14 + 1.1 * frequency**2).clamp(max=105))
    return torch.cat([grey + 1.403 * red, grey - 0.344 * blue - 0.714 * red, grey + 1.773 * blue], 1)
