"""Every Fourier transform of the networks, so that one place chooses between an FFT and matrix products.

Small planes go through a dense basis: that is quicker than thousands of tiny FFTs, and exports to plain MatMul nodes.
"""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor

from midtone.networks import cpu

DENSE_POINTS = 256
_VALUES_AT_ONCE = 1 << 18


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
def _hartley_basis(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The orthonormal 2-D Hartley matrix, and the matrix that spreads a half-spectrum filter over its bins."""
    points, bins = side * side, side * (side // 2 + 1)
    spectrum = np.fft.fft2(np.eye(points).reshape(points, side, side), norm="ortho").reshape(points, points)
    kernels = np.fft.irfft2(np.eye(bins).reshape(bins, side, -1), (side, side))
    spread = np.fft.fft2(kernels).real.reshape(bins, points)
    return _constant(spectrum.real - spectrum.imag, device), _constant(spread, device)


def _convolve(a: Tensor, b: Tensor) -> Tensor:
    product = torch.fft.rfft2(a, norm="forward") * torch.fft.rfft2(b, norm="forward")
    return torch.fft.irfft2(product, s=a.shape[-2:], norm="forward")


def circular_convolution(a: Tensor, b: Tensor) -> Tensor:
    """F⁻¹(F(a) · F(b)) over the last two axes, divided by their size so that it does not grow with the picture."""
    height, width = a.shape[-2:]
    with torch.autocast(a.device.type, enabled=False):
        a, b = a.float(), b.float()
        if height * width > DENSE_POINTS:
            large = cpu.inferring(a) and cpu.is_large(a)
            return by_planes(_convolve, cpu.empty(*a.shape), a, b) if large else _convolve(a, b)
        forward, inverse = _real_basis(height, width, a.device)
        (a_real, a_imag), (b_real, b_imag) = ((x.reshape(-1, height * width) @ forward).chunk(2, -1) for x in (a, b))
        product = torch.cat([a_real * b_real - a_imag * b_imag, a_real * b_imag + a_imag * b_real], -1)
        return (product @ inverse).view(a.shape)


def filter_windows(windows: Tensor, gains: Tensor) -> Tensor:
    """irfft2(rfft2(windows) · gains) for windows (B, C, ..., P, P) and real gains (C, ..., P, P // 2 + 1).

    A real filter is an even one, and the Hartley transform diagonalises those without complex numbers.
    """
    basis, spread = _hartley_basis(windows.shape[-1], windows.device)
    if cpu.inferring(windows) and windows.shape[2:-2].numel() > 2 * len(basis):
        # With many windows it pays to multiply each channel's three steps into one matrix first.
        matrices = (basis * (gains.flatten(1)[:, None] @ spread)) @ basis
        return (windows.reshape(*windows.shape[:2], -1, len(basis)) @ matrices).view(windows.shape)
    return (((windows.flatten(-2) @ basis) * (gains.flatten(-2) @ spread)) @ basis).view(windows.shape)


def settle_real_bins(spectrum: Tensor, width: int) -> None:
    """Clear, in place, the rounding error in the bins of an `rfft2` that are real by symmetry, the mean among them.

    Its sign would decide whether a negative bin's phase is π or -π, and so differ between machines.
    """
    down, across = (side if side % 2 else side // 2 for side in (spectrum.shape[-2], width))
    spectrum.imag[..., ::down, ::across].zero_()


def to_polar(spectrum: Tensor) -> tuple[Tensor, Tensor]:
    """Amplitude and phase, for inference on a CPU. OpenCV takes a sixth of PyTorch's time, and errs by 2e-4 radians."""
    amplitude, phase = torch.empty(2, *spectrum.shape)
    real, imaginary = cv2.split(torch.view_as_real(spectrum).reshape(1, -1, 2).numpy())
    # OpenCV's angles run from 0 to 2π, so measure from the negative axis.
    cv2.cartToPolar(np.negative(real, real), imaginary, _row(amplitude), _row(phase))
    return amplitude, phase.neg_().add_(torch.pi)


def from_polar(amplitude: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
    """Real and imaginary parts, for inference on a CPU."""
    real, imaginary = torch.empty(2, *amplitude.shape)
    cv2.polarToCart(_row(amplitude), _row(phase), _row(real), _row(imaginary))
    return real, imaginary


def _row(x: Tensor) -> np.ndarray:
    return x.numpy().reshape(1, -1)


def by_planes(work: Callable[..., Tensor], result: Tensor, *inputs: Tensor) -> Tensor:
    """Fill `result` with `work(*inputs)` a few channels at a time, for inference on a CPU."""
    groups = cpu.spans(result.shape[1], _VALUES_AT_ONCE // result[:, 0].numel())
    cpu.for_each(lambda group: result[:, group].copy_(work(*(x[:, group] for x in inputs))), groups)
    return result
