"""Colour spaces: what stored values mean as linear light with sRGB's primaries, and the way back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from midtone.image import transfer as transfers
from midtone.image.ranges import Planes
from midtone.image.transfer import Transfer

Chromaticities = tuple[float, ...]
"""x and y of red, green, blue and white."""

D65 = (0.3127, 0.3290)
BT709: Chromaticities = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *D65)

_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def mix(matrix: np.ndarray, planes: Planes) -> Planes:
    """Multiply each pixel of (C, H, W) by `matrix`. This avoids BLAS, whose threads would compete with ours."""
    return np.einsum("ij,jhw->ihw", matrix.astype(np.float32), planes)


def to_xyz(chromaticities: Chromaticities) -> np.ndarray:
    """The matrix from linear RGB to CIE XYZ (SMPTE RP 177), adapted to D65 by the Bradford method."""
    x, y = np.reshape([*chromaticities, *D65], (5, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    white, daylight = (xyz[:, 3:] / y[3:]).T
    adapt = np.linalg.inv(_BRADFORD) @ np.diag((_BRADFORD @ daylight) / (_BRADFORD @ white)) @ _BRADFORD
    return adapt @ (xyz[:, :3] * np.linalg.solve(xyz[:, :3], white))


@dataclass(frozen=True, eq=False)
class RgbSpace:
    """An RGB colour space: a transfer function and primaries."""

    transfer: Transfer = transfers.SRGB
    matrix: np.ndarray | None = None
    """From this space's linear values to sRGB's; None where the primaries are the same."""

    def decode(self, stored: Planes) -> Planes:
        """From stored values (3, H, W) to linear light with sRGB's primaries."""
        light = self.transfer.decode(stored)
        return light if self.matrix is None else mix(self.matrix, light)

    def encode(self, light: Planes, before: Planes) -> Planes:
        """The inverse of `decode`. `before`, the original stored values, matters only to CMYK."""
        return self.transfer.encode(light if self.matrix is None else mix(np.linalg.inv(self.matrix), light))

    @property
    def chromaticities(self) -> Chromaticities:
        """The primaries, adapted to D65."""
        xyz = to_xyz(BT709) @ (np.eye(3) if self.matrix is None else self.matrix)
        return (*(xyz[:2] / xyz.sum(0)).T.ravel().tolist(), *D65)


SRGB = RgbSpace()


def rgb_space(transfer: Transfer, matrix: np.ndarray | None = None) -> RgbSpace:
    """A space, or `SRGB` itself where the difference is rounding, since that one needs no conversion at all."""
    if matrix is not None and np.abs(matrix - np.eye(3)).max() < 0.005:
        matrix = None
    return SRGB if matrix is None and transfer is transfers.SRGB else RgbSpace(transfer, matrix)


def matrix_to_srgb(chromaticities: Chromaticities) -> np.ndarray:
    """The 3x3 matrix from linear RGB with these primaries to linear sRGB."""
    return np.linalg.solve(to_xyz(BT709), to_xyz(chromaticities))


@dataclass(frozen=True)
class CmykSpace:
    """CMYK, with 1 for full ink. Without a profile's two conversions each ink just absorbs its share."""

    profiled: tuple[Callable[[Planes], Planes], Callable[[Planes], Planes]] | None = field(default=None, repr=False)

    def decode(self, stored: Planes) -> Planes:
        """From inks (4, H, W) to linear light (3, H, W) with sRGB's primaries."""
        return transfers.SRGB.decode(self.profiled[0](stored) if self.profiled else (1 - stored[:3]) * (1 - stored[3]))

    def encode(self, light: Planes, before: Planes) -> Planes:
        """The inverse of `decode`. Without a profile, it keeps the black generation of the original inks `before`."""
        rgb = transfers.SRGB.encode(light).clip(0, 1)
        if self.profiled:
            return self.profiled[1](rgb)
        # The black plate takes the change in brightness, so the separation stays as the author made it.
        paper, peak = 1 - before[3], rgb.max(0)
        paper = np.clip((paper + 1e-3) * (peak + 1e-3) / (paper * (1 - before[:3].min(0)) + 1e-3) - 1e-3, peak, 1)
        return np.concatenate([1 - rgb / np.maximum(paper, 1e-6), 1 - paper[None]])


Space = RgbSpace | CmykSpace


@cache
def _relative_xyz() -> np.ndarray:
    matrix = to_xyz(BT709)
    return matrix / matrix.sum(1, keepdims=True)


def to_lab(srgb: Planes) -> Planes:
    """CIE 1976 L*a*b* (3, H, W) under D65, of sRGB planes in 0..1. L* runs from 0 to 100.

    >>> round(float(to_lab(np.full((3, 1, 1), 0.5, np.float32))[0, 0, 0]), 1)
    53.4
    """
    xyz = mix(_relative_xyz(), transfers.SRGB.decode(srgb))
    x, y, z = np.where(xyz > 216 / 24389, np.cbrt(xyz), (24389 / 27 * xyz + 16) / 116)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def delta_e(first: Planes, second: Planes) -> Planes:
    """CIE76 colour difference (H, W) of two sRGB pictures. About 2.3 is just noticeable."""
    return np.sqrt(np.square(to_lab(first) - to_lab(second)).sum(0))
