"""Swift, the default model: the look is decided on a thumbnail, and the pixels are cleaned locally.

`Tone` turns the thumbnail into a grid of curves. `relight` and `Detail` are purely local, so a picture of any size can
be processed in tiles with no seam.
"""

from typing import NamedTuple

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks.blocks import ChannelNorm, HDFBlock, Residual, conv, double_size, pad_to_multiple, zeroed
from midtone.networks.curves import CURVE, centres, relight, sample_grids
from midtone.pixels.thumbnails import THUMBNAIL

HINTS = 8
_ONE_MORE_CHANNEL = (0, 0, 0, 0, 0, 1)


class SwiftSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    widths: tuple[int, int, int] = (16, 32, 64)
    """Of `Detail` at 1/2, 1/4 and 1/8 size."""
    hidden: tuple[int, int, int, int] = (24, 32, 40, 32)
    """Inside its residual blocks: the encoder's, the two at the bottom, and the decoder's."""


class Grids(NamedTuple):
    """What `Tone` decides."""

    curves: Tensor
    """(B, CURVE, 16, 16)."""
    guide: Tensor
    """(B, 3 + HINTS, 16, 16): the gain and some learned hints, for `Detail`."""
    matrix: Tensor
    """(B, 3, 3)."""


class Tone(nn.Module):
    def __init__(self, width: int = 64, depth: int = 2) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            conv(9, 24, stride=2), nn.ReLU(), conv(24, 48, stride=2), nn.ReLU(), Residual(48), conv(48, width, stride=2)
        )
        self.fine = nn.Sequential(*(HDFBlock(width) for _ in range(depth)))
        self.coarse = nn.Sequential(
            conv(width, 2 * width, stride=2), *(HDFBlock(2 * width) for _ in range(depth)), ChannelNorm(2 * width)
        )
        self.summary = nn.Sequential(nn.Linear(4 * width + 6, 2 * width), nn.GELU(), nn.Dropout(0.1))
        self.whole = nn.Linear(2 * width, CURVE + 9)
        self.lift = conv(2 * width, width, 1)
        self.merge = nn.Sequential(HDFBlock(width), ChannelNorm(width))
        self.local = conv(width, CURVE + HINTS, 1)
        zeroed(self.whole, self.local)

    def forward(self, thumbnail: Tensor) -> Grids:
        mean = thumbnail.mean((2, 3), keepdim=True) + 0.004
        log = (thumbnail + 0.004).log()
        views = [2 * thumbnail - 1, log / 2 + 1, (thumbnail / mean.mean(1, keepdim=True)).clamp(max=6) - 1]
        fine = self.fine(self.stem(torch.cat(views, 1)))
        coarse = self.coarse(fine)
        statistics = [coarse.mean((2, 3)), coarse.amax((2, 3)), mean.log().flatten(1) + 1, log.mean((2, 3)) + 1]
        summary = self.summary(torch.cat(statistics, 1))
        merged = self.merge(fine + F.interpolate(self.lift(coarse + summary[..., None, None]), scale_factor=2))
        with torch.autocast(thumbnail.device.type, enabled=False):
            return self._decode(self.whole(summary.float()), self.local(merged.float()))

    @staticmethod
    def _decode(whole: Tensor, local: Tensor) -> Grids:
        raw = whole[:, :CURVE, None, None] + 0.25 * local[:, :CURVE]
        colours, slopes = raw[:, :15].unflatten(1, (5, 3)), raw[:, 15:]
        shared = colours.mean(2, keepdim=True)
        colours = shared + 0.3 * (colours - shared)  # brightness moves more freely than colour
        return Grids(
            curves=torch.cat([4 * colours[:, 0], 0.3 * colours[:, 1:].flatten(1, 2), 4 * slopes], 1),
            guide=torch.cat([2 * colours[:, 0], local[:, CURVE:]], 1),
            matrix=torch.eye(3, device=whole.device) + 0.1 * whole[:, CURVE:].view(-1, 3, 3),
        )


class Detail(nn.Module):
    """A U-Net at 1/2, 1/4 and 1/8 size that removes the noise which the gain exposed. Sides are multiples of 8."""

    def __init__(self, settings: SwiftSettings) -> None:
        super().__init__()
        half, quarter, eighth = settings.widths
        encode, *bottom, decode = settings.hidden
        self.enter = conv(12, half)
        self.down1, self.guide = nn.Conv2d(half, quarter, 2, 2), conv(3 + HINTS, quarter, 1)
        self.encode, self.down2 = Residual(quarter, encode), nn.Conv2d(quarter, eighth, 2, 2)
        self.bottom = nn.Sequential(*(Residual(eighth, hidden) for hidden in bottom))
        self.up2, self.decode = conv(eighth, quarter, 1), Residual(quarter, decode)
        self.up1, self.mix = conv(quarter, 4 * half, 1), conv(half, half)
        self.leave = conv(half, 12)
        zeroed(self.leave)

    def forward(self, toned: Tensor, guide: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """Return what to add to `toned`, which lies at `rows` and `columns` of the picture."""
        with torch.autocast(toned.device.type, enabled=False):
            # A twelfth channel of zeros lets ONNX Runtime keep its blocked layout through the whole network.
            rows, columns = (axis.unflatten(1, (-1, 4)).mean(2) for axis in (rows, columns))
            [guide] = sample_grids([F.pad(guide, _ONE_MORE_CHANNEL)], rows, columns)
        guided = F.conv2d(guide, F.pad(self.guide.weight, _ONE_MORE_CHANNEL), self.guide.bias)
        # This is `enter` on the unshuffled 4 * toned - 2, with the shuffle and the scale moved into the weights.
        half = F.conv2d(toned - 0.5, 4 * F.pixel_shuffle(self.enter.weight, 2), self.enter.bias, stride=2, padding=2)
        quarter = self.encode(self.down1(F.relu(half)) + guided)
        eighth = self.bottom(self.down2(quarter))
        quarter = self.decode(quarter + F.interpolate(self.up2(eighth), scale_factor=2))
        half = half + double_size(self.up1(quarter))
        half = half + F.relu(self.mix(half))
        return double_size(F.conv2d(half, self.leave.weight / 4, self.leave.get_parameter("bias") / 4, padding=1))


class Swift(nn.Module):
    def __init__(self, settings: SwiftSettings) -> None:
        super().__init__()
        self.tone, self.detail = Tone(), Detail(settings)

    def render(self, tile: Tensor, grids: Grids, rows: Tensor, columns: Tensor) -> Tensor:
        """Correct a tile that lies at `rows` and `columns` of the picture that gave `grids`."""
        with torch.autocast(tile.device.type, enabled=False):
            toned = relight(tile, grids.curves, grids.matrix, rows, columns)
        return toned + self.detail(toned, grids.guide, rows, columns)

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[-2:]
        grids = self.tone(F.adaptive_avg_pool2d(image, THUMBNAIL))
        padded = pad_to_multiple(image, 8)
        rows, columns = centres(padded.shape[-2], height, image), centres(padded.shape[-1], width, image)
        return self.render(padded, grids, rows, columns)[..., :height, :width]
