"""HDFformer's transformer block (section 3.2), and the Swin attention and plain FFN that table 5 compares it with.

Every module maps features (B, C, H, W) of any size to the same shape.
"""

from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks.blocks import ChannelNorm, conv, from_windows, pad_to_multiple, to_windows

FILTER_WINDOW = 8
"""The side of algorithm 1's windows (section 4.3)."""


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
    """Holistic Frequency Attention (section 3.2.1): a product of spectra replaces the matrix product of Q and K."""

    def __init__(self, width: int, settings: BlockSettings) -> None:
        super().__init__()
        self.settings = settings
        self.qkv = conv(width, 3 * width, 1)
        depthwise = settings.depthwise
        self.local = nn.Conv2d(3 * width, 3 * width, 3, padding=1, groups=3 * width) if depthwise else nn.Identity()
        self.out = conv(width, width, 1)

    def product(self, query: Tensor, key: Tensor) -> Tensor:
        """M, the circular convolution of Q and K over their last two axes. The FFT needs float32."""
        norm = "forward" if self.settings.mean_product else "backward"
        query_f, key_f = torch.fft.rfft2(query.float(), norm=norm), torch.fft.rfft2(key.float(), norm=norm)  # eq. 3
        product_f = query_f * key_f  # eq. 4
        return torch.fft.irfft2(product_f, s=query.shape[-2:], norm=norm)  # eq. 5

    def softmax(self, product: Tensor) -> Tensor:
        """Softmax(M) of equation 6, for an image or for each of its windows."""
        if self.settings.softmax == "channels":
            weights, length = product.softmax(dim=1), product.shape[1]
        else:
            weights, length = product.flatten(-2).softmax(dim=-1).view(product.shape), product.shape[-2:].numel()
        return weights * length if self.settings.softmax_gain else weights

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.local(self.qkv(x)).chunk(3, dim=1)  # eq. 1
        if side := self.settings.window:
            query, key = (to_windows(pad_to_multiple(each, side), side) for each in (query, key))
        weights = self.softmax(self.product(query, key))
        if side:
            weights = from_windows(weights)[..., : x.shape[-2], : x.shape[-1]]
        attended = weights * value  # eq. 6
        return self.out(attended)  # eq. 7, whose skip is in HDFBlock


class FrequencyFeedForward(nn.Module):
    """The Dynamic Frequency FFN (section 3.2.2): every window is filtered by the same learned gains."""

    def __init__(self, width: int, gelu: bool, window: int = FILTER_WINDOW) -> None:
        super().__init__()
        self.window = window
        self.expand = conv(width, 2 * width, 1)
        self.filter = nn.Parameter(torch.ones(2 * width, 1, 1, window, window // 2 + 1))  # the paper's Q_Learned
        self.activation = nn.GELU() if gelu else nn.Identity()
        self.reduce = conv(2 * width, width, 1)

    def filtered(self, windows: Tensor) -> Tensor:
        """Filter windows (B, C, H / side, W / side, side, side) in the frequency domain."""
        spectra = torch.fft.rfft2(windows.float())  # algorithm 1, line 3
        spectra = spectra * self.filter  # line 4
        return torch.fft.irfft2(spectra, s=windows.shape[-2:])  # line 5

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[-2:]
        x = self.expand(pad_to_multiple(x, self.window))  # algorithm 1, line 1
        windows = to_windows(x, self.window)  # line 2
        x = from_windows(self.filtered(windows))[..., :height, :width]  # line 6
        return self.reduce(self.activation(x))  # line 7


class SwinAttention(nn.Module):
    """Attention within windows, with a relative position bias (Liu et al. 2021): HDFformer's equation 2."""

    def __init__(self, width: int, window: int, shifted: bool) -> None:
        super().__init__()
        self.window, self.shift = window, window // 2 if shifted else 0
        self.heads = width // 16 if width % 16 == 0 else 1
        self.qkv, self.out = conv(width, 3 * width, 1), conv(width, width, 1)
        self.position = nn.Parameter(0.02 * torch.randn(self.heads, 2 * window - 1, 2 * window - 1))

    def forward(self, x: Tensor) -> Tensor:
        side, shift, (height, width) = self.window, self.shift, x.shape[-2:]
        # Padding shifts the windows without wrapping round, so no mask is needed.
        padded = F.pad(x, (shift, -(width + shift) % side, shift, -(height + shift) % side), mode="replicate")
        windows = to_windows(self.qkv(padded), side)
        parts = windows.unflatten(1, (3, self.heads, -1)).flatten(-2)
        query, key, value = parts.permute(1, 0, 4, 5, 2, 6, 3).flatten(1, 3)  # each (window, head, pixel, channel)
        steps = torch.arange(side, device=x.device)
        offsets = steps[:, None] - steps + side - 1
        bias = self.position[:, offsets[:, None, :, None], offsets[None, :, None, :]].reshape(-1, side**2, side**2)
        attended = (query @ key.mT / query.shape[-1] ** 0.5 + bias).softmax(-1) @ value  # eq. 2
        attended = attended.mT.reshape(len(x), *windows.shape[2:4], -1, side, side).permute(0, 3, 1, 2, 4, 5)
        return self.out(from_windows(attended)[..., shift : shift + height, shift : shift + width])


class FeedForward(nn.Module):
    """The usual feed-forward network: a 1x1 convolution, a GELU and another 1x1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand, self.reduce = conv(width, 2 * width, 1), conv(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.reduce(F.gelu(self.expand(x)))


class HDFBlock(nn.Module):
    """Attention and a feed-forward network, each behind a layer norm and with a skip (figure 3).

    >>> HDFBlock(16)(torch.rand(1, 16, 20, 30)).shape
    torch.Size([1, 16, 20, 30])
    """

    def __init__(self, width: int, settings: BlockSettings = TUNED, shifted: bool = False) -> None:
        """`shifted` moves Swin's windows by half their side."""
        super().__init__()
        swin, plain = settings.attention == "swin", settings.feed_forward == "plain"
        self.norm1 = ChannelNorm(width)
        self.attention = SwinAttention(width, settings.window, shifted) if swin else FrequencyAttention(width, settings)
        self.norm2 = ChannelNorm(width)
        self.feed_forward = FeedForward(width) if plain else FrequencyFeedForward(width, settings.gelu)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))  # eq. 7
        return x + self.feed_forward(self.norm2(x))
