"""HDFformer (Shang et al.): a U-shaped restorer for each level of a Laplacian pyramid, coarse to fine."""

from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks import pyramid
from midtone.networks.blocks import Residual, Width, conv, pad_to_multiple, zeroed
from midtone.networks.hdfformer_blocks import BlockSettings, HDFBlock

RestorerKind = Literal["transformer", "unet"]


class HDFformerSettings(BlockSettings, frozen=True):
    """The defaults are the paper's text, and the best row of its table 7."""

    restorers: Annotated[tuple[RestorerKind, ...], msgspec.Meta(min_length=1, max_length=6)] = (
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
    """The U-shaped restorer of figure 3, at full, half and quarter size. Untrained, it returns `base + band`."""

    def __init__(self, width: int, kind: RestorerKind, settings: HDFformerSettings) -> None:
        super().__init__()

        def block(width: int, shifted: bool = False) -> nn.Module:
            return HDFBlock(width, settings, shifted) if kind == "transformer" else Residual(width)

        self.gain, self.kind = settings.gain, kind
        self.enter = conv(12 if self.gain else 3, width)
        self.encode1, self.down1 = block(width), nn.Conv2d(width, 2 * width, 2, 2)
        self.encode2, self.down2 = block(2 * width), nn.Conv2d(2 * width, 4 * width, 2, 2)
        self.bottom = block(4 * width)
        self.up2, self.decode2 = conv(4 * width, 8 * width, 1), block(2 * width, shifted=True)
        self.up1, self.decode1 = conv(2 * width, 4 * width, 1), block(width, shifted=True)
        self.leave = conv(width, 6 if self.gain else 3)
        zeroed(self.leave)

    def inputs(self, base: Tensor, band: Tensor, source: Tensor, log_gain: Tensor) -> Tensor:
        """What the U-Net reads: the level as it stands or, with `gain`, all four tensors scaled to about -1..1."""
        if not self.gain:
            return base + band
        return torch.cat([2 * base - 1, 4 * band * log_gain.exp(), (source + 0.004).log() / 2 + 1, log_gain / 2], 1)

    def outputs(self, predicted: Tensor, base: Tensor, band: Tensor, log_gain: Tensor) -> tuple[Tensor, Tensor]:
        """Apply what the U-Net predicted: a residual or, with `gain`, also a change in the band's log gain."""
        if not self.gain:
            return base + band + predicted, log_gain
        change, residual = predicted.chunk(2, dim=1)
        log_gain = (log_gain + 0.5 * change).clamp(-4, 5)
        return base + band * log_gain.exp() + 0.1 * residual, log_gain

    def forward(self, base: Tensor, band: Tensor, source: Tensor, log_gain: Tensor) -> tuple[Tensor, Tensor]:
        """This level's restored image and log gain. All tensors are (B, 3, H, W), with H and W multiples of 4.

        `base` and `log_gain` are the coarser level's results, enlarged. `band` is this level of the input's Laplacian
        pyramid, and `source` the same level of its Gaussian pyramid.
        """
        full = self.encode1(self.enter(self.inputs(base, band, source, log_gain)))
        half = self.encode2(self.down1(full))
        quarter = self.bottom(self.down2(half))
        half = self.decode2(half + F.pixel_shuffle(self.up2(quarter), 2))
        full = self.decode1(full + F.pixel_shuffle(self.up1(half), 2))
        return self.outputs(self.leave(full).float().contiguous(), base, band, log_gain)


class HDFformer(nn.Module):
    """The network of figure 2, from sRGB (B, 3, H, W) in 0..1, of any size, to the same. The output is not clipped.

    >>> image = torch.rand(1, 3, 40, 60)
    >>> torch.allclose(HDFformer(HDFformerSettings())(image), image, atol=1e-5)  # untrained, it changes nothing
    True
    """

    def __init__(self, settings: HDFformerSettings) -> None:
        super().__init__()
        levels = zip(settings.widths, settings.restorers, strict=True)
        self.restorers = nn.ModuleList(Restorer(width, kind, settings) for width, kind in levels)
        self.pyr_up = pyramid.PyrUp()
        self.multiple = 2 ** (len(self.restorers) + 1)

    def levels(self, image: Tensor) -> list[Tensor]:
        """The restored image at each level (equation 14's O), coarsest first. H and W must divide by `multiple`."""
        gaussian = pyramid.gaussian(image, len(self.restorers))
        zeros = torch.zeros_like(gaussian[0])
        output, log_gain = self.restorers[0](zeros, gaussian[0], gaussian[0], zeros)
        outputs = [output]
        for level in range(1, len(gaussian)):
            band = gaussian[level] - self.pyr_up(gaussian[level - 1])  # section 3.1: L = G - PyrUp(coarser G)
            output, log_gain = self.restorers[level](self.pyr_up(output), band, gaussian[level], self.pyr_up(log_gain))
            outputs.append(output)
        return outputs

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[-2:]
        return self.levels(pad_to_multiple(image, self.multiple))[-1][..., :height, :width]
