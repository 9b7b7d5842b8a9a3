"""Draws Swift's samples once, and then batches of them on the device."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from midtone.research.training import scene_matching
from midtone.research.training.dataset import Scene
from midtone.research.training.image_cache import held_out
from midtone.research.training.recipe import Recipe
from midtone.research.training.swift.meter_samples import NIGHT, PORTRAITS, draw_sample, exemplary
from midtone.research.training.swift.noisy_patches import NoisyPatch, draw_patch
from midtone.research.training.swift.scenes import LoadedScene
from midtone.research.training.swift.targets import MeterSamples, with_targets
from midtone.swift.tuning import SIDE

_PER_SCENE = 60  # more samples of one scene add little
_VALIDATION = 0.08  # of the number of training samples


class SwiftBatch(NamedTuple):
    """Each field of each is a tensor with a leading axis for the samples."""

    samples: MeterSamples | None
    patches: NoisyPatch | None


def _stacked(
    draw: Callable[[LoadedScene, Generator, list[LoadedScene]], Any],
    scenes: Sequence[LoadedScene],
    seed: int,
    advance: Callable[[], None],
) -> list[torch.Tensor]:
    columns: list[np.ndarray] = []
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    photos = list({scene: None for scene in scenes if not scene.inputs and scene.subset not in (NIGHT, PORTRAITS)})
    for number, scene in enumerate(scenes):
        sample = draw(scene, random, photos)
        columns = columns or [np.empty((len(scenes), *part.shape), part.dtype) for part in sample]
        for column, part in zip(columns, sample, strict=True):
            column[number] = part
        advance()
    return [torch.from_numpy(column) for column in columns]


def _in_proportion(scenes: Sequence[LoadedScene], mix: Mapping[str, float], count: int) -> list[LoadedScene]:
    """`count` scenes or so, with each subset's share of the mix, and each of its scenes equally often."""
    subsets = {name: own for name in mix if (own := [scene for scene in scenes if scene.subset == name])}
    total = sum(mix[name] for name in subsets)
    shares = {name: max(round(count * mix[name] / total), 1) for name in subsets}
    return [own[k * len(own) // shares[name]] for name, own in subsets.items() for k in range(shares[name])]


class SwiftSampler:
    """A part of Swift that the recipe does not train gets no samples."""

    def __init__(
        self,
        scenes: Sequence[Scene],
        mix: Mapping[str, float],
        recipe: Recipe,
        device: torch.device,
        advance: Callable[[float], None],
    ) -> None:
        """`advance` is told shares of the number of scenes."""
        self.data, self.device = (data := recipe.data), device
        loaded = [LoadedScene(scene.subset, *scene.read(data.side), scene.target is None) for scene in scenes]
        descriptors = [scene_matching.edge_descriptor(scene.target) for scene in loaded]
        held = held_out(descriptors, np.array([scene.subset for scene in loaded]), data.validation)
        self.sizes = int((~held).sum()), int(held.sum())
        most, steps = _PER_SCENE * len(loaded), recipe.optimiser.steps
        counts = (
            min(data.samples, most, steps * data.batch) if recipe.loss.tone else 0,
            min(data.patches, most, steps * (data.crops or data.batch)) if recipe.loss.denoise else 0,
        )
        tick = len(scenes) / max(sum(counts) * (1 + _VALIDATION), 1)

        def drawn(draw: Callable, count: int, validation: bool) -> list[torch.Tensor]:
            side = [scene for scene, is_held in zip(loaded, held, strict=True) if is_held == validation]
            side = (exemplary(side) if draw is draw_sample else side) or side
            chosen = _in_proportion(side, mix, round(count * (_VALIDATION if validation else 1))) if count else []
            columns = _stacked(draw, chosen, 0 if validation else recipe.seed + 1, lambda: advance(tick))
            columns = list(with_targets(columns)) if columns and draw is draw_sample else columns
            return [column.to(device) for column in columns]

        self._training, self._validation = (
            (
                drawn(draw_sample, counts[0], validation),
                drawn(lambda scene, random, photos: draw_patch(scene, random), counts[1], validation),
            )
            for validation in (False, True)
        )

    def _rows(self, columns: list[torch.Tensor], count: int) -> torch.Tensor:
        return torch.randint(len(columns[0]), (count,), device=self.device)

    def _crops(self, columns: list[torch.Tensor]) -> NoisyPatch:
        toned, target, gain, noise = columns
        rows, side = self._rows(columns, self.data.crops or self.data.batch), min(self.data.crop, SIDE)
        top, left = torch.randint((SIDE - side) // 4 + 1, (2, len(rows)), device=self.device)

        def crop(planes: torch.Tensor, step: int) -> torch.Tensor:
            windows = planes.unfold(2, side // step, 4 // step).unfold(3, side // step, 4 // step)
            return windows[rows, :, top, left].float()

        return NoisyPatch(crop(toned, 1), crop(target, 1), crop(gain, 4), noise[rows].float())  # type: ignore[arg-type]

    def training_batch(self) -> SwiftBatch:
        samples, patches = self._training
        rows = self._rows(samples, self.data.batch) if samples else None
        return SwiftBatch(
            MeterSamples(*(column[rows] for column in samples)) if samples else None,
            self._crops(patches) if patches else None,
        )

    def validation_batches(self) -> list[SwiftBatch]:
        samples, patches = self._validation
        whole = MeterSamples(*samples) if samples else None
        count = -(-len(patches[0]) // (self.data.crops or self.data.batch)) if patches else 1
        return [SwiftBatch(whole, self._crops(patches) if patches else None) for _ in range(count)]
