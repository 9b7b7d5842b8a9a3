"""Draws augmented batches on the training device, from real pairs and from good photos with synthetic exposure
errors.
"""

from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.networks.grid.curves import luma
from midtone.networks.tiled import centres
from midtone.research.training.degradations import jpeg, quantise_8_bit
from midtone.research.training.image_cache import ExampleKind, ImageCache, Split
from midtone.research.training.recipe import Data
from midtone.research.training.sampling import bernoulli, uniform
from midtone.research.training.synthesis import CameraResponse, ColourJitter, Misexposure

# Cumulative shares of the synthetic crops. An enlarged crop imitates a many-megapixel photo at 100 %. A smooth
# gradient imitates sky, and without noise it shows the banding that the denoiser must learn to remove.
_ENLARGED, _SKY, _CLEAN_SKY = 0.5, 0.2, 0.12
_VALIDATION_PIXELS = 2_000_000


class Pairs(NamedTuple):
    """Inputs and their targets, each (B, 3, H, W) in 0..1."""

    input: Tensor
    target: Tensor
    rows: Tensor
    columns: Tensor
    """The positions of the rows (B, H) and columns (B, W), in 0..1 of the view."""


class Brackets(NamedTuple):
    """Frames (B, N, 3, H, W), darkest first, and their targets (B, 3, H, W), in 0..1."""

    frames: Tensor
    target: Tensor


