"""Draws batches on the device: real pairs, and good photos whose exposure is spoilt."""

from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.networks.grid.curves import centres, luma
from midtone.research.training.artefacts import eight_bit, jpeg
from midtone.research.training.image_cache import Bank, Kind, Pool
from midtone.research.training.recipe import Data
from midtone.research.training.sampling import chance, uniform
from midtone.research.training.synthesis import Camera, Mistake, Style

# An enlarged crop looks like a many-megapixel photo at 100 %. A sky with no noise is where bands show.
_ENLARGED, _SKY, _CLEAN_SKY = 0.5, 0.2, 0.12


class Pictures(NamedTuple):
    input: Tensor
    target: Tensor
    rows: Tensor
    columns: Tensor
    """Where the pixels lie, in 0..1 of the view."""


class Brackets(NamedTuple):
    frames: Tensor
    """(B, N, 3, H, W)."""
    target: Tensor


class Batch(NamedTuple):
    views: Pictures | None
    crops: Pictures | None
    """From inside the first views."""
    right: Tensor
    """(B, 1, 1, 1): the input is its own target."""
    brackets: tuple[Brackets, ...] = ()


class _Axis(NamedTuple):
    """A window on one axis, in 0..1 of the picture. All are (B, 1)."""

    first: Tensor
    span: Tensor
    flipped: Tensor

    @classmethod
    def random(cls, side: Tensor, data: Data) -> Self:
        span = (0.6 + 0.6 * torch.rand(side.shape, device=side.device)).maximum(data.crop / side).clamp(max=1)
        span = span if data.windows else torch.ones_like(span)
        return cls((1 - span) * torch.rand_like(span), span, (torch.rand_like(span) < 0.5) & data.turns)

    def view(self, count: int, side: int) -> tuple[Tensor, Tensor]:
        """The pixels to read, and their places in the view."""
        places = centres(count, count, self.span)
        return ((self.first + self.span * torch.where(self.flipped, 1 - places, places)) * side).long(), places

    def crop(self, count: int, side: Tensor, zoom: Tensor) -> tuple[Tensor, Tensor]:
        slack = (self.span * side - count).clamp(min=0)
        # Reaching past the ends gives the picture's edges their share of the crops.
        start = (self.first * side + slack * (1.2 * torch.rand_like(slack) - 0.1).clamp(0, 1)).long()
        steps = torch.arange(count, device=side.device)
        pixels = (start + torch.where(self.flipped, count - 1 - steps, steps) // zoom).minimum(side - 1)
        places = ((pixels + 0.5) / side - self.first) / self.span
        return pixels, torch.where(self.flipped, 1 - places, places)


class _Fate(NamedTuple):
    """What happens to each example; a view and its crop share it."""

    kind: Tensor
    transposed: Tensor
    jitter: Tensor
    texture: Tensor
    """Under `_ENLARGED` a crop is enlarged, and under `_SKY` it becomes a smooth gradient."""
    style: Style
    camera: Camera
    mistake: Mistake

    @classmethod
    def random(cls, kind: Tensor, data: Data) -> Self:
        jitter = torch.where((kind == Kind.REAL_DARK) & chance(kind, 0.5), 2 ** (data.jitter * uniform(kind, -1, 1)), 1)
        texture = torch.where(kind == Kind.GOOD, uniform(kind), 1)
        mistake = Mistake.random(kind, data.right, data.over)
        mistake = mistake._replace(noise=mistake.noise * (texture > _CLEAN_SKY))
        turned = chance(kind, 0.5) & data.turns
        return cls(kind, turned, jitter, texture, Style.random(kind), Camera.random(kind), mistake)


def _first(parts: Any, count: int) -> Any:
    """The same named tuple, of tensors and of further such tuples, for the first examples."""
    return type(parts)(*(part[:count] if isinstance(part, Tensor) else _first(part, count) for part in parts))


class Sampler:
    def __init__(self, bank: Bank, data: Data) -> None:
        self.bank, self.data = bank, data
        kinds = torch.cat([bank.training.examples, bank.validation.examples])[:, -1]
        self.spoils = bool((kinds == Kind.GOOD).any())

    def _spoil(self, pictures: Pictures, fate: _Fate, noisy: bool) -> Pictures:
        source, target, rows, columns = pictures
        source = source * fate.jitter
        if self.spoils:
            synthetic = fate.kind == Kind.GOOD
            spoilt, good = fate.mistake.apply(fate.style.apply(target), fate.camera, rows, columns, noisy)
            source = torch.where(synthetic, spoilt, source)
            # What has clipped to white cannot be recovered, and looks worse as grey: the target keeps it light.
            blown = ((source.amin(1, keepdim=True) - 0.93) / 0.06).clamp_(0, 1) * (fate.kind != Kind.REAL_DARK)
            target = torch.where(synthetic, good, target)
            target = target.addcmul_(blown, (0.93 - target).clamp_(min=0))
            if noisy:
                compressed = synthetic & ~fate.mistake.right & chance(source, 0.55)
                source = torch.where(compressed, jpeg(eight_bit(source), uniform(source, 0.06, 0.45)), source)
        turned = fate.transposed
        source, target = (torch.where(turned, image.mT, image) for image in (eight_bit(source), target))
        turned = turned.view(-1, 1)
        return Pictures(source, target, torch.where(turned, columns, rows), torch.where(turned, rows, columns))

    def _views(self, examples: Tensor, down: _Axis, across: _Axis) -> Pictures:
        side = self.bank.square
        (rows, y), (columns, x) = (axis.view(self.data.view, side) for axis in (down, across))
        source, target = (self.bank.read(start, side, rows, columns) for start in examples[:, :2].split(1, dim=1))
        return Pictures(source, target, y, x)

    def _crops(self, examples: Tensor, down: _Axis, across: _Axis, texture: Tensor) -> Pictures:
        *starts, height, width, _ = examples.split(1, dim=1)
        side, zoom = self.data.crop, 1 + (texture < _ENLARGED).view(-1, 1)
        (rows, y), (columns, x) = down.crop(side, height, zoom), across.crop(side, width, zoom)
        source, target = (self.bank.read(start + self.bank.square**2, width, rows, columns) for start in starts)
        if self.spoils:
            soft = F.interpolate(target[..., ::2, ::2], scale_factor=2, mode="bilinear")
            corners = F.adaptive_avg_pool2d(target[..., ::8, ::8], 2)
            corners = torch.lerp(luma(corners), corners, uniform(corners, -1, 2).clamp(0, 1))
            sky = F.interpolate(corners, side, mode="bilinear", align_corners=True)
            target = torch.where(texture < _SKY, sky, torch.where(texture < _ENLARGED, soft, target))
        return Pictures(source, target, y, x)

    def draw(self, pool: Pool) -> Batch:
        data, views, crops = self.data, None, None
        examples = pool.draw(data.batch)
        down, across = (_Axis.random(side, data) for side in examples[:, 2:4].split(1, dim=1))
        fate = _Fate.random(examples[:, 4].view(-1, 1, 1, 1), data)
        if data.view:
            views = self._spoil(self._views(examples, down, across), fate, noisy=False)
        if data.crop:
            count = data.crops or data.batch
            down, across, first = (_first(parts, count) for parts in (down, across, fate))
            crops = self._spoil(self._crops(examples[:count], down, across, first.texture), first, noisy=True)
        return Batch(views, crops, (fate.kind == Kind.GOOD) & fate.mistake.right)
