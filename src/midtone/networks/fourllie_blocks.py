"""FourLLIE's blocks, as the paper describes them and as its authors released them."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks import cpu, fourier
from midtone.networks.blocks import conv, pad_to_multiple

SLOPE = 0.1
_VALUES_AT_ONCE = 1 << 18


def _activation() -> nn.Module:
    return nn.LeakyReLU(SLOPE, inplace=True)


def _product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` for tiny matrices. BLAS would wake its threads, which then spin on the cores that the bands need."""
    return (a[:, :, None] * b).sum(1)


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
        if cpu.inferring(x) and cpu.is_large(x):
            return self.infer(x)
        with torch.autocast(x.device.type, enabled=False):
            spectrum = torch.fft.rfft2(self.enter(x.float()), norm=self.norm)
            fourier.settle_real_bins(spectrum, x.shape[-1])
            amplitude, phase = self.amplitude(spectrum.abs()), self.phase(spectrum.angle())
            spectrum = torch.complex(amplitude * phase.cos(), amplitude * phase.sin())
            return torch.fft.irfft2(spectrum, s=x.shape[-2:], norm=self.norm)

    def infer(self, x: Tensor, narrow: Tensor | None = None) -> Tensor:
        """`forward`, then the matrix `narrow` over the channels: applied to the spectrum, it saves inverse FFTs."""
        batch, channels, height, width = x.shape
        spectrum = torch.view_as_complex(cpu.empty(batch, channels, height, width // 2 + 1, 2))
        fourier.by_planes(partial(torch.fft.rfft2, norm=self.norm), spectrum, x)
        fourier.settle_real_bins(spectrum, width)
        edited = spectrum if narrow is None else spectrum[:, : len(narrow)]

        def edit(rows: slice) -> None:
            part = spectrum[:, :, rows]
            if isinstance(self.enter, nn.Conv2d):  # it commutes with the FFT, and its bias moves only the mean
                mixed = cpu.mix(self.enter.weight, None, torch.view_as_real(part))
                if not rows.start:
                    mixed[..., 0, 0, 0] += height * width * self.enter.get_parameter("bias")
                part = torch.view_as_complex(mixed)
            amplitude, phase = fourier.to_polar(part)
            real, imaginary = fourier.from_polar(self.amplitude(amplitude), self.phase(phase))
            if narrow is not None:
                real, imaginary = cpu.mix(narrow, None, real), cpu.mix(narrow, None, imaginary)
            torch.complex(real, imaginary, out=edited[:, :, rows])

        cpu.for_each(edit, cpu.spans(height, _VALUES_AT_ONCE // spectrum[:, :, 0].numel()))
        invert = partial(torch.fft.irfft2, s=(height, width), norm=self.norm)
        return fourier.by_planes(invert, cpu.empty(batch, edited.shape[1], height, width), edited)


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
        if cpu.inferring(x):
            return self.infer(x)
        return x + self.merge(torch.cat([x + self.spatial(x), x + self.fourier(x)], 1))

    def infer(self, x: Tensor, head: nn.Conv2d | None = None) -> Tensor:
        """`forward`, then the 1x1 convolution `head`. Skips, merge and head fold into one matrix a term."""
        last = torch.eye(x.shape[1]) if head is None else head.weight.flatten(1)
        near, far = _product(last, self.merge.weight.flatten(1)).chunk(2, dim=1)
        bias = _product(last, self.merge.get_parameter("bias")[:, None])[:, 0]
        if head is not None:
            bias += head.get_parameter("bias")

        def merged(x: Tensor, spectral: Tensor) -> Tensor:
            total = cpu.mix(near, bias, self.spatial(cpu.interleaved(x))).add_(spectral)
            total.flatten(2).baddbmm_((last + near + far).expand(len(x), -1, -1), x.flatten(2))
            return total

        return cpu.in_bands(merged, x, self.fourier.infer(x, far), margin=2)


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
        noisy = noisy & ~noisy.all((2, 3), keepdim=True)  # with no clean patch, all are seen
        tokens, bias = patches.flatten(2).mT, -1e4 * noisy.flatten(2)[:, None]
        for layer in self.layers:
            tokens = layer(tokens, bias)
        return F.pixel_shuffle(tokens.mT.reshape(patches.shape), self.patch)[..., : x.shape[-2], : x.shape[-1]]
