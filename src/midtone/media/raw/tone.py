"""Turns the scene's light into a photo's, through an S-shaped tone curve as a camera does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from midtone.image import transfer
from midtone.image.colour import BT709, mix, to_xyz
from midtone.image.ranges import Planes, quantise
from midtone.media.raw.scene import TO_SRGB

Curve = Callable[[Planes], Planes]

_LUMINANCE = to_xyz(BT709)[1]
_GREY, _SHOWN_GREY = 0.1, 0.18  # meters put middle grey about 3.3 stops below the sensor's white
_BLEED = 0.1  # the share of a colour far above white that spills into its lowest channel, as on film
_BRIGHTEST = 64.0  # the end of the curve's table, where every curve is white


def _tabulated(curve: Curve, top: float) -> Curve:
    """A curve from 0 to `top`. The table runs over square roots, for fine steps in the shadows."""
    table = curve(top * np.linspace(0, 1, 1 << 16, dtype=np.float32) ** 2).astype(np.float32)

    def look_up(values: Planes) -> Planes:
        roots = cv2.sqrt(values.reshape(-1, values.shape[-1]))
        return cv2.LUT(quantise(roots, np.dtype(np.uint16), 65535 / top**0.5), table).reshape(values.shape)

    return look_up


@cache
def _encoder() -> Curve:
    return _tabulated(transfer.SRGB.encode, 1)


@dataclass(frozen=True)
class Profile:
    """How a camera renders light. The defaults are those of a standard picture style."""

    exposure: float = 0.0
    """In stops."""
    contrast: float = 1.3
    """The slope of the curve below middle grey, on logarithmic axes."""
    shoulder: float = 0.15
    """From 0, at which highlights soon reach white, to 1, at which they approach it over many stops."""
    flare: float = 0.002
    """The light, with the sensor's white at 1, that is softly taken off the blacks."""
    saturation: float = 1.0

    def curve(self, light: Planes) -> Planes:
        """Displayed light in 0..1 for the scene's, once that is exposed: the Burr distribution's function."""
        above_flare = light * light / (light + self.flare) * ((_GREY + self.flare) / _GREY**2)
        stretch = (1 - _SHOWN_GREY) ** -self.shoulder - 1
        return -np.expm1(np.log1p(stretch * above_flare**self.contrast) / -self.shoulder)

    @cached_property
    def _looked_up(self) -> Curve:
        return _tabulated(self.curve, _BRIGHTEST)

    def render(self, light: Planes, stops: float = 0.0) -> Planes:
        """sRGB planes (3, H, W) in 0..1 of light in the working space, with `stops` more exposure.

        The curve moves a pixel's highest and lowest channel, and the third keeps its place between them. That keeps
        hue, and lets a bright colour run to white.
        """
        return self._render(light, stops, self._looked_up)

    def render_sample(self, light: Planes) -> Planes:
        """The same for too few pixels to be worth a table."""
        return self._render(light, 0, self.curve)

    def _render(self, light: Planes, stops: float, curve: Curve) -> Planes:
        light = light * np.float32(2 ** (self.exposure + stops))
        low, high = light.clip(0, _BRIGHTEST, out=light).min(0), light.max(0)
        shown_low = curve(low + _BLEED * (high - low) * (high - 1).clip(0, 1))
        light -= low
        light *= (curve(high) - shown_low) / (high - low + 1e-9)
        light += shown_low
        saturate = self.saturation * np.eye(3) + (1 - self.saturation) * _LUMINANCE
        shown = mix(saturate @ TO_SRGB, light)
        return _encoder()(shown.clip(0, 1, out=shown))
