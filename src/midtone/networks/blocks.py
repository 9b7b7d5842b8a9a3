"""The small layers and tensor operations that the networks share."""

from typing import Annotated

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

Width = Annotated[int, msgspec.Meta(ge=1, le=1024)]
"""A number of channels, as a setting."""


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    """A convolution with an odd kernel, zero-padded so that only its stride changes the size."""
    return nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2)


def zeroed(*layers: nn.Conv2d | nn.Linear) -> None:
    """Start output layers at zero, so that an untrained network changes nothing."""
    for layer in layers:
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)


def pad_to_multiple(x: Tensor, multiple: int) -> Tensor:
    """Repeat the bottom and right edges of (B, C, H, W) until both sides divide by `multiple`.

    >>> pad_to_multiple(torch.zeros(1, 3, 5, 8), 4).shape
    torch.Size([1, 3, 8, 8])
    """
    below, right = -x.shape[-2] % multiple, -x.shape[-1] % multiple
    return F.pad(x, (0, right, 0, below), mode="replicate") if below or right else x


def mirror(x: Tensor, sides: tuple[int, int, int, int]) -> Tensor:
    """Pad left, right, above and below by reflection, or by repeating the edge if `x` is too small for that."""
    fits = max(sides[:2]) < x.shape[-1] and max(sides[2:]) < x.shape[-2]
    return F.pad(x, sides, mode="reflect" if fits else "replicate") if any(sides) else x


def double_size(x: Tensor) -> Tensor:
    """A pixel shuffle by 2. Exported as two plain transposes it takes 40 % of the time of ONNX's DepthToSpace."""
    if not torch.compiler.is_exporting():
        return F.pixel_shuffle(x, 2)
    batch, channels, height, width = x.shape
    wide = x.reshape(-1, 2, height * width).transpose(1, 2).reshape(-1, 2, height, 2 * width)
    return wide.transpose(1, 2).reshape(batch, channels // 4, 2 * height, 2 * width)


def to_windows(x: Tensor, side: int) -> Tensor:
    """Cut (B, C, H, W) into square windows: (B, C, H / side, W / side, side, side).

    >>> to_windows(torch.zeros(1, 3, 16, 24), 8).shape
    torch.Size([1, 3, 2, 3, 8, 8])
    """
    return x.unflatten(3, (-1, side)).unflatten(2, (-1, side)).transpose(3, 4)


def from_windows(windows: Tensor) -> Tensor:
    """The inverse of `to_windows`."""
    return windows.transpose(3, 4).flatten(4, 5).flatten(2, 3)


class ChannelNorm(nn.LayerNorm):
    """Layer norm over the channels of each pixel of (B, C, H, W)."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Residual(nn.Module):
    """Two 3x3 convolutions with a ReLU between them, and a skip. This is the SP block of FourLLIE's figure 3."""

    def __init__(self, width: int, hidden: int | None = None) -> None:
        super().__init__()
        self.a, self.b = conv(width, hidden or width), conv(hidden or width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.b(F.relu(self.a(x)))