class Batch(NamedTuple):
    """One step's data. A view is an image scaled down to a square; a crop is a part of it at its own scale."""

    views: Pairs | None
    crops: Pairs | None
    """Crop `i` lies inside view `i`. There may be fewer crops than views."""
    well_exposed: Tensor
    """(B, 1, 1, 1): true where the input needs no correction."""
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
        """The indices of the pixels to read, and their positions in the view."""
        positions = centres(count, count, self.span)
        return ((self.first + self.span * torch.where(self.flipped, 1 - positions, positions)) * side).long(), positions

    def crop(self, count: int, side: Tensor, zoom: Tensor) -> tuple[Tensor, Tensor]:
        slack = (self.span * side - count).clamp(min=0)
        # Sampling past both ends and clamping makes crops touch the image's edges often enough.
        start = (self.first * side + slack * (1.2 * torch.rand_like(slack) - 0.1).clamp(0, 1)).long()
        steps = torch.arange(count, device=side.device)
        pixels = (start + torch.where(self.flipped, count - 1 - steps, steps) // zoom).minimum(side - 1)
        positions = ((pixels + 0.5) / side - self.first) / self.span
        return pixels, torch.where(self.flipped, 1 - positions, positions)


class _Augmentation(NamedTuple):
    """The random choices for each example, which its view and its crop share."""

    kind: Tensor
    transposed: Tensor
    jitter: Tensor
    texture: Tensor
    """Under `_ENLARGED` a crop is enlarged, and under `_SKY` it becomes a smooth gradient."""
    colour: ColourJitter
    camera: CameraResponse
    misexposure: Misexposure

    @classmethod
    def random(cls, kind: Tensor, data: Data) -> Self:
        jitter = torch.where(
            (kind == ExampleKind.REAL_DARK) & bernoulli(kind, 0.5), 2 ** (data.jitter * uniform(kind, -1, 1)), 1
        )
        texture = torch.where(kind == ExampleKind.SYNTHETIC, uniform(kind), 1)
        misexposure = Misexposure.random(kind, data.right, data.over)
        misexposure = misexposure._replace(noise=misexposure.noise * (texture > _CLEAN_SKY))
        turned = bernoulli(kind, 0.5) & data.turns
        return cls(kind, turned, jitter, texture, ColourJitter.random(kind), CameraResponse.random(kind), misexposure)


def _first(parts: Any, count: int) -> Any:
    """The same named tuple, of tensors and of further such tuples, for the first examples."""
    return type(parts)(*(part[:count] if isinstance(part, Tensor) else _first(part, count) for part in parts))


class Sampler:
    """Draws batches from an image cache as the recipe's `data` section says."""

    def __init__(self, cache: ImageCache, data: Data) -> None:
        self.cache, self.data = cache, data
        self.sizes = len(cache.training.examples), len(cache.validation.examples)
        kinds = torch.cat([cache.training.examples, cache.validation.examples])[:, -1]
        self.synthesises = bool((kinds == ExampleKind.SYNTHETIC).any())

    def _degrade(self, pictures: Pairs, augmentation: _Augmentation, noisy: bool) -> Pairs:
        source, target, rows, columns = pictures
        source = source * augmentation.jitter
        if self.synthesises:
            synthetic = augmentation.kind == ExampleKind.SYNTHETIC
            degraded, good = augmentation.misexposure.apply(
                augmentation.colour.apply(target), augmentation.camera, rows, columns, noisy
            )
            source = torch.where(synthetic, degraded, source)
            # Clipped highlights cannot be recovered and look worse as grey, so the target keeps them bright.
            blown = ((source.amin(1, keepdim=True) - 0.93) / 0.06).clamp_(0, 1) * (
                augmentation.kind != ExampleKind.REAL_DARK
            )
            target = torch.where(synthetic, good, target)
            target = target.addcmul_(blown, (0.93 - target).clamp_(min=0))
            if noisy:
                compressed = synthetic & ~augmentation.misexposure.well_exposed & bernoulli(source, 0.55)
                source = torch.where(compressed, jpeg(quantise_8_bit(source), uniform(source, 0.06, 0.45)), source)
        turned = augmentation.transposed
        source, target = (torch.where(turned, image.mT, image) for image in (quantise_8_bit(source), target))
        turned = turned.view(-1, 1)
        return Pairs(source, target, torch.where(turned, columns, rows), torch.where(turned, rows, columns))

    def _views(self, examples: Tensor, down: _Axis, across: _Axis) -> Pairs:
        side = self.cache.square
        (rows, y), (columns, x) = (axis.view(self.data.view, side) for axis in (down, across))
        source, target = (self.cache.read(start, side, rows, columns) for start in examples[:, :2].split(1, dim=1))
        return Pairs(source, target, y, x)

    def _crops(self, examples: Tensor, down: _Axis, across: _Axis, texture: Tensor) -> Pairs:
        *starts, height, width, _ = examples.split(1, dim=1)
        side, zoom = self.data.crop, 1 + (texture < _ENLARGED).view(-1, 1)
        (rows, y), (columns, x) = down.crop(side, height, zoom), across.crop(side, width, zoom)
        source, target = (self.cache.read(start + self.cache.square**2, width, rows, columns) for start in starts)
        if self.synthesises:
            soft = F.interpolate(target[..., ::2, ::2], scale_factor=2, mode="bilinear")
            corners = F.adaptive_avg_pool2d(target[..., ::8, ::8], 2)
            corners = torch.lerp(luma(corners), corners, uniform(corners, -1, 2).clamp(0, 1))
            sky = F.interpolate(corners, side, mode="bilinear", align_corners=True)
            target = torch.where(texture < _SKY, sky, torch.where(texture < _ENLARGED, soft, target))
        return Pairs(source, target, y, x)

    def training_batch(self) -> Batch:
        return self.draw(self.cache.training)

    def validation_batches(self) -> list[Batch]:
        data = self.data
        pixels = data.batch * data.view**2 + (data.crops or data.batch) * data.crop**2
        count = min(
            _VALIDATION_PIXELS // pixels * (8 if self.cache.pixels.is_cuda else 1), -(-8 * self.sizes[1] // data.batch)
        )
        return [self.draw(self.cache.validation) for _ in range(max(count, 1))]

    def draw(self, split: Split) -> Batch:
        """A random batch from the training or the validation split."""
        data, views, crops = self.data, None, None
        examples = split.draw(data.batch)
        down, across = (_Axis.random(side, data) for side in examples[:, 2:4].split(1, dim=1))
        augmentation = _Augmentation.random(examples[:, 4].view(-1, 1, 1, 1), data)
        if data.view:
            views = self._degrade(self._views(examples, down, across), augmentation, noisy=False)
        if data.crop:
            count = data.crops or data.batch
            down, across, first = (_first(parts, count) for parts in (down, across, augmentation))
            crops = self._degrade(self._crops(examples[:count], down, across, first.texture), first, noisy=True)
        return Batch(views, crops, (augmentation.kind == ExampleKind.SYNTHETIC) & augmentation.misexposure.well_exposed)
