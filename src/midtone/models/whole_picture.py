"""Runs a paper's network in PyTorch. It transforms the whole picture at once, so it cannot be tiled."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from midtone.errors import SourceError, TooLargeError
from midtone.image.ranges import Planes
from midtone.image.statistics import ImageStatistics
from midtone.models.interface import Look, Model
from midtone.models.modules import read_module
from midtone.networks.fast.inference import for_cpu_inference


class WholePictureModel(Model, Look):
    noise = 1.0

    def __init__(self, path: Path, device: str = "cpu") -> None:
        card, self.module = read_module(path)
        super().__init__(card, path)
        self.device = torch.device(device)
        self.module = for_cpu_inference(self.module) if device == "cpu" else self.module.to(self.device)

    def look(self, surveys: Sequence[ImageStatistics]) -> Look:
        """Nothing can be decided before the picture itself is seen."""
        return self

    def render(self, planes: Planes, rows: Planes, columns: Planes, strength: float, denoise: float) -> Planes:
        """`strength` blends with the input. These networks have no separate step for `denoise` to scale."""
        self.card.admit(planes[0].size)
        try:
            with torch.inference_mode():
                image = torch.from_numpy(np.require(planes, np.float32, ["C", "W"])).to(self.device)
                result = self.module(image[None])[0].cpu().numpy()
        except torch.OutOfMemoryError as error:
            raise TooLargeError(f"the GPU has no room for it in {self.card.name}: try --device cpu") from error
        if not np.isfinite(result).all():
            raise SourceError(f"{self.card.name} gave values that are not finite for it: try --model swift")
        return result if strength == 1 else planes + strength * (result.clip(0, 1) - planes)
