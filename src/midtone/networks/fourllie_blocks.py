"""FourLLIE's blocks, as the paper describes them and as its authors released them.

Every module maps features (B, C, H, W) of any size to the same shape.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks.blocks import conv, pad_to_multiple

SLOPE = 0.1
"""Of every leaky ReLU, as released."""


def _activation() -> nn.Module:
    return nn.LeakyReLU(SLOPE, inplace=True)


def zero_imaginary_rounding(spectrum: Tensor, width: int) -> None:
    """Clear, in place, the rounding error in the bins of an `rfft2` that are real by symmetry, the mean among them.

    Its sign would decide whether a negative bin's phase is π or -π, and so differ between machines.
    """
    down, across = (side if side % 2 else side // 2 for side in (spectrum.shape[-2], width))
    spectrum.imag[..., ::down, ::across].zero_()


class FourierBranch(nn.Module):
    """Two 1x1 convolutions on the amplitude and two on the phase (equations 1 to 5)."""

    def __init__(self, width: int, released: bool) -> None:
        super().__init__()
        self.enter = conv(width, width, 1) if released else nn.Identity()
        self.norm = "backward" if released else "ortho"
        self.amplitude, self.phase = (
            nn.Sequential(conv(width, width, 1), _activation(), conv(width, width, 1)) for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            spectrum = torch.fft.rfft2(self.enter(x.float()), norm=self.norm)  # eq. 1
            zero_imaginary_rounding(spectrum, x.shape[-1])
            amplitude = self.amplitude(spectrum.abs())  # eq. 3
            phase = self.phase(spectrum.angle())  # eq. 4
            spectrum = torch.complex(amplitude * phase.cos(), amplitude * phase.sin())  # eqs. 5 and 2
            return torch.fft.irfft2(spectrum, s=x.shape[-2:], norm=self.norm)


class FourierBlock(nn.Module):
    """The FP block of figure 3. The release has a second skip, and a 1x1 convolution for the 3x3."""

    def __init__(self, width: int, released: bool) -> None:
        super().__init__()
        self.released = released
        self.fourier, self.merge = FourierBranch(width, released), conv(width, width, 1 if released else 3)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.merge(x + self.fourier(x) if self.released else self.fourier(x))


class DualBlock(nn.Module):
    """The release's block of stage 1, with a local branch beside the Fourier one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial = nn.Sequential(conv(width, width), _activation(), conv(width, width), _activation())
        self.fourier, self.merge = FourierBranch(width, released=True), conv(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.merge(torch.cat([x + self.spatial(x), x + self.fourier(x)], 1))


class _TransformerLayer(nn.Module):
    def __init__(self, width: int, heads: int = 8, head_width: int = 64) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * heads * head_width, bias=False)
        self.out = nn.Linear(heads * head_width, width, bias=False)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm(tokens)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value, bias.to(query.dtype))
        tokens = tokens + self.out(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)


class PatchTransformer(nn.Module):
    """SNR-Aware's Transformer (Xu et al. 2022), for table 1: 4x4 patches attend to those with a high SNR."""

    def __init__(self, width: int, patch: int = 4, depth: int = 6) -> None:
        super().__init__()
        self.patch = patch
        self.layers = nn.ModuleList(_TransformerLayer(width * patch**2) for _ in range(depth))

    def forward(self, x: Tensor, snr: Tensor) -> Tensor:
        patches = F.pixel_unshuffle(pad_to_multiple(x, self.patch), self.patch)
        noisy = F.avg_pool2d(pad_to_multiple(snr, self.patch), self.patch) <= 0.5
        noisy = noisy & ~noisy.all((2, 3), keepdim=True)  # if every patch is noisy, none is masked
        tokens, bias = patches.flatten(2).mT, -1e4 * noisy.flatten(2)[:, None]
        for layer in self.layers:
            tokens = layer(tokens, bias)
        return F.pixel_shuffle(tokens.mT.reshape(patches.shape), self.patch)[..., : x.shape[-2], : x.shape[-1]]
