"""Swift's denoiser: a small U-Net that is told how much each pixel was lifted, and how noisy the photo is."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks.blocks import Residual, conv, double_size, zeroed

_GUIDES = 4


class Denoiser(nn.Module):
    """It works at 1/2, 1/4 and 1/8 size, so the sides of its input are multiples of 8."""

    def __init__(self, widths: tuple[int, int, int]) -> None:
        super().__init__()
        half, quarter, eighth = widths
        self.enter = nn.Conv2d(3, half, 6, stride=2, padding=2)
        self.down1, self.guide = nn.Conv2d(half, quarter, 2, 2), conv(_GUIDES, quarter, 1)
        self.encode, self.down2 = Residual(quarter, half), nn.Conv2d(quarter, eighth, 2, 2)
        self.bottom = nn.Sequential(Residual(eighth, half), Residual(eighth, half))
        self.up2, self.decode = conv(eighth, quarter, 1), Residual(quarter, half)
        self.up1, self.gate = conv(quarter, 4 * half, 1), conv(quarter, half, 1)
        self.leave = conv(half, 12)
        zeroed(self.leave)

    def forward(self, toned: Tensor, gain: Tensor, noise: Tensor) -> Tensor:
        """What to add to `toned` (B, 3, H, W) to remove all of its noise.

        `gain` (B, 1, H / 4, W / 4) is `tone.noise_gain`, and `noise` (B, 3, 1, 1) is `measure_noise` of the source.
        """
        guide = torch.cat([(255 * noise + 0.1) * gain, gain], 1).log() / 2 - 0.5
        # The scales at both ends give the layers values near 1. They are on the weights, where they cost nothing.
        half = F.conv2d(toned - 0.5, 8 * self.enter.weight, self.enter.bias, stride=2, padding=2)
        quarter = self.encode(self.down1(F.relu(half)) + self.guide(guide))
        eighth = self.bottom(self.down2(quarter))
        quarter = self.decode(quarter + F.interpolate(self.up2(eighth), scale_factor=2))
        # The gate is a Wiener filter's share: it says how much of each fine feature is noise.
        half = half * F.interpolate(self.gate(quarter).sigmoid(), scale_factor=2) + double_size(self.up1(quarter))
        return double_size(F.conv2d(half, self.leave.weight / 4, self.leave.get_parameter("bias") / 4, padding=1))
