"""Swift's first step: decide the look from a thumbnail.

The network names the range of brightness that suits the scene, and the shape of the curves. `exposure` then scales
them. It judges the range on the scene as it would be with its highlights at white, so the range does not depend on the
exposure, and a darker frame cannot overtake a brighter one.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.image.ranges import ramp
from midtone.networks.blocks import ChannelNorm, Residual, conv, zeroed
from midtone.networks.fast.matrix_dft import exportable_block
from midtone.networks.grid.curves import (
    GRID,
    brightest_channel,
    gain_terms,
    log_gain,
    luma,
    relight,
)
from midtone.networks.grid.exposure import Light, doubt, level_at_white, levels, reach, shortfall, spread
from midtone.networks.tiled import centres, sample_grids

_RANKS = (2, 10, 30, 60, 100, 200, 300, 400, 512, 620, 720, 820, 900, 960, 990, 1010, 1020)  # among 32x32 values
_SUMMARY = 96
_COLOUR = 5
_WHITE = 0.95
MURK = 9 / 255  # beside a lit subject, the level at which the colour of lifted shadows is halved


class Grids(NamedTuple):
    """What `Tone` decides."""

    curves: Tensor
    """(B, 3, GRID, GRID): the log gain at the toe, the body and the top."""
    colour: Tensor
    """(B, 6, 1, 1): a log tint for each channel, the loss of saturation, the level at which colour halves, and the
    dimming of white."""
    knees: Tensor
    """(B, 2, 1, 1): the level at which the gain is halfway from the toe to the body, and the floor."""
    noise: Tensor
    """(B, 1, 1, 1): how much of `Detail` is needed, from 0 to 1."""


class Opinion(NamedTuple):
    """What the network makes of a scene."""

    bounds: Tensor
    """(B, 2, 1, 1): the lowest and the highest mean luma that suit it, as logits."""
    shapes: Tensor
    """(B, 6, 8, 8): the knots' shares of the change, for brightening and for darkening."""
    colour: Tensor
    move: Tensor
    """(B, 1, 1, 1): how far the photo is from the bounds."""
    light: Light


def _turn(x: Tensor, k: int, back: bool = False) -> Tensor:
    """The k-th of the eight symmetries of a square."""
    x = x.transpose(2, 3) if k & 4 and not back else x
    x = x.flip([axis for axis in (2, 3) if k >> axis - 2 & 1]) if k & 3 else x
    return x.transpose(2, 3) if k & 4 and back else x


def _felt(curves: Tensor, knees: Tensor) -> Tensor:
    """The log gain at the picture's own level, which is where its noise is."""
    return log_gain(gain_terms(curves, knees), knees[:, :1], knees[:, :1])


