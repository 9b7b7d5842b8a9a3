"""Draws batches of brackets on the device: a few of a scene's frames, and the picture that all of them give."""

import torch
from torch import Tensor

from midtone.errors import SourceError
from midtone.research.training.batches import Batch, Brackets, Sampler
from midtone.research.training.image_cache import Bank, Kind, Pool
from midtone.research.training.recipe import Data


class BracketSampler(Sampler):
    def __init__(self, bank: Bank, data: Data) -> None:
        super().__init__(bank, data)
        examples = torch.cat([bank.training.examples, bank.validation.examples])
        self.targets, self.lengths = examples[:, 1].unique(return_counts=True)
        if (examples[:, -1] == Kind.GOOD).any() or (self.lengths < 2).any():
            raise SourceError("a fusion trains on brackets: a folder with one sub-folder of frames for each scene")

    def _axis(self, side: Tensor) -> Tensor:
        steps = torch.arange(self.data.crop, device=side.device)
        luck = torch.rand(2, *side.shape, device=side.device)
        start = ((side - self.data.crop + 1).clamp(min=1) * luck[0]).long()
        return (start + torch.where((luck[1] < 0.5) & self.data.turns, steps.flip(0), steps)).minimum(side - 1)

    def _brackets(self, pool: Pool, count: int) -> Brackets:
        """`count` frames, evenly spread between a dark one and a bright one. They lie after their target, in order."""
        _, target, height, width, _ = pool.draw(self.data.batch).split(1, dim=1)
        length = self.lengths[torch.searchsorted(self.targets, target.contiguous())]
        first, last = 0.6 / count * torch.rand(2, *target.shape, device=target.device)
        places = torch.lerp(first, 1 - last, torch.linspace(0, 1, count, device=target.device))
        starts = target + (1 + (places * (length - 1)).round().long()) * height * width
        rows, columns = self._axis(height), self._axis(width)
        *frames, reference = (self.bank.read(start, width, rows, columns) for start in (*starts.split(1, 1), target))
        return Brackets(torch.stack(frames, 1), reference)

    def draw(self, pool: Pool) -> Batch:
        brackets = tuple(self._brackets(pool, count) for count in self.data.frames)
        return Batch(None, None, torch.zeros(()), brackets)
