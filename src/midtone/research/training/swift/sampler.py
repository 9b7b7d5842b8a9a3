"""Draws Swift's samples once, and then batches of them on the device."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from midtone.research.training import scene_matching
from midtone.research.training.dataset import Scene
from midtone.research.training.image_cache import held_out
from midtone.research.training.recipe import Recipe
from midtone.research.training.swift.meter_samples import NIGHT, PORTRAITS, draw_sample, exemplary
from midtone.research.training.swift.noisy_patches import draw_patch
from midtone.research.training.swift.scenes import LoadedScene
from midtone.research.training.swift.targets import MeterSamples, with_targets
from midtone.swift.tuning import SIDE

_PER_SCENE = 60  # more samples of one scene add little
_VALIDATION = 0.08  # of the number of training samples


class NoisyPatches(NamedTuple):
    """The fields of `noisy_patches.NoisyPatch`, each stacked."""

    toned: Tensor
    target: Tensor
    gain: Tensor
    noise: Tensor


class SwiftBatch(NamedTuple):
    """A part of Swift that the recipe does not train has None."""

    samples: MeterSamples | None
    patches: NoisyPatches | None


def _stacked(
    draw: Callable[[LoadedScene, Generator], tuple],
    scenes: Sequence[LoadedScene],
    seed: int,
    advance: Callable[[], None],
) -> list[Tensor]:
    columns: list[np.ndarray] = []
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    for number, scene in enumerate(scenes):
        sample = draw(scene, random)
        columns = columns or [np.empty((len(scenes), *part.shape), part.dtype) for part in sample]
        for column, part in zip(columns, sample, strict=True):
            column[number] = part
        advance()
    return [torch.from_numpy(column) for column in columns]


def _in_proportion(scenes: Sequence[LoadedScene], mix: Mapping[str, float], count: float) -> list[LoadedScene]:
    """`count` scenes or so, with each subset's share of the mix, and each of its scenes equally often."""
    subsets = {name: own for name in mix if (own := [scene for scene in scenes if scene.subset == name])}
    total = sum(mix[name] for name in subsets)
    shares = {name: max(round(count * mix[name] / total), 1) for name in subsets}
    return [own[k * len(own) // shares[name]] for name, own in subsets.items() for k in range(shares[name])]


class SwiftSampler:
    def __init__(
        self,
        scenes: Sequence[Scene],
        mix: Mapping[str, float],
        recipe: Recipe,
        device: torch.device,
        advance: Callable[[float], None],
    ) -> None:
        """`advance` is told shares of the number of scenes."""
        data, steps, most = recipe.data, recipe.optimiser.steps, _PER_SCENE * len(scenes)
        self.data, self.device, self.crops = data, device, data.crops or data.batch
        loaded = [LoadedScene(scene.subset, *scene.read(data.side), scene.target is None) for scene in scenes]
        descriptors = [scene_matching.edge_descriptor(scene.target) for scene in loaded]
        held = held_out(descriptors, np.array([scene.subset for scene in loaded]), data.validation)
        self.sizes = int((~held).sum()), int(held.sum())
        sample_count = min(data.samples, most, steps * data.batch) if recipe.loss.tone else 0
        patch_count = min(data.patches, most, steps * self.crops) if recipe.loss.denoise else 0
        tick = partial(advance, len(scenes) / max((sample_count + patch_count) * (1 + _VALIDATION), 1))

        def drawn(side: np.ndarray, share: float, seed: int) -> SwiftBatch:
            own, samples, patches = [loaded[number] for number in np.flatnonzero(side)], None, None
            if sample_count:
                chosen = _in_proportion(exemplary(own) or own, mix, share * sample_count)
                plain = (scene for scene in chosen if not scene.inputs and scene.subset not in (NIGHT, PORTRAITS))
                draw = partial(draw_sample, others=list(dict.fromkeys(plain)))
                samples = MeterSamples(*(each.to(device) for each in with_targets(_stacked(draw, chosen, seed, tick))))
            if patch_count:
                columns = _stacked(draw_patch, _in_proportion(own, mix, share * patch_count), seed, tick)
                patches = NoisyPatches(*(each.to(device) for each in columns))
            return SwiftBatch(samples, patches)

        self._training, self._validation = drawn(~held, 1, recipe.seed + 1), drawn(held, _VALIDATION, 0)

    def _cropped(self, patches: NoisyPatches) -> NoisyPatches:
        rows, side = torch.randint(len(patches.toned), (self.crops,), device=self.device), min(self.data.crop, SIDE)
        top, left = torch.randint((SIDE - side) // 4 + 1, (2, len(rows)), device=self.device)

        def crop(planes: Tensor, step: int) -> Tensor:
            windows = planes.unfold(2, side // step, 4 // step).unfold(3, side // step, 4 // step)
            return windows[rows, :, top, left].float()

        return NoisyPatches(
            crop(patches.toned, 1), crop(patches.target, 1), crop(patches.gain, 4), patches.noise[rows].float()
        )

    def training_batch(self) -> SwiftBatch:
        samples, patches = self._training
        if samples:
            rows = torch.randint(len(samples.target), (self.data.batch,), device=self.device)
            samples = MeterSamples(*(column[rows] for column in samples))
        return SwiftBatch(samples, self._cropped(patches) if patches else None)

    def validation_batches(self) -> list[SwiftBatch]:
        samples, patches = self._validation
        count = -(-len(patches.toned) // self.crops) if patches else 1
        return [SwiftBatch(samples, self._cropped(patches) if patches else None) for _ in range(count)]
