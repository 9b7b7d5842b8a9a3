"""Runs a paper's network in PyTorch. It transforms the whole picture at once, so it cannot be tiled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch

from midtone.errors import SourceError, TooLargeError
from midtone.image.ranges import Planes
from midtone.image.statistics import ImageStatistics
from midtone.models.card import Card
from midtone.models.interface import Look, Model
from midtone.models.modules import read_module
from midtone.networks.fast.inference import for_cpu_inference


class WholePictureModel(Model):
    def __init__(self, card: Card, path: Path, device: str = "cpu") -> None:
        super().__init__(card, path)
        _, self.module = read_module(path)
        self.device = torch.device(device)
        self.module = for_cpu_inference(self.module) if device == "cpu" else self.module.to(self.device)

    @property
    def unsteady(self) -> str:
        return f"{self.card.name} corrects each frame by itself"

    def look(self, frames: Sequence[ImageStatistics]) -> Look:
        """Nothing can be decided before the picture itself is seen."""
        return _WholePictureLook(self)

    def run(self, planes: Planes) -> Planes:
        self.card.admit(planes[0].size)
        try:
            with torch.inference_mode():
                image = torch.from_numpy(np.require(planes, np.float32, ["C", "W"])).to(self.device)
                result = self.module(image[None])[0].cpu().numpy()
        except torch.OutOfMemoryError as error:
            raise TooLargeError(f"the GPU has no room for it in {self.card.name}: try --device cpu") from error
        if not np.isfinite(result).all():
            raise SourceError(f"{self.card.name} gave values that are not finite for it: try --model swift")
        return result


@dataclass(frozen=True)
class _WholePictureLook(Look):
    model: WholePictureModel
    strength: float = 1.0

    @property
    def is_idle(self) -> bool:
        return not self.strength

    def scaled(self, share: float) -> Self:
        return replace(self, strength=share * self.strength)

    def render(self, planes: Planes, rows: Planes, columns: Planes, denoise: float) -> Planes:
        """The strength blends with the input. These networks have no separate step for `denoise` to scale."""
        result = self.model.run(planes)
        return result if self.strength == 1 else planes + self.strength * (result.clip(0, 1) - planes)
