"""The grid network: the look is decided on a thumbnail, and the pixels are cleaned locally.

`Tone` turns the thumbnail into a grid of curves. `relight` and `Detail` are purely local, so a picture of any size can
be processed in tiles with no seam.
"""

from typing import Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.image.thumbnails import THUMBNAIL
from midtone.networks.blocks import Residual, Width, conv, double_size, zeroed
from midtone.networks.grid.even_tone import EvenTone, NoDetail
from midtone.networks.grid.free_tone import FreeTone
from midtone.networks.grid.tone import Grids, Tone
from midtone.networks.tiled import TiledNetwork, sample_grids

_TONES: dict[str, type[Tone | FreeTone]] = {"steady": Tone, "free": FreeTone}


class GridSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    tone: Literal["steady", "free", "even"] = "steady"
    tone_width: Width = 48
    mix: Literal[1, 3] = 1
    """The side of the kernel in `Detail`'s last residual block."""
    widths: tuple[Width, Width, Width] = (16, 32, 64)
    """Of `Detail` at 1/2, 1/4 and 1/8 size."""
    hidden: tuple[Width, Width, Width, Width] = (16, 24, 24, 16)
    """Inside its residual blocks: the encoder's, the two at the bottom, and the decoder's."""


class Detail(nn.Module):
    """A U-Net at 1/2, 1/4 and 1/8 size that removes the noise which the gain exposed. Sides are multiples of 8."""

    def __init__(self, settings: GridSettings) -> None:
        super().__init__()
        half, quarter, eighth = settings.widths
        encode, *bottom, decode = settings.hidden
        self.steering = _TONES[settings.tone].guide
        self.enter = nn.Conv2d(3, half, 6, stride=2, padding=2)
        self.down1, self.guide = nn.Conv2d(half, quarter, 2, 2), conv(_TONES[settings.tone].guides, quarter, 1)
        self.encode, self.down2 = Residual(quarter, encode), nn.Conv2d(quarter, eighth, 2, 2)
        self.bottom = nn.Sequential(*(Residual(eighth, hidden) for hidden in bottom))
        self.up2, self.decode = conv(eighth, quarter, 1), Residual(quarter, decode)
        self.up1, self.mix = conv(quarter, 4 * half, 1), conv(half, half, settings.mix)
        self.leave = conv(half, 12)
        zeroed(self.leave)

    def forward(self, toned: Tensor, curves: Tensor, knees: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """Return what to add to `toned`, which lies at `rows` and `columns` of the picture."""
        with torch.autocast(toned.device.type, enabled=False):
            rows, columns = (axis.unflatten(1, (-1, 4)).mean(2) for axis in (rows, columns))
            [guide] = sample_grids([self.steering(curves, knees)], rows, columns)
        # The scales at both ends give the layers values near 1. They are on the weights, where they cost nothing.
        half = F.conv2d(toned - 0.5, 4 * self.enter.weight, self.enter.bias, stride=2, padding=2)
        quarter = self.encode(self.down1(F.relu(half)) + self.guide(guide))
        eighth = self.bottom(self.down2(quarter))
        quarter = self.decode(quarter + F.interpolate(self.up2(eighth), scale_factor=2))
        half = half + double_size(self.up1(quarter))
        half = half + F.relu(self.mix(half))
        return double_size(F.conv2d(half, self.leave.weight / 4, self.leave.get_parameter("bias") / 4, padding=1))


class GridNetwork(TiledNetwork):
    def __init__(self, settings: GridSettings) -> None:
        super().__init__()
        even = settings.tone == "even"
        self.tone = EvenTone() if even else _TONES[settings.tone](settings.tone_width)
        self.detail = NoDetail() if even else Detail(settings)

    def stages(self, tile: Tensor, grids: Grids, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """A tile at `rows` and `columns` of the picture that gave `grids`: after the curves, and after `Detail`."""
        with torch.autocast(tile.device.type, enabled=False):
            toned = self.tone.relight(tile, grids.curves, grids.colour, grids.knees, rows, columns)
        return toned, toned + grids.noise * self.detail(toned, grids.curves, grids.knees, rows, columns)

    def decide(self, image: Tensor, settings: Tensor) -> tuple[Tensor, ...]:
        """The fields of `Grids`. The user's controls are left to Swift."""
        strength, denoise = settings[:2]
        curves, colour, knees, noise = self.tone(F.adaptive_avg_pool2d(image, THUMBNAIL))
        return strength * curves, strength * colour, knees, denoise.clamp(max=1) * (strength * noise).clamp(max=1)

    def render(
        self, tile: Tensor, rows: Tensor, columns: Tensor, parameters: tuple[Tensor, ...], denoise: bool
    ) -> Tensor:
        grids = Grids(*parameters)
        if not denoise:
            return self.tone.relight(tile, grids.curves, grids.colour, grids.knees, rows, columns)
        with self.half_precision(tile):
            return self.stages(tile, grids, rows, columns)[1].float()
