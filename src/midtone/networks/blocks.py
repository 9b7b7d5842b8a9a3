"""The layers that the networks share, HDFformer's frequency blocks among them."""

from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks import cpu, fourier

Width = Annotated[int, msgspec.Meta(ge=1, le=1024)]

FILTER_WINDOW = 8


class _Pointwise(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if cpu.inferring(x) and x.stride(1) > 1:  # whole planes, which the convolution would reorder twice
            return cpu.mix(self.weight, self.get_parameter("bias"), x)
        return super().forward(x)


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    kind = _Pointwise if size == stride == 1 else nn.Conv2d
    return kind(inputs, outputs, size, stride, padding=(size - 1) // 2)


def zeroed(*layers: nn.Conv2d | nn.Linear) -> None:
    """Start output layers at zero, so that an untrained network changes nothing."""
    for layer in layers:
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)


def pad_to_multiple(x: Tensor, multiple: int) -> Tensor:
    """Repeat the bottom and right edges until both sides divide by `multiple`."""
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
    """(B, C, H, W) to (B, C, H / side, W / side, side, side)."""
    return x.unflatten(3, (-1, side)).unflatten(2, (-1, side)).transpose(3, 4)


def from_windows(windows: Tensor) -> Tensor:
    return windows.transpose(3, 4).flatten(4, 5).flatten(2, 3)


class ChannelNorm(nn.LayerNorm):
    """Layer norm over the channels of each pixel."""

    def forward(self, x: Tensor) -> Tensor:
        if cpu.inferring(x):  # over whole planes, four times as fast as over each pixel's few channels
            x = x - x.mean(1, keepdim=True)
            x *= (x * x).mean(1, keepdim=True).add_(self.eps).rsqrt_()
            return x.mul_(self.weight[:, None, None]).add_(self.bias[:, None, None])
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Residual(nn.Module):
    def __init__(self, width: int, hidden: int | None = None) -> None:
        super().__init__()
        self.a, self.b = conv(width, hidden or width), conv(hidden or width, width)

    def forward(self, x: Tensor) -> Tensor:
        if cpu.inferring(x):
            return self.b(self.a(x).relu_()).add_(x)
        return x + self.b(F.relu(self.a(x)))


class BlockSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A transformer block of HDFformer. The defaults are the paper's text."""

    attention: Literal["frequency", "swin"] = "frequency"
    window: Annotated[int, msgspec.Meta(ge=0, le=4096)] = 0
    """The side of the attention's windows; 0 is the whole image."""
    feed_forward: Literal["frequency", "plain"] = "frequency"
    depthwise: bool = False
    """A depthwise 3x3 follows the 1x1 of equation 1."""
    mean_product: bool = False
    """Equation 5 is divided by the number of pixels."""
    softmax: Literal["pixels", "channels"] = "pixels"
    softmax_gain: bool = False
    """The softmax is multiplied by the length of its axis, so that its mean is 1."""
    gelu: bool = False
    """A GELU precedes the last step of algorithm 1."""

    def __post_init__(self) -> None:
        if self.attention == "swin" and not self.window:
            raise ValueError("swin attention needs a `window`, such as 8")


TUNED = BlockSettings(depthwise=True, mean_product=True, softmax="channels", softmax_gain=True, gelu=True)
"""The block of the bundled models."""


class FrequencyAttention(nn.Module):
    """Holistic Frequency Attention (HDFformer, equations 1 and 3 to 7)."""

    def __init__(self, width: int, settings: BlockSettings) -> None:
        super().__init__()
        self.settings = settings
        self.qkv = conv(width, 3 * width, 1)
        depthwise = settings.depthwise
        self.local = nn.Conv2d(3 * width, 3 * width, 3, padding=1, groups=3 * width) if depthwise else nn.Identity()
        self.out = conv(width, width, 1)

    def _weights(self, mixed: Tensor) -> Tensor:
        """The softmax of equation 6, for an image or for each of its windows."""
        if self.settings.softmax == "channels":
            weights, length = mixed.softmax(dim=1), mixed.shape[1]
        else:
            weights, length = mixed.flatten(-2).softmax(dim=-1).view(mixed.shape), mixed.shape[-2:].numel()
        return weights * length if self.settings.softmax_gain else weights

    def _product(self, query: Tensor, key: Tensor) -> Tensor:
        mixed = fourier.circular_convolution(query, key)
        return mixed if self.settings.mean_product else mixed * mixed.shape[-2:].numel()

    def forward(self, x: Tensor, norm: nn.Module) -> Tensor:
        """Attend to `norm(x)`, which is taken here so that it shares the bands of the projections."""
        query, key, value = cpu.in_bands(lambda x: self.local(self.qkv(norm(x))), x, margin=1).chunk(3, dim=1)
        if side := self.settings.window:
            mixed = self._product(*(to_windows(pad_to_multiple(each, side), side) for each in (query, key)))
            return self.out(from_windows(self._weights(mixed))[..., : x.shape[-2], : x.shape[-1]] * value)

        def weigh(mixed: Tensor, value: Tensor) -> Tensor:
            return self.out(self._weights(mixed) * value)

        mixed = self._product(query, key)
        return cpu.in_bands(weigh, mixed, value) if self.settings.softmax == "channels" else weigh(mixed, value)


class SwinAttention(nn.Module):
    """Attention within windows, with a relative position bias (Liu et al. 2021): HDFformer's equation 2."""

    def __init__(self, width: int, window: int, shifted: bool) -> None:
        super().__init__()
        self.window, self.shift = window, window // 2 if shifted else 0
        self.heads = width // 16 if width % 16 == 0 else 1
        self.qkv, self.out = conv(width, 3 * width, 1), conv(width, width, 1)
        self.position = nn.Parameter(0.02 * torch.randn(self.heads, 2 * window - 1, 2 * window - 1))

    def forward(self, x: Tensor, norm: nn.Module) -> Tensor:
        side, shift, (height, width) = self.window, self.shift, x.shape[-2:]
        # Padding shifts the windows without wrapping round, so no mask is needed.
        padded = F.pad(norm(x), (shift, -(width + shift) % side, shift, -(height + shift) % side), mode="replicate")
        windows = to_windows(self.qkv(padded), side)
        parts = windows.unflatten(1, (3, self.heads, -1)).flatten(-2)
        query, key, value = parts.permute(1, 0, 4, 5, 2, 6, 3).flatten(1, 3)  # each (window, head, pixel, channel)
        steps = torch.arange(side, device=x.device)
        apart = steps[:, None] - steps + side - 1
        bias = self.position[:, apart[:, None, :, None], apart[None, :, None, :]].reshape(-1, side**2, side**2)
        attended = (query @ key.mT / query.shape[-1] ** 0.5 + bias).softmax(-1) @ value
        attended = attended.mT.reshape(len(x), *windows.shape[2:4], -1, side, side).permute(0, 3, 1, 2, 4, 5)
        return self.out(from_windows(attended)[..., shift : shift + height, shift : shift + width])


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand, self.reduce = conv(width, 2 * width, 1), conv(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.reduce(F.gelu(self.expand(x)))


class FrequencyFeedForward(nn.Module):
    """Dynamic Frequency FFN (HDFformer, algorithm 1): one learned filter for every 8x8 window."""

    def __init__(self, width: int, gelu: bool, window: int = FILTER_WINDOW) -> None:
        super().__init__()
        self.window = window
        self.expand = conv(width, 2 * width, 1)
        self.filter = nn.Parameter(torch.ones(2 * width, 1, 1, window, window // 2 + 1))
        self.activation = nn.GELU() if gelu else nn.Identity()
        self.reduce = conv(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[-2:]
        windows = to_windows(self.expand(pad_to_multiple(x, self.window)), self.window)
        filtered = from_windows(fourier.filter_windows(windows, self.filter))
        return self.reduce(self.activation(filtered[..., :height, :width]))


class HDFBlock(nn.Module):
    def __init__(self, width: int, settings: BlockSettings = TUNED, shifted: bool = False) -> None:
        """`shifted` moves Swin's windows by half their side."""
        super().__init__()
        swin, plain = settings.attention == "swin", settings.feed_forward == "plain"
        self.norm1 = ChannelNorm(width)
        self.attention = SwinAttention(width, settings.window, shifted) if swin else FrequencyAttention(width, settings)
        self.norm2 = ChannelNorm(width)
        self.feed_forward = FeedForward(width) if plain else FrequencyFeedForward(width, settings.gelu)

    def _finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + attended
        return x + self.feed_forward(self.norm2(x))

    def forward(self, x: Tensor) -> Tensor:
        return cpu.in_bands(self._finish, x, self.attention(x, self.norm1), multiple=FILTER_WINDOW)
