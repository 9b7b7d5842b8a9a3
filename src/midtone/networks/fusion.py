"""Networks that fuse a bracket (B, N, 3, H, W) into a picture. Neither the frames' number nor their order matters.

Both are built on HDFformer's Image Fusion Block. `SwiftFusion` runs it on reduced frames, to weigh each band of their
pyramids. `FusingHDFformer` is the paper's: it weighs the pixels, and the corrector repairs what that leaves.
"""

import math
from itertools import pairwise
from typing import Annotated, NamedTuple

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.image.blending import LEVELS, fusion_step
from midtone.image.ranges import ramp
from midtone.networks.blocks import Width, conv, pad_to_multiple, zeroed
from midtone.networks.grid.curves import brightest_channel, luma
from midtone.networks.hdfformer import HDFformer, HDFformerSettings

Widths = Annotated[tuple[Width, ...], msgspec.Meta(min_length=1, max_length=8)]

_KNEE, _CEILING = 0.88, 1.02  # the highlight roll-off starts at the first level, and tends to the second
_PEAK_TARGET = 0.53  # the mean brightest channel towards which a scene of one strong colour is darkened


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


def _by_frame(x: Tensor, frames: Tensor) -> Tensor:
    """(B x N, C, H, W) to (B, N, C, H, W)."""
    return x.reshape(frames.shape[0], frames.shape[1], *x.shape[1:])


class _CrossFrameMax(nn.Module):
    """Adds to each frame's features a projection of the maximum over all frames, which ignores order and repeats."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.others = conv(width, width, 1)

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        x = _by_frame(x, frames)
        return F.relu(x + self.others(x.amax(1))[:, None]).flatten(0, 1)


class FusionBlock(nn.Module):
    """The Image Fusion Block (section 3.3) without equation 10's last convolution, with one scale for each width."""

    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.enter = conv(inputs, widths[0])
        self.downs = nn.ModuleList(conv(2 * fine, coarse) for fine, coarse in pairwise(widths))
        self.exchanges = nn.ModuleList(map(_CrossFrameMax, widths))
        self.whole = conv(widths[-1], widths[-1], 1)
        self.ups = nn.ModuleList(conv(coarse + fine, fine) for fine, coarse in pairwise(widths))

    def forward(self, views: Tensor) -> list[Tensor]:
        """From (B, N, C, H, W) to features (B x N, width, H, W) at each scale, finest first."""
        skips = [self.exchanges[0](self.enter(views.flatten(0, 1)), views)]  # eq. 8
        for down, exchange in zip(self.downs, list(self.exchanges)[1:], strict=True):
            pooled = torch.cat([F.avg_pool2d(skips[-1], 2), F.max_pool2d(skips[-1], 2)], 1)  # eq. 9
            skips.append(exchange(down(pooled), views))
        features = [skips[-1] + self.whole(skips[-1].mean((2, 3), keepdim=True))]
        for up, skip in zip(reversed(self.ups), skips[-2::-1], strict=True):
            features.insert(0, F.leaky_relu(up(torch.cat([_doubled(features[0]), skip], 1)), 0.1))  # eq. 10
        return features


class SwiftFusionSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The number of channels of the Image Fusion Block."""

    width: Width = 16


class Blend(NamedTuple):
    """The fused picture is the frames times `weights`, summed, plus `offset`, both enlarged bilinearly."""

    weights: Tensor
    offset: Tensor


def _box_blur(x: Tensor) -> Tensor:
    """A 3x3 mean. As sums of slices it takes a third of the time of pooling."""
    x = F.pad(x, (1, 1, 1, 1), mode="replicate")
    x = x[:, :, :-2] + x[:, :, 1:-1] + x[:, :, 2:]
    return (x[..., :-2] + x[..., 1:-1] + x[..., 2:]) / 9


def _halved(x: Tensor) -> Tensor:
    """The taps 1, 3, 3, 1, which are the transpose of bilinear doubling."""
    x = F.pad(x, (1, 1, 1, 1), mode="replicate")
    x = x[:, :, :-2:2] + 3 * (x[:, :, 1:-1:2] + x[:, :, 2::2]) + x[:, :, 3::2]
    return (x[..., :-2:2] + 3 * (x[..., 1:-1:2] + x[..., 2::2]) + x[..., 3::2]) / 64


def _highlight_rolloff(image: Tensor) -> tuple[Tensor, Tensor]:
    """Factors for the picture and for its detail that keep the brightest channel under white, and so keep the hue.

    Summed bands can overshoot. And a scene of one strong colour, as under sodium lamps, clips long before its luma
    does.
    """
    peak = brightest_channel(image).clamp(min=0.01)
    level, grey = (plane.mean((2, 3), keepdim=True).clamp(0.01, 0.9) for plane in (peak, luma(image)))
    power = ramp(level - grey, 0.09, 0.16) * F.relu(math.log(_PEAK_TARGET) / level.log() - 1).clamp(max=1)
    darkening = (power * peak.clamp(max=1).log()).exp()
    peak = (darkening * peak).clamp(min=_KNEE)
    excess = (peak - _KNEE) / (_CEILING - _KNEE)
    shoulder = (_KNEE + (_CEILING - _KNEE) * excess / (1 + excess)) / peak
    return darkening * shoulder, (darkening * (1 + power)).clamp(max=1) * shoulder**3


class SwiftFusion(nn.Module):
    """Each band of the reduced frames' grey pyramids gets its own weights, as does the detail that reducing lost."""

    def __init__(self, settings: SwiftFusionSettings) -> None:
        super().__init__()
        widths = (settings.width * 3 // 4, *[settings.width] * (LEVELS - 2))
        self.block = FusionBlock(6, widths)
        # For the detail, and then each level: a logit, a gain, and how much the frame's own contrast counts.
        self.heads = nn.ModuleList(conv(width, 3, 1) for width in (widths[0], widths[0], *widths))
        self.shift, self.colour = conv(widths[-1], 1, 1), conv(widths[0], 2, 1)
        self.room = nn.Parameter(torch.full((LEVELS - 1, 2), 0.03))
        zeroed(*self.heads, self.shift, self.colour)

    def _weights(self, head: Tensor, contrast: Tensor, frames: Tensor) -> Tensor:
        logit, gain, contrast_weight = _by_frame(head.float(), frames).split(1, dim=2)
        shares = (4 * logit + (1 + 2 * contrast_weight) * _by_frame(contrast, frames)).softmax(1)
        return shares * (1 + 0.3 * gain.tanh())

    def _colour(self, grey: Tensor, frames: Tensor, features: Tensor) -> Tensor:
        """Colour is chosen pixel by pixel, so it cannot bleed, and from frames with no channel clipped."""
        images = frames.flatten(0, 1)
        greys, peaks = (_by_frame(plane, frames) for plane in (luma(images), brightest_channel(images)))
        logit, gain = _by_frame(_doubled(self.colour(features)).float(), frames).tanh().split(1, dim=2)
        ratio = (grey.clamp(min=0)[:, None] + 0.04) / (greys + 0.04)
        logits = 2 * logit - 2 * ratio.log().square()
        colours = (1 + 0.4 * gain) * ratio.clamp(max=3) ** 0.6 * (frames - greys)
        unclipped, nearest = (
            (each.softmax(1) * colours).sum(1) for each in (logits - 8 * ramp(peaks, 0.88, 0.99), logits)
        )
        # A much darker frame has the true hue but less chroma, so take the chroma from the nearest exposure.
        weak, strong = (each.square().sum(1, keepdim=True) + 1e-4 for each in (unclipped, nearest))
        return unclipped * (strong / weak).sqrt().clamp(1.0, 2.5)

    def _features(self, frames: Tensor, contrast: Tensor) -> list[Tensor]:
        half, finest = F.avg_pool2d(frames.flatten(0, 1), 2), _by_frame(F.avg_pool2d(contrast, 2), frames)
        views = [4 * luma(half) - 2, 4 * brightest_channel(half) - 2, 2 - 4 * brightest_channel(1 - half)]
        views += [(luma(half) + 0.01).log() + 1, finest.flatten(0, 1) / 2 + 2]
        views.append((finest - finest.amax(1, keepdim=True)).flatten(0, 1))
        return self.block(_by_frame(torch.cat(views, 1), frames))

    def blend(self, frames: Tensor) -> Blend:
        """The blend of reduced frames (B, N, 3, H, W) in 0..1, whose sides divide by 2 ** (LEVELS - 1)."""
        greys = [luma(frames.flatten(0, 1))]
        for _ in range(LEVELS - 1):
            greys.append(_halved(greys[-1]))
        bands = [fine - _doubled(coarse) for fine, coarse in pairwise(greys)]
        contrasts = [(_box_blur(_box_blur(band.square())) + 2e-6).log() / 2 for band in bands]
        features = self._features(frames, contrasts[0])
        detail, *heads = (head(x) for head, x in zip(self.heads, [features[0], features[0], *features], strict=True))
        heads[0] = _doubled(heads[0])

        exposure = -12.5 * (greys[-1] - 0.5).square()  # Mertens's well-exposedness, as a starting point
        grey = (self._weights(heads[-1], exposure, frames) * _by_frame(greys[-1], frames)).sum(1)
        grey = grey + 0.3 * self.shift(_by_frame(features[-1], frames).amax(1)).float()
        for head, contrast, band, room in zip(heads[-2::-1], contrasts[::-1], bands[::-1], self.room, strict=True):
            # Compress levels near white and black, to leave room for the finer bands.
            above, below = (grey - 0.55).clamp(0.0, 0.6), (0.35 - grey).clamp(0.0, 0.5)
            grey = grey - 3 * (room[0] * above.square() - room[1] * below.square())
            grey = _doubled(grey) + (self._weights(head, contrast, frames) * _by_frame(band, frames)).sum(1)
        fused = grey + self._colour(grey, frames, features[0])
        dimming, softening = _highlight_rolloff(fused)
        weights = self._weights(_doubled(detail), contrasts[0], frames) * softening[:, None]
        return Blend(weights[:, :, 0], fused * dimming - (weights * frames).sum(1))

    def forward(self, frames: Tensor) -> Tensor:
        height, width = frames.shape[-2:]
        step = fusion_step((height, width))
        reduced = F.avg_pool2d(pad_to_multiple(frames.flatten(0, 1), step), step)
        blend = self.blend(_by_frame(pad_to_multiple(reduced, 2 ** (LEVELS - 1)), frames))
        weights, offset = (F.interpolate(x, scale_factor=step, mode="bilinear")[..., :height, :width] for x in blend)
        return (weights[:, :, None] * frames).sum(1) + offset


class FusingHDFformerSettings(HDFformerSettings, frozen=True):
    """The corrector's settings, and those of the Image Fusion Block."""

    fusion_widths: Widths = (16, 16)
    """The paper's block pools once."""
    attention_side: Annotated[int, msgspec.Meta(ge=0)] = 0
    """Above 0, the attention is computed with the long side reduced to this, and enlarged."""


class FusingHDFformer(HDFformer):
    """HDFformer behind its Image Fusion Block, from sRGB (B, N, 3, H, W) in 0..1 to (B, 3, H, W).

    >>> FusingHDFformer(FusingHDFformerSettings())(torch.rand(1, 2, 3, 32, 48)).shape
    torch.Size([1, 3, 32, 48])
    """

    def __init__(self, settings: FusingHDFformerSettings) -> None:
        super().__init__(settings)
        self.side, self.block = settings.attention_side, FusionBlock(3, settings.fusion_widths)
        self.attention = conv(settings.fusion_widths[0], 1)
        zeroed(self.attention)

    def initial(self, frames: Tensor) -> Tensor:
        """The initial fused image (B, 3, H, W) of equation 11. The attention is a softmax over the frames."""
        reduced, size = frames.flatten(0, 1), frames.shape[-2:]
        if 0 < self.side < max(size):
            reduced = F.interpolate(reduced, [max(1, side * self.side // max(size)) for side in size], mode="area")
        padded = pad_to_multiple(4 * reduced - 2, 2 ** len(self.block.downs))
        logits = self.attention(self.block(_by_frame(padded, frames))[0])[..., : reduced.shape[-2], : reduced.shape[-1]]
        attention = _by_frame(4 * logits.float(), frames).softmax(1)
        pairs = zip(attention.unbind(1), frames.unbind(1), strict=True)
        return sum((F.interpolate(share, size, mode="bilinear") * frame for share, frame in pairs), frames.new_zeros(1))

    def forward(self, frames: Tensor) -> Tensor:
        return super().forward(self.initial(frames))