class Tone(nn.Module):
    guides = 4
    relight = staticmethod(relight)

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            conv(4, 16, stride=2), nn.ReLU(), conv(16, 32, stride=2), nn.ReLU(), conv(32, width, stride=2)
        )
        self.context = nn.Sequential(exportable_block(width), ChannelNorm(width))
        self.histogram = nn.Sequential(nn.Linear(4 * len(_RANKS) + 10, _SUMMARY), nn.GELU())
        self.summary = nn.Sequential(nn.Dropout(0.1), nn.Linear(2 * width + _SUMMARY, _SUMMARY), nn.GELU())
        self.bounds = nn.Linear(_SUMMARY, 2)
        self.plan = nn.Sequential(nn.Linear(_SUMMARY + 2, width), nn.GELU())
        self.whole = nn.Linear(width, 6 + _COLOUR)
        self.merge, self.local = Residual(width, 16), conv(width, 6, 1)
        zeroed(self.bounds, self.whole, self.local)

    def _statistics(self, scene: Tensor, full: Tensor) -> Tensor:
        light = Light.of(full)
        small = F.avg_pool2d(scene, 2)
        ranked = torch.cat([luma(small), brightest_channel(small)], 1).flatten(2).sort()[0]
        quantiles = torch.cat([ranked[..., rank] for rank in _RANKS], 1)
        brightest = scene.amax((2, 3))
        relative = 2 * quantiles / (brightest.amax(1, keepdim=True) + 0.01) - 1
        colours = [(brightest + 0.05).log() - 1, 3 * (scene.mean((2, 3)) - 1)]
        return torch.cat(
            [
                (quantiles + 0.05).log(),
                relative,
                *colours,
                torch.cat([levels(full, light), 2 * light.highlight - 1, light.lit], 1).flatten(1),
            ],
            1,
        )

    def judge(self, thumbnail: Tensor, symmetries: int = 1, careful: bool = False) -> Opinion:
        """With 8 symmetries the opinion is the mean over every turn and mirroring, and so the same for all of them.

        If `careful`, as it is outside training, the lower bound gives way to `doubt` and to `level_at_white`.
        """
        light = Light.of(thumbnail)
        now = levels(thumbnail, light)
        full = (thumbnail * (_WHITE / (light.highlight + 1e-3)).clamp(min=1)).clamp(max=1)
        seen = thumbnail.maximum(0.6 * light.floor)  # which level the black happened to round to means nothing
        scene = seen / (luma(seen).mean((2, 3), keepdim=True) + 1e-4)
        views = torch.cat([(scene + 0.05).log(), luma(scene).clamp(max=6) - 1], 1)
        views = torch.cat([_turn(views, k) for k in range(symmetries)]).contiguous(memory_format=torch.channels_last)
        features = self.context(self.stem(views))
        histogram = self.histogram(self._statistics(scene, full)).repeat(symmetries, 1)
        summary = self.summary(torch.cat([features.mean((2, 3)), features.amax((2, 3)) / 2, histogram], 1))
        middle, span = self.bounds(summary).float().unflatten(0, (symmetries, -1)).mean(0)[..., None, None].split(1, 1)
        lowest, highest = middle - 0.4, middle + span + 0.2
        if careful:
            lowest = (lowest - doubt(thumbnail, light)).maximum(level_at_white(now[:, :1], light).minimum(highest))
        bounds = torch.cat([lowest, highest], 1)
        move = shortfall(bounds, now, light)
        state = torch.cat([now[:, :1], move.detach()], 1).flatten(1).repeat(symmetries, 1) / 2
        plan = self.plan(torch.cat([summary, state], 1))
        whole = self.whole(plan).float().unflatten(0, (symmetries, -1)).mean(0)[..., None, None]
        local = self.local(self.merge(features + plan[..., None, None])).float().unflatten(0, (symmetries, -1))
        local = torch.stack([_turn(local[k], k, back=True) for k in range(symmetries)]).mean(0)
        shapes = whole[:, :6] + 0.25 * local
        return Opinion(bounds, shapes, whole[:, 6:], move, light)

    def _colour(self, thumbnail: Tensor, opinion: Opinion) -> Tensor:
        up, down = F.relu(opinion.move).tanh(), F.relu(-opinion.move).tanh()
        tint, paler, dimmer = opinion.colour.split((3, 1, 1), dim=1)
        richer = 0.25 * opinion.light.dim  # the shoulder takes colour away, and a dim photo has the room to get it back
        paler = (0.4 + richer) * (paler - 1).sigmoid() - richer
        # A tint may only take away some of the photo's own cast, and a strong cast is also paled.
        cast = (thumbnail.mean((2, 3), keepdim=True) + 0.004).log()
        tint = -2 * (tint.mean(1, keepdim=True) - 1).sigmoid() * cast
        lights = ((thumbnail + 0.004) ** 6).mean((2, 3), keepdim=True).log() / 6  # a warm scene has white lights
        paler = paler + 0.15 * ramp(spread(lights), 0.3, 0.8)
        paler = paler + 0.15 * opinion.light.lit  # shadows beside a light are more coloured than they look
        tint = 0.2 * (up + down) * (tint - tint.mean(1, keepdim=True)).tanh()
        murk = MURK * opinion.light.lit * F.relu(2 * opinion.move).tanh()
        return torch.cat([tint, up * paler, murk, 0.07 * down * dimmer.sigmoid()], 1)

    def decide(self, thumbnail: Tensor, opinion: Opinion) -> Grids:
        move = opinion.move
        knee = (1.5 * brightest_channel(thumbnail).mean((2, 3), keepdim=True)).clamp(0.05, 0.5)
        knees = torch.cat([knee, opinion.light.floor * (move > 0)], 1)
        # Bounded, and with a body of 1 on average, a shape cannot undo the amount that the bounds ask for.
        toe, body, top = torch.where(move > 0, opinion.shapes[:, :3], opinion.shapes[:, 3:]).split(1, dim=1)
        body = body - body.mean((2, 3), keepdim=True)
        shape = torch.cat(
            [
                (0.8 * toe.tanh()).exp(),
                (0.8 * body.tanh()).exp(),
                (1.4 + 8 * opinion.light.dim) * (top - 0.5).sigmoid(),
            ],
            1,
        )
        place = centres(GRID, GRID, thumbnail)
        curves = reach(thumbnail, sample_grids([shape], place, place)[0], move, knees, opinion.light)
        noise = ramp(_felt(curves, knees).amax((2, 3), keepdim=True), 0.25, 0.8)
        return Grids(curves, self._colour(thumbnail, opinion), knees, noise)

    def forward(self, thumbnail: Tensor) -> Grids:
        """`judge` and `decide` work at half the thumbnail's side."""
        half = F.avg_pool2d(thumbnail, 2)
        return self.decide(half, self.judge(half, 8, careful=True))

    @staticmethod
    def guide(curves: Tensor, knees: Tensor) -> Tensor:
        """What `Detail` is told of the gain."""
        top = curves[:, 2:].clamp(max=1)
        return torch.cat([curves[:, :1], _felt(curves, knees), top, knees[:, :1].log().expand_as(top)], 1) / 2
