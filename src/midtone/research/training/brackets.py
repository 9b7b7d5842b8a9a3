"""Draws batches of brackets on the training device: a few of a scene's frames, and the fusion of all of them."""

import torch
from torch import Tensor

from midtone.errors import SourceError
from midtone.research.training.batches import Batch, Brackets, Sampler
from midtone.research.training.image_cache import ExampleKind, ImageCache, Split
from midtone.research.training.recipe import Data


class BracketSampler(Sampler):
    """Draws crops of brackets, for the networks that fuse."""

    def __init__(self, cache: ImageCache, data: Data) -> None:
        super().__init__(cache, data)
        examples = torch.cat([cache.training.examples, cache.validation.examples])
        self.targets, self.lengths = examples[:, 1].unique(return_counts=True)
        if (examples[:, -1] == ExampleKind.SYNTHETIC).any() or (self.lengths < 2).any():
            raise SourceError("a fusion trains on brackets: a folder with one sub-folder of frames for each scene")

    def _axis(self, side: Tensor) -> Tensor:
        steps = torch.arange(self.data.crop, device=side.device)
        random = torch.rand(2, *side.shape, device=side.device)
        start = ((side - self.data.crop + 1).clamp(min=1) * random[0]).long()
        return (start + torch.where((random[1] < 0.5) & self.data.turns, steps.flip(0), steps)).minimum(side - 1)

    def _brackets(self, split: Split, count: int) -> Brackets:
        """`count` frames, evenly spaced from a dark one to a bright one. The cache holds them after their target."""
        _, target, height, width, _ = split.draw(self.data.batch).split(1, dim=1)
        length = self.lengths[torch.searchsorted(self.targets, target.contiguous())]
        first, last = 0.6 / count * torch.rand(2, *target.shape, device=target.device)
        positions = torch.lerp(first, 1 - last, torch.linspace(0, 1, count, device=target.device))
        starts = target + (1 + (positions * (length - 1)).round().long()) * height * width
        rows, columns = self._axis(height), self._axis(width)
        *frames, reference = (self.cache.read(start, width, rows, columns) for start in (*starts.split(1, 1), target))
        return Brackets(torch.stack(frames, 1), reference)

    def draw(self, split: Split) -> Batch:
        """One batch of brackets for each length in `data.frames`."""
        brackets = tuple(self._brackets(split, count) for count in self.data.frames)
        return Batch(None, None, torch.zeros(()), brackets)
