"""HDFformer (Shang et al.): a U-shaped restorer for each level of a Laplacian pyramid, coarse to fine."""

from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks import cpu, pyramid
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


def _joined(skip: Tensor, up: nn.Module, coarser: Tensor) -> Tensor:
    return cpu.in_bands(lambda skip, x: skip + F.pixel_shuffle(up(x), 2), skip, coarser, multiple=2)


class Restorer(nn.Module):
    """A U-Net at full, half and quarter size. Untrained, it returns `base + band`."""

    def __init__(self, width: int, kind: Kind, settings: HDFformerSettings) -> None:
        super().__init__()

        def block(width: int, shifted: bool = False) -> nn.Module:
            return HDFBlock(width, settings, shifted) if kind == "transformer" else Residual(width)

        self.gain, self.local = settings.gain, kind == "unet"
        self.enter = conv(12 if self.gain else 3, width)
        self.encode1, self.down1 = block(width), nn.Conv2d(width, 2 * width, 2, 2)
        self.encode2, self.down2 = block(2 * width), nn.Conv2d(2 * width, 4 * width, 2, 2)
        self.bottom = block(4 * width)
        self.up2, self.decode2 = conv(4 * width, 8 * width, 1), block(2 * width, shifted=True)
        self.up1, self.decode1 = conv(2 * width, 4 * width, 1), block(width, shifted=True)
        self.leave = conv(width, 6 if self.gain else 3)
        zeroed(self.leave)

    def _staged(self, work: Callable[..., Tensor], *inputs: Tensor, margin: int, multiple: int) -> Tensor:
        """A convolutional stage is local, so all of it can run in bands; attention needs the whole image."""
        return cpu.in_bands(work, *inputs, margin=margin, multiple=multiple) if self.local else work(*inputs)

    def _enter(self, base: Tensor, band: Tensor, source: Tensor, inherited: Tensor) -> Tensor:
        if self.gain:
            views = [2 * base - 1, 4 * band * inherited.exp(), (source + 0.004).log() / 2 + 1, inherited / 2]
        x = torch.cat(views, 1) if self.gain else base + band
        return self.enter(cpu.interleaved(x) if self.local else x)

    def _leave(self, one: Tensor, base: Tensor, band: Tensor, inherited: Tensor) -> Tensor:
        predicted = self.leave(one).float().contiguous()
        if not self.gain:
            return torch.cat([base + band + predicted, inherited], 1)
        change, residual = predicted.chunk(2, dim=1)
        log_gain = (inherited + 0.5 * change).clamp(-4, 5)
        return torch.cat([base + band * log_gain.exp() + 0.1 * residual, log_gain], 1)

    def _encode(self, *inputs: Tensor) -> Tensor:
        return self.encode1(cpu.in_bands(self._enter, *inputs, margin=1))

    def _middle(self, one: Tensor) -> Tensor:
        two = self.encode2(cpu.in_bands(self.down1, one, multiple=2))
        four = self.bottom(cpu.in_bands(self.down2, two, multiple=2))
        return self.decode2(_joined(two, self.up2, four))

    def _decode(self, one: Tensor, two: Tensor, *rest: Tensor) -> Tensor:
        return cpu.in_bands(self._leave, self.decode1(_joined(one, self.up1, two)), *rest, margin=1)

    def forward(self, base: Tensor, band: Tensor, source: Tensor, inherited: Tensor) -> tuple[Tensor, ...]:
        """Restore one level from the coarser level's result and log gain. Return this level's."""
        one = self._staged(self._encode, base, band, source, inherited, margin=3, multiple=1)
        two = self._staged(self._middle, one, margin=16, multiple=4)
        return self._staged(self._decode, one, two, base, band, inherited, margin=4, multiple=2).chunk(2, dim=1)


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
