"""FourLLIE's experiments on amplitude and phase (its figure 1), on planes (3, H, W) and without PyTorch."""

import numpy as np

from midtone.image.ranges import Planes, luma

_DARKEST_MEAN = 1 / 255


def centred(planes: Planes) -> tuple[np.ndarray, np.ndarray]:
    """The amplitude and the phase (H, W) of the luma, with the lowest frequency in the middle.

    The amplitude is per pixel, so that its middle is the picture's mean.
    """
    spectrum = np.fft.fftshift(np.fft.fft2(luma(planes), norm="forward"))
    return np.abs(spectrum), np.angle(spectrum)


def swap_amplitudes(first: Planes, second: Planes) -> tuple[Planes, Planes]:
    """Each picture with its own phase and the other's amplitude, clipped to 0..1."""
    one, other = np.fft.rfft2(first), np.fft.rfft2(second)

    def recombine(amplitude: np.ndarray, phase: np.ndarray) -> Planes:
        return np.fft.irfft2(np.abs(amplitude) * np.exp(1j * np.angle(phase)), first.shape[1:]).clip(0, 1)

    return recombine(other, one), recombine(one, other)


def scale_amplitude(planes: Planes, factor: float) -> Planes:
    """The amplitude times a constant, clipped to 0..1. The transform is linear, so that is the picture times it."""
    return (planes * factor).clip(0, 1)


def matching_factor(planes: Planes, target: Planes) -> float:
    """The constant that gives a picture the mean of `target`."""
    return max(float(target.mean()), _DARKEST_MEAN) / max(float(planes.mean()), _DARKEST_MEAN)
