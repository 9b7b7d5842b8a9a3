"""Turns a range of brightness into curves that bring a photo there. Nothing here is learned.

A photo inside the range is left exactly as it is, and any other is brought to the range's nearer end. That makes the
result continuous and rising in the exposure, and makes a second fix a small one, as long as the range holds still.
"""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.image.ranges import ramp
from midtone.networks.grid.curves import (
    brightest_channel,
    gain,
    gain_terms,
    lift,
    log_gain,
    luma,
)
from midtone.networks.tiled import centres, sample_grids

_TOP = 1.0  # the most log gain at white, with which level 249 stays under 254
_BRIGHTEST = 2.6  # the logit, of level 237, up to which a dim photo's highlights may be stretched
_WHITE = 0.86  # the level that its highlights should reach, or its whites come out grey
_STEEPEST = 40.0  # the most log gain at the top, which must stay finite
_MOST = 4.0  # the most log gain in the body
_MOST_LIT = 2.8  # and in a photo with a lit subject, whose deep shadows are mostly noise
_MOST_AT_NIGHT = 1.5  # and where the lights tower over everything else
_NIGHT = 3.5  # how much darker, as a logit, the rest may stay in a photo that is nearly all black
_HIGHEST = -0.1  # no scene needs a level above this
_BONUS = 0.04  # a plainly dark photo goes this far into the range, about 1 in L*, and a second fix finds it inside
_DARKENING = 0.8
_TOE = 0.055  # with this added, sRGB's levels all scale alike under a change of exposure
_VIVID = 0.2  # a scene of strong colours is bright enough once its brightest channel has this level


def _mean(values: Tensor) -> Tensor:
    return values.mean((2, 3), keepdim=True)


def spread(colour: Tensor) -> Tensor:
    """From the weakest channel to the strongest."""
    return colour.amax(1, keepdim=True) - colour.amin(1, keepdim=True)


class Light(NamedTuple):
    """How a thumbnail is lit. All are (B, 1, 1, 1)."""

    highlight: Tensor
    lit: Tensor
    """1 if something in it is well lit, or is far brighter than the rest; then its black is meant."""
    contrast: Tensor
    """The highlight over the geometric mean."""
    vividness: Tensor
    """The logit of the brightest channel's mean."""

    @classmethod
    def of(cls, thumbnail: Tensor) -> Self:
        peak = brightest_channel(thumbnail)
        highlight = peak.flatten(1).topk(4)[0].mean(1).view(-1, 1, 1, 1)
        contrast = highlight / _mean((peak + 0.002).log()).exp()
        lit = ramp(highlight, 0.35, 0.65).maximum(ramp(contrast, 8, 16) * ramp(highlight, 0.2, 0.4))
        return cls(highlight, lit, contrast, _mean(peak).logit(1e-3))

    @property
    def dim(self) -> Tensor:
        """1 if even its highlights are dark."""
        return 1 - ramp(self.highlight, 0.4, 0.8)

    @property
    def most_gain(self) -> Tensor:
        most = _MOST_LIT + ramp(self.contrast, 15, 24) * (_MOST_AT_NIGHT - _MOST_LIT)
        return _MOST + self.lit * (most - _MOST)

    @property
    def floor(self) -> Tensor:
        """The level under which nothing is lifted."""
        return self.lit * (0.008 + 0.01 * self.highlight)


def _visible_level(grey: Tensor, weight: Tensor) -> Tensor:
    mean = (_mean(grey * weight) + 1e-5) / (_mean(weight) + 1e-4)
    return ((mean + 1e-3) / (1.001 - mean)).log()


def _level_above_black(grey: Tensor, peak: Tensor, floor: Tensor) -> Tensor:
    visible = ramp(peak / (floor + 1e-5), 0.1, 1.9)
    return _visible_level(grey, visible) + _NIGHT * (1 - _mean(visible)).square()


def _unburnt(grey: Tensor, highlight: Tensor) -> Tensor:
    return 1 - 0.85 * ramp(highlight, 0.8, 0.92) * ramp(grey / (highlight + 1e-3), 0.85, 1.0)


def levels(thumbnail: Tensor, light: Light) -> Tensor:
    """(B, 2, 1, 1): the logit of the mean luma without the black, which cannot rise, and without the burnt white."""
    grey = luma(thumbnail)
    above = _level_above_black(grey, brightest_channel(thumbnail), light.floor)
    return torch.cat([above, _visible_level(grey, _unburnt(grey, light.highlight))], 1)


