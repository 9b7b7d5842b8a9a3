"""A larger `Tone` with no guards: its curves may lift black, clip white and mix the colours.

That fits the references of one data set more closely, and is not to be trusted with a folder of photos.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks.blocks import ChannelNorm, Residual, conv, zeroed
from midtone.networks.fast.matrix_dft import exportable_block
from midtone.networks.grid.curves import brightest_channel, lift
from midtone.networks.grid.tone import Grids
from midtone.networks.tiled import sample_grids

_CURVE = 17  # for each colour a log gain and four Bézier offsets, then two slopes of the gain against brightness
_HINTS = 8  # further channels of the grid, read by Detail alone


class FreeTone(nn.Module):
    guides = 3 + _HINTS + 1

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            conv(9, 24, stride=2), nn.ReLU(), conv(24, 48, stride=2), nn.ReLU(), Residual(48), conv(48, width, stride=2)
        )
        self.fine = nn.Sequential(exportable_block(width), exportable_block(width))
        self.coarse = nn.Sequential(
            conv(width, 2 * width, stride=2),
            exportable_block(2 * width),
            exportable_block(2 * width),
            ChannelNorm(2 * width),
        )
        self.summary = nn.Sequential(nn.Linear(4 * width + 6, 2 * width), nn.GELU(), nn.Dropout(0.1))
        self.whole = nn.Linear(2 * width, _CURVE + 9)
        self.lift = conv(2 * width, width, 1)
        self.merge = nn.Sequential(exportable_block(width), ChannelNorm(width))
        self.local = conv(width, _CURVE + _HINTS, 1)
        zeroed(self.whole, self.local)

    def forward(self, thumbnail: Tensor) -> Grids:
        """Here the curves end with the hints, and the colour is a matrix less the identity."""
        mean = thumbnail.mean((2, 3), keepdim=True) + 0.004
        log = (thumbnail + 0.004).log()
        views = [2 * thumbnail - 1, log / 2 + 1, (thumbnail / mean.mean(1, keepdim=True)).clamp(max=6) - 1]
        fine = self.fine(self.stem(torch.cat(views, 1)))
        coarse = self.coarse(fine)
        statistics = [coarse.mean((2, 3)), coarse.amax((2, 3)), mean.log().flatten(1) + 1, log.mean((2, 3)) + 1]
        summary = self.summary(torch.cat(statistics, 1))
        merged = self.merge(fine + F.interpolate(self.lift(coarse + summary[..., None, None]), scale_factor=2))
        whole, local = self.whole(summary)[..., None, None], self.local(merged)
        raw = whole[:, :_CURVE] + 0.25 * local[:, :_CURVE]
        colours, slopes = raw[:, :15].unflatten(1, (5, 3)), raw[:, 15:]
        shared = colours.mean(2, keepdim=True)
        colours = shared + 0.3 * (colours - shared)  # brightness moves more freely than colour
        curves = torch.cat([4 * colours[:, 0], 0.3 * colours[:, 1:].flatten(1, 2), 4 * slopes, local[:, _CURVE:]], 1)
        return Grids(curves, 0.1 * whole[:, _CURVE:], torch.full_like(mean[:, :1], 0.25), torch.ones_like(mean[:, :1]))

    @staticmethod
    def relight(image: Tensor, curves: Tensor, colour: Tensor, knees: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """Gain with a soft shoulder, a cubic contrast curve, then the colour matrix."""
        log_gain, p0, p1, p2, p3, slopes = curves[:, :_CURVE].split(3, dim=1)
        powers = [p0, 1 + 3 * (p1 - p0), 3 * (p0 - 2 * p1 + p2), p3 - p0 + 3 * (p1 - p2)]
        log_gain, bend, slope, *powers = sample_grids([log_gain, slopes[:, :1], slopes[:, 1:], *powers], rows, columns)
        peak = brightest_channel(image)
        z = lift(image, (log_gain + (bend / (peak + knees) + slope) * peak).exp())
        curved = powers[0] + z * (powers[1] + z * (powers[2] + z * powers[3]))
        return curved + (colour.reshape(-1, 3, 3) @ curved.flatten(2)).view(image.shape)

    @staticmethod
    def guide(curves: Tensor, knees: Tensor) -> Tensor:
        # ONNX Runtime keeps its blocked layout only for a multiple of four channels.
        return torch.cat([curves[:, :3] / 2, curves[:, _CURVE:], torch.zeros_like(curves[:, :1])], 1)
