"""HDFformer (Shang et al.): a U-shaped restorer for each level of a Laplacian pyramid, coarse to fine."""

from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks import pyramid
from midtone.networks.blocks import BlockSettings, HDFBlock, Residual, Width, conv, pad_to_multiple, zeroed

Kind = Literal["transformer", "unet"]


class HDFformerSettings(BlockSettings, frozen=True):
    """The defaults are the paper's text, and the best row of its table 7."""

    restorers: Annotated[tuple[Kind, ...], msgspec.Meta(min_length=1, max_length=6)] = (
        "transformer",
        "transformer",
        "transformer",
        "unet",
    )
    """One for each level, coarsest first. A single one means no pyramid."""
    widths: tuple[Width, ...] = (32, 16, 16, 16)
    gain: bool = False
    """Restorers read 12 derived channels, and scale their band by a gain that the next level inherits."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.widths) != len(self.restorers):
            raise ValueError(f"`widths` needs one entry for each of the {len(self.restorers)} `restorers`")


class Restorer(nn.Module):
    """A U-Net at full, half and quarter size. Untrained, it returns `base + band`."""

    def __init__(self, width: int, kind: Kind, settings: HDFformerSettings) -> None:
        super().__init__()

        def block(width: int, shifted: bool = False) -> nn.Module:
            return HDFBlock(width, settings, shifted) if kind == "transformer" else Residual(width)

        self.gain = settings.gain
        self.enter = conv(12 if self.gain else 3, width)
        self.encode1, self.down1 = block(width), nn.Conv2d(width, 2 * width, 2, 2)
        self.encode2, self.down2 = block(2 * width), nn.Conv2d(2 * width, 4 * width, 2, 2)
        self.bottom = block(4 * width)
        self.up2, self.decode2 = conv(4 * width, 8 * width, 1), block(2 * width, shifted=True)
        self.up1, self.decode1 = conv(2 * width, 4 * width, 1), block(width, shifted=True)
        self.leave = conv(width, 6 if self.gain else 3)
        zeroed(self.leave)

    def _predict(self, views: Tensor) -> Tensor:
        one = self.encode1(self.enter(views))
        two = self.encode2(self.down1(one))
        two = self.decode2(two + F.pixel_shuffle(self.up2(self.bottom(self.down2(two))), 2))
        one = self.decode1(one + F.pixel_shuffle(self.up1(two), 2))
        return self.leave(one).float()

    def forward(self, base: Tensor, band: Tensor, source: Tensor, inherited: Tensor) -> tuple[Tensor, Tensor]:
        """Restore one level from the coarser level's result and log gain. Return this level's."""
        if not self.gain:
            return base + band + self._predict(base + band), inherited
        views = [2 * base - 1, 4 * band * inherited.exp(), (source + 0.004).log() / 2 + 1, inherited / 2]
        change, residual = self._predict(torch.cat(views, 1)).chunk(2, dim=1)
        log_gain = (inherited + 0.5 * change).clamp(-4, 5)
        return base + band * log_gain.exp() + 0.1 * residual, log_gain


class HDFformer(nn.Module):
    def __init__(self, settings: HDFformerSettings) -> None:
        super().__init__()
        plan = zip(settings.widths, settings.restorers, strict=True)
        self.restorers = nn.ModuleList(Restorer(width, kind, settings) for width, kind in plan)
        self.multiple = 2 ** (len(self.restorers) + 1)

    def levels(self, image: Tensor) -> list[Tensor]:
        """The restored image at each level, coarsest first. Both sides must divide by `multiple`."""
        sources = pyramid.gaussian(image, len(self.restorers))
        base = log_gain = torch.zeros_like(sources[0])
        outputs: list[Tensor] = []
        for restorer, band, source in zip(self.restorers, pyramid.bands(sources), sources, strict=True):
            if outputs:
                base, log_gain = pyramid.up(outputs[-1]), pyramid.up(log_gain)
            output, log_gain = restorer(base, band, source, log_gain)
            outputs.append(output)
        return outputs

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[-2:]
        return self.levels(pad_to_multiple(image, self.multiple))[-1][..., :height, :width]