def doubt(thumbnail: Tensor, light: Light) -> Tensor:
    """How far, as a logit, to lower the lower bound; or to raise it, if negative.

    An evenly lit photo may be meant to be low in key, and to brighten it is worse than to stop short. One whose
    highlights tower over the rest was exposed for them. A longer exposure loses in contrast what it gains in burnt
    area, so their sum holds still, and a darker frame does not overtake a brighter one. A strong cast means lamps, and
    a mood to keep.
    """
    peak = brightest_channel(thumbnail)
    contrast, burnt = (light.highlight + _TOE).log() - _mean((peak + _TOE).log()), _mean(ramp(peak, 0.9, 0.99))
    towering = ((contrast + 1.85 * burnt.sqrt() - 1.1) / 0.82).clamp(0, 1)
    shadows, lights = _mean((thumbnail + 0.01).log()), _mean((thumbnail + 0.004).square()).log() / 2
    lamplit = ramp(spread(shadows), 0.4, 0.75).maximum(ramp(spread(lights), 0.3, 0.6))
    return 0.21 - 0.54 * towering * (1 - lamplit)


def level_at_white(level: Tensor, light: Light) -> Tensor:
    """The level under the plain gain that makes the highlights white. Room above them leaves no doubt of a mistake."""
    return (level.sigmoid() * _WHITE / (light.highlight + 1e-3)).logit(1e-3)


def shortfall(bounds: Tensor, now: Tensor, light: Light) -> Tensor:
    """How far the levels must move to reach the bounds. Darkening stops short, so a brighter frame keeps its lead."""
    lowest, highest = bounds.split(1, dim=1)
    lowest = lowest.clamp(max=_HIGHEST)
    up = F.relu((lowest - now[:, :1]).minimum(_VIVID - light.vividness))
    up = up + _BONUS * ramp(up, 0.2, 0.8)
    return up - _DARKENING * F.relu(now[:, 1:] - highest.maximum(lowest))


def _limit(curves: Tensor, light: Light) -> Tensor:
    """Keep highlights from clipping, the gain within what the signal can bear, and every curve rising."""
    toe, body, top = curves.clamp(min=-2.5).split(1, dim=1)
    body = body.minimum(light.most_gain)
    # Where nothing comes near white, the top may stretch the highlights as a longer exposure would.
    room = body + (_BRIGHTEST - light.highlight.logit(1e-3) - body) / (light.highlight + 1e-3)
    top = top.minimum(_TOP + light.dim * F.relu(room - _TOP))
    body = body.minimum(top + 3)
    return torch.cat([toe.minimum(light.most_gain).minimum(body + 1.5), body, top], 1)


def _stretch(curves: Tensor, white: Tensor, knee: Tensor, light: Light) -> Tensor:
    """Bend the curves up until they bring the highlights to the logit `white`.

    What is added starts flat at black, so that the whole is close to a plain gain. A flat scene has no white to find.
    """
    toe, body, top = curves.split(1, dim=1)
    peak = light.highlight + 1e-3
    reached = peak.logit(1e-3) + log_gain(gain_terms(curves, knee), knee, peak)
    slope = light.dim * ramp(light.contrast, 1.12, 1.48) * F.relu(white - reached) * (peak + knee) / (peak * peak)
    slope = slope.minimum(F.relu(_STEEPEST - top)) / (1 + knee)
    return torch.cat([toe, body - slope * knee, top + slope], 1)


def reach(thumbnail: Tensor, shape: Tensor, move: Tensor, knees: Tensor, light: Light) -> Tensor:
    """Scale the curves' shape until they move the thumbnail's level by `move`."""
    small = F.avg_pool2d(thumbnail, 2)
    place = centres(small.shape[-1], small.shape[-1], small)
    planes = torch.cat([luma(small), brightest_channel(small)], 1)
    unburnt = _unburnt(planes[:, :1], light.highlight)

    def level(planes: Tensor) -> Tensor:
        grey, peak = planes.split(1, dim=1)
        return torch.where(move > 0, _level_above_black(grey, peak, light.floor), _visible_level(grey, unburnt))

    before = level(planes)
    # The highlights rise as much as the mean does, until they are white.
    white = (light.highlight * (before + move).sigmoid() / before.sigmoid()).clamp(max=_WHITE).logit(1e-3)
    white, scale = torch.where(move > 0, white, -20), torch.full_like(move, 1.3)

    def curves(scale: Tensor) -> Tensor:
        return _stretch(_limit(shape * scale * move, light), white, knees[:, :1], light)

    def moved(curves: Tensor) -> Tensor:
        terms = sample_grids(gain_terms(curves, knees), place, place)
        return level(lift(planes, gain(terms, knees, planes[:, 1:]))) - before

    for _ in range(3):
        scale = (scale * (move.abs() + 1e-3) / (F.relu(moved(curves(scale)) * move.sign()) + 1e-3)).clamp(0.3, 4.0)
    found = curves(scale)
    return found - F.relu(moved(found) - move) * (move > 0)  # the stretch alone may carry it too far
