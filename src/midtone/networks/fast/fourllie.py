"""FourLLIE for inference on a CPU: it runs in bands, and folds 1x1 convolutions together and across the FFT."""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from midtone.networks.fast.bands import CACHED_VALUES, by_planes, empty, for_each, in_bands, is_large, spans
from midtone.networks.fast.layers import pointwise, to_channels_last
from midtone.networks.fourllie import FrequencyStage, SpatialStage
from midtone.networks.fourllie_blocks import DualBlock, FourierBranch, zero_imaginary_rounding


def _tiny_matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` for tiny matrices. BLAS would wake its threads, which then spin on the cores that the bands need."""
    return (a[:, :, None] * b).sum(1)


def _to_polar(spectrum: Tensor) -> tuple[Tensor, Tensor]:
    """Amplitude and phase. OpenCV takes a sixth of PyTorch's time, and errs by 2e-4 radians."""
    amplitude, phase = torch.empty(2, *spectrum.shape)
    real, imaginary = cv2.split(torch.view_as_real(spectrum).reshape(1, -1, 2).numpy())
    # OpenCV's angles run from 0 to 2π, so measure from the negative axis.
    cv2.cartToPolar(np.negative(real, real), imaginary, _row(amplitude), _row(phase))
    return amplitude, phase.neg_().add_(torch.pi)


def _from_polar(amplitude: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
    """Real and imaginary parts."""
    real, imaginary = torch.empty(2, *amplitude.shape)
    cv2.polarToCart(_row(amplitude), _row(phase), _row(real), _row(imaginary))
    return real, imaginary


def _row(x: Tensor) -> np.ndarray:
    return x.numpy().reshape(1, -1)


class FastFourierBranch(FourierBranch):
    """Edits a large spectrum a few rows at a time."""

    def forward(self, x: Tensor) -> Tensor:
        return self.infer(x) if is_large(x) else super().forward(x)

    def infer(self, x: Tensor, projection: Tensor | None = None) -> Tensor:
        """`forward`, then the matrix `projection` over the channels: applied to the spectrum, it saves inverse FFTs."""
        batch, channels, height, width = x.shape
        spectrum = torch.view_as_complex(empty(batch, channels, height, width // 2 + 1, 2))
        by_planes(partial(torch.fft.rfft2, norm=self.norm), spectrum, x)
        zero_imaginary_rounding(spectrum, width)
        edited = spectrum if projection is None else spectrum[:, : len(projection)]

        def edit(rows: slice) -> None:
            part = spectrum[:, :, rows]
            if isinstance(self.enter, nn.Conv2d):  # it commutes with the FFT, and its bias moves only the mean
                mixed = pointwise(self.enter.weight, None, torch.view_as_real(part))
                if not rows.start:
                    mixed[..., 0, 0, 0] += height * width * self.enter.get_parameter("bias")
                part = torch.view_as_complex(mixed)
            amplitude, phase = _to_polar(part)
            real, imaginary = _from_polar(self.amplitude(amplitude), self.phase(phase))
            if projection is not None:
                real, imaginary = pointwise(projection, None, real), pointwise(projection, None, imaginary)
            torch.complex(real, imaginary, out=edited[:, :, rows])

        for_each(edit, spans(height, CACHED_VALUES // spectrum[:, :, 0].numel()))
        invert = partial(torch.fft.irfft2, s=(height, width), norm=self.norm)
        return by_planes(invert, empty(batch, edited.shape[1], height, width), edited)


class FastDualBlock(DualBlock):
    """Its skips and 1x1 convolutions fold into one matrix for each branch."""

    fourier: FastFourierBranch

    def forward(self, x: Tensor) -> Tensor:
        return self.infer(x)

    def infer(self, x: Tensor, head: nn.Conv2d | None = None) -> Tensor:
        """`forward`, then the 1x1 convolution `head`. Skips, merge and head fold into one matrix a term."""
        last = torch.eye(x.shape[1]) if head is None else head.weight.flatten(1)
        local_weights, fourier_weights = _tiny_matmul(last, self.merge.weight.flatten(1)).chunk(2, dim=1)
        bias = _tiny_matmul(last, self.merge.get_parameter("bias")[:, None])[:, 0]
        if head is not None:
            bias += head.get_parameter("bias")

        def merged(x: Tensor, spectral: Tensor) -> Tensor:
            total = pointwise(local_weights, bias, self.spatial(to_channels_last(x))).add_(spectral)
            total.flatten(2).baddbmm_((last + local_weights + fourier_weights).expand(len(x), -1, -1), x.flatten(2))
            return total

        return in_bands(merged, x, self.fourier.infer(x, fourier_weights), margin=2)


class FastFrequencyStage(FrequencyStage):
    """Folds each decoder block's last convolution into the block."""

    def predict(self, image: Tensor) -> Tensor:
        x, skips = self.enter(image), []
        for block in self.encode:
            skips.append(x := block(x))
        del skips[len(self.decode) :]  # each skip is freed as soon as it can be
        for block, head in (list(pair.children()) for pair in self.decode):
            x = in_bands(lambda *parts: torch.cat(parts, 1), skips.pop(), x)
            if isinstance(block, FastDualBlock) and isinstance(head, nn.Conv2d):
                x = block.infer(x, head)
            else:
                x = head(block(x))
        return x.contiguous()


class FastSpatialStage(SpatialStage):
    """Runs channels-last, and the decoder's last layers in bands."""

    def encoder(self, x: Tensor) -> list[Tensor]:
        return super().encoder(to_channels_last(x))

    def decoder(self, x: Tensor, full: Tensor, half: Tensor, quarter: Tensor) -> Tensor:
        def last_layers(full: Tensor, half: Tensor, x: Tensor) -> Tensor:
            return self.leave(self.decoder_layer(2, self.decoder_layer(1, x, half), full))

        return in_bands(last_layers, full, half, self.decoder_layer(0, x, quarter), margin=4, multiple=2)
