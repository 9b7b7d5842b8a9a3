"""HDFformer's block with its small Fourier transforms as matrix products, on any device and with gradients.

That is quicker than thousands of tiny FFTs, and it exports to ONNX as MatMul nodes.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from midtone.networks.fast.swap import Network, swap_classes
from midtone.networks.hdfformer_blocks import FrequencyAttention, FrequencyFeedForward, HDFBlock

MAX_POINTS = 256
"""A plane with more pixels than this is quicker through an FFT."""


def _constant(values: np.ndarray, device: torch.device) -> Tensor:
    # A cached tensor outlives the inference call that made it, and may be needed for training next.
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float32, device=device)


@cache
def _real_basis(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """rfft2 and irfft2 (norm="forward") as matrices. A spectrum is its real parts, then its imaginary parts."""
    points, bins = height * width, height * (width // 2 + 1)
    forward = np.fft.rfft2(np.eye(points).reshape(points, height, width), norm="forward").reshape(points, bins)
    units = np.concatenate([np.eye(bins), 1j * np.eye(bins)]).reshape(2 * bins, height, -1)
    inverse = np.fft.irfft2(units, (height, width), norm="forward").reshape(2 * bins, points)
    return _constant(np.concatenate([forward.real, forward.imag], 1), device), _constant(inverse, device)


@cache
def hartley_basis(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The orthonormal 2-D Hartley matrix, and the matrix that spreads a half-spectrum filter over its bins."""
    points, bins = side * side, side * (side // 2 + 1)
    spectrum = np.fft.fft2(np.eye(points).reshape(points, side, side), norm="ortho").reshape(points, points)
    kernels = np.fft.irfft2(np.eye(bins).reshape(bins, side, -1), (side, side))
    spread = np.fft.fft2(kernels).real.reshape(bins, points)
    return _constant(spectrum.real - spectrum.imag, device), _constant(spread, device)


class MatrixAttention(FrequencyAttention):
    """Equations 3 to 5 through a dense DFT basis, where the image or the window is small."""

    def product(self, query: Tensor, key: Tensor) -> Tensor:
        height, width = query.shape[-2:]
        if (points := height * width) > MAX_POINTS:
            return super().product(query, key)
        forward, inverse = _real_basis(height, width, query.device)
        with torch.autocast(query.device.type, enabled=False):
            spectra = ((x.float().reshape(-1, points) @ forward).chunk(2, -1) for x in (query, key))
            (q_real, q_imag), (k_real, k_imag) = spectra
            spectrum = torch.cat([q_real * k_real - q_imag * k_imag, q_real * k_imag + q_imag * k_real], -1)
            mean = (spectrum @ inverse).view(query.shape)
        return mean if self.settings.mean_product else mean * points


class MatrixFeedForward(FrequencyFeedForward):
    """A real filter is an even one, and the Hartley transform diagonalises those without complex numbers."""

    def filtered(self, windows: Tensor) -> Tensor:
        basis, spread = hartley_basis(self.window, windows.device)
        return (((windows.flatten(-2) @ basis) * (self.filter.flatten(-2) @ spread)) @ basis).view(windows.shape)


def with_matrix_dfts(network: Network) -> Network:
    """Swap these layers into `network`, in place."""
    return swap_classes(network, {FrequencyAttention: MatrixAttention, FrequencyFeedForward: MatrixFeedForward})


def exportable_block(width: int) -> HDFBlock:
    """An `HDFBlock` for feature maps of up to `MAX_POINTS` pixels, whose ONNX graph needs no DFT node."""
    return with_matrix_dfts(HDFBlock(width))
