"""Synthesises exposure errors in good photos, through a random camera response. Images are (B, 3, H, W) in 0..1."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

from midtone.networks.grid.curves import lift, luma
from midtone.research.training.degradations import noise_field
from midtone.research.training.sampling import bernoulli, uniform


def _power(values: Tensor, exponent: Tensor) -> Tensor:
    return values.log().mul_(exponent).exp_()  # several times quicker than pow on a CPU


class CameraResponse(NamedTuple):
    """A response curve: a gamma with a toe, and a shoulder."""

    gamma: Tensor
    toe: Tensor
    shoulder: Tensor

    @classmethod
    def random(cls, like: Tensor) -> Self:
        return cls(uniform(like, 1.9, 2.5), uniform(like, 0.002, 0.14), 2.5 * uniform(like) ** 3)

    @property
    def _black(self) -> Tensor:
        return (self.toe / (1 + self.toe)) ** self.gamma

    def to_linear(self, image: Tensor) -> Tensor:
        """Undo the response: encoded values to linear light."""
        signal = _power((image + self.toe).div_(1 + self.toe), self.gamma).sub_(self._black).div_(1 - self._black)
        return signal / (1 + self.shoulder - self.shoulder * signal)

    def from_linear(self, light: Tensor) -> Tensor:
        """Clip linear light to 0..1 and apply the response."""
        light = light.clamp(0, 1)
        signal = (light * ((1 + self.shoulder) * (1 - self._black))).div_(1 + self.shoulder * light).add_(self._black)
        return _power(signal, 1 / self.gamma).mul_(1 + self.toe).sub_(self.toe)


class ColourJitter(NamedTuple):
    """A change of saturation, gain and highlights under which a photo stays well exposed. It may clip the sky."""

    saturation: Tensor
    gain: Tensor
    glare: Tensor

    @classmethod
    def random(cls, like: Tensor) -> Self:
        gain = 2 ** (uniform(like, -0.3, 0.3) + uniform(like, -0.04, 0.04, 3))
        return cls(uniform(like, 0.75, 1.15), gain, bernoulli(like, 0.12) * uniform(like, 1, 4))

    def apply(self, image: Tensor) -> Tensor:
        grey = luma(image)
        image = torch.lerp(grey, image, self.saturation).add_((grey - 0.5).clamp_(min=0).mul_(self.glare))
        return lift(image.clamp_(0, 1), self.gain)


class Misexposure(NamedTuple):
    """An exposure error for each image: global, uneven, backlit (shadows only) or night (all but one lit spot)."""

    stops: Tensor
    target_stops: Tensor
    """The darkening that the target keeps, so that a night scene stays one."""
    cast: Tensor
    backlight: Tensor
    spot: Tensor
    """(B, 3, 1, 1): the centre of the lit part, and the inverse of its radius."""
    unevenness: Tensor
    wave: Tensor
    noise: Tensor
    shot: Tensor

    @classmethod
    def random(cls, like: Tensor, right: float, over: float) -> Self:
        """Draw errors. `right` and `over` are the shares that are left alone and over-exposed; the rest are dark."""
        kind, light = uniform(like), uniform(like)
        wrong, dark = kind >= right, kind >= right + over
        backlit, night = dark & (light < 0.17), (dark | ~wrong) & (light > 0.87)
        under = torch.where(backlit, uniform(like, -4.5, -1.5), -0.5 - 5 * uniform(like) ** 1.3)
        target_stops = night * uniform(like, -5.5, -3)
        stops = torch.where(
            night,
            target_stops + dark * uniform(like, -3.5, 0),
            torch.where(dark, under, uniform(like, 0.3, 2.5)) * wrong,
        )
        noise = uniform(like, math.log(0.005), math.log(0.045)).exp() * 2 ** (-0.3 * (stops - target_stops))
        return cls(
            stops,
            target_stops,
            cast=uniform(like, -0.05, 0.05, 3) * (stops - target_stops),
            backlight=backlit * uniform(like, 0.6, 1) + night * uniform(like, 1.2, 3.5),
            spot=torch.cat([uniform(like, 0.2, 0.8, 2), night * uniform(like, 2.5, 8)], 1),
            unevenness=(wrong & ~night & bernoulli(like, 0.2)) * uniform(like, 0, 0.3) * stops.abs().clamp(max=4),
            wave=uniform(like, -4, 4, 3),
            noise=(dark & bernoulli(like, 0.75)) * noise,
            shot=uniform(like, 0.5, 1),
        )

    @property
    def well_exposed(self) -> Tensor:
        """(B, 1, 1, 1): true where the input has its target's exposure."""
        return self.stops == self.target_stops

    def apply(
        self, good: Tensor, camera: CameraResponse, rows: Tensor, columns: Tensor, noisy: bool
    ) -> tuple[Tensor, Tensor]:
        """The input and its target. `rows` and `columns` place `good` in the view, so a crop is lit as its view is."""
        y, x = rows[:, None, :, None], columns[:, None, None, :]
        (down, across, phase), (centre_y, centre_x, tightness) = self.wave.split(1, 1), self.spot.split(1, 1)
        spot = (-(((y - centre_y) * tightness) ** 2)).exp() * (-(((x - centre_x) * tightness) ** 2)).exp()
        unlit = 1 - luma(good).square_().mul_(spot).mul_(self.backlight).clamp_(max=1)
        light = camera.to_linear(good)
        target = camera.from_linear(light * (self.target_stops * unlit).exp2_())
        if noisy:
            spread = (self.shot * 5 * light + (1 - self.shot) * 0.3).clamp_(min=0).sqrt_().mul_(self.noise)
            light = light.addcmul_(spread, noise_field(light))
        stops = (down * y + phase + across * x).cos_().mul_(self.unevenness).addcmul_(self.stops, unlit)
        return camera.from_linear(light.mul_(stops.exp2_()).mul_(self.cast.exp2())), target
