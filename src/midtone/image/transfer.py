"""Transfer functions between stored values and linear light, in which diffuse white is 1."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from midtone.image.ranges import Planes


@dataclass(frozen=True)
class Transfer:
    """A transfer function: `decode` goes from stored values to linear light, and `encode` back.

    >>> round(float(SRGB.decode(np.float32([0.5]))[0]), 3)
    0.214
    """

    decode: Callable[[Planes], Planes]
    encode: Callable[[Planes], Planes]
    hdr: bool = False


def _power(values: np.ndarray, exponent: float, floor: float = 1e-12) -> Planes:
    # OpenCV's power is several times quicker than NumPy's on CPUs without AVX-512.
    values = np.maximum(values, floor, dtype=np.float32, order="C")
    flat = values.reshape(1, -1)
    cv2.pow(flat, exponent, flat)
    return values


def _srgb_decode(stored: Planes) -> Planes:
    """IEC 61966-2-1. The straight toe carries on below zero."""
    light = _power((stored + 0.055) / 1.055, 2.4, floor=(0.04045 + 0.055) / 1.055)
    light += np.minimum(stored - 0.04045, 0) / 12.92
    return light


def _srgb_encode(light: Planes) -> Planes:
    stored = _power(light, 1 / 2.4, floor=0.0031308)
    stored *= 1.055
    stored -= 0.055
    return np.minimum(stored, 12.92 * light, out=stored)


# SMPTE ST 2084, with reference white at 203 cd/m² (ITU-R BT.2408).
_M1, _M2, _C1, _C2, _C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
_PQ_PEAK = 10000 / 203


def _pq_decode(stored: Planes) -> Planes:
    root = _power(np.minimum(stored, 1), 1 / _M2)
    return _PQ_PEAK * _power((root - _C1) / (_C2 - _C3 * root), 1 / _M1, floor=1e-5)


def _pq_encode(light: Planes) -> Planes:
    root = _power(light / _PQ_PEAK, _M1, floor=1e-30)
    return _power((_C1 + _C2 * root) / (1 + _C3 * root), _M2)


# ITU-R BT.2100, with its system gamma of 1.2 applied to each channel and reference white at a signal of 75 %.
_A, _B, _C, _HLG_WHITE = 0.17883277, 0.28466892, 0.55991073, 0.26496256


def _hlg_decode(stored: Planes) -> Planes:
    scene = np.where(stored <= 0.5, stored * stored / 3, (np.exp((np.minimum(stored, 2) - _C) / _A) + _B) / 12)
    return _power(scene / _HLG_WHITE, 1.2)


def _hlg_encode(light: Planes) -> Planes:
    scene = _power(light, 1 / 1.2) * _HLG_WHITE
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), _A * np.log(np.maximum(12 * scene, 1) - _B) + _C)


SRGB = Transfer(_srgb_decode, _srgb_encode)
LINEAR = Transfer(lambda stored: stored, lambda light: light)
PQ = Transfer(_pq_decode, _pq_encode, hdr=True)
HLG = Transfer(_hlg_decode, _hlg_encode, hdr=True)


def gamma(exponent: float) -> Transfer:
    """A pure power law: linear light is the stored value to the power `exponent`."""
    if abs(exponent - 1) < 1e-3:
        return LINEAR
    return Transfer(lambda stored: _power(stored, exponent), lambda light: _power(light, 1 / exponent, floor=1e-20))


def measured(light: Planes) -> Transfer:
    """The transfer whose evenly spaced stored values from 0 to 1 give `light`; a standard one where that fits."""
    stored = np.linspace(0, 1, len(light), dtype=np.float32)
    middle = len(light) // 2
    for candidate in (SRGB, gamma(float(np.log(max(light[middle], 1e-6)) / np.log(stored[middle])))):
        if np.abs(SRGB.encode(candidate.decode(stored)) - SRGB.encode(light)).max() < 1 / 255:
            return candidate
    rising = np.maximum.accumulate(light).astype(np.float64) + 1e-7 * stored  # strictly, so that it has an inverse
    return Transfer(
        lambda values: np.interp(values, stored, rising).astype(np.float32),
        lambda values: np.interp(values, rising, stored).astype(np.float32),
    )
