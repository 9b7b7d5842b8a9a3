"""The layers that the networks share, HDFformer's frequency blocks among them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks import fourier


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2)


def zeroed(*layers: nn.Conv2d | nn.Linear) -> None:
    """Start output layers at zero, so that an untrained network changes nothing."""
    for layer in layers:
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)


def pad_to_multiple(x: Tensor, multiple: int) -> Tensor:
    """Repeat the bottom and right edges until both sides divide by `multiple`."""
    below, right = -x.shape[-2] % multiple, -x.shape[-1] % multiple
    return F.pad(x, (0, right, 0, below), mode="replicate") if below or right else x


def double_size(x: Tensor) -> Tensor:
    """A pixel shuffle by 2. Exported as two plain transposes it takes 40 % of the time of ONNX's DepthToSpace."""
    if not torch.compiler.is_exporting():
        return F.pixel_shuffle(x, 2)
    batch, channels, height, width = x.shape
    wide = x.reshape(-1, 2, height * width).transpose(1, 2).reshape(-1, 2, height, 2 * width)
    return wide.transpose(1, 2).reshape(batch, channels // 4, 2 * height, 2 * width)


def to_windows(x: Tensor, side: int) -> Tensor:
    """(B, C, H, W) to (B, C, H / side, W / side, side, side)."""
    return x.unflatten(3, (-1, side)).unflatten(2, (-1, side)).transpose(3, 4)


def from_windows(windows: Tensor) -> Tensor:
    return windows.transpose(3, 4).flatten(4, 5).flatten(2, 3)


class ChannelNorm(nn.LayerNorm):
    """Layer norm over the channels of each pixel."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Residual(nn.Module):
    def __init__(self, width: int, hidden: int | None = None) -> None:
        super().__init__()
        self.a, self.b = conv(width, hidden or width), conv(hidden or width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.b(F.relu(self.a(x)))


class FrequencyAttention(nn.Module):
    """Holistic Frequency Attention (HDFformer, equations 3 to 7), with a softmax over channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv = conv(width, 3 * width, 1)
        self.local = nn.Conv2d(3 * width, 3 * width, 3, padding=1, groups=3 * width)
        self.out = conv(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.local(self.qkv(x)).chunk(3, dim=1)
        return self.out(fourier.circular_convolution(query, key).softmax(dim=1) * x.shape[1] * value)


class FrequencyFeedForward(nn.Module):
    """Dynamic Frequency FFN (HDFformer, algorithm 1): one learned filter for every 8x8 window."""

    def __init__(self, width: int, window: int = 8) -> None:
        super().__init__()
        self.window = window
        self.expand = conv(width, 2 * width, 1)
        self.filter = nn.Parameter(torch.ones(2 * width, 1, 1, window, window // 2 + 1))
        self.reduce = conv(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[-2:]
        windows = to_windows(self.expand(pad_to_multiple(x, self.window)), self.window)
        filtered = from_windows(fourier.filter_windows(windows, self.filter))
        return self.reduce(F.gelu(filtered[..., :height, :width]))


class HDFBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.attention = ChannelNorm(width), FrequencyAttention(width)
        self.norm2, self.feed_forward = ChannelNorm(width), FrequencyFeedForward(width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))
        return x + self.feed_forward(self.norm2(x))
