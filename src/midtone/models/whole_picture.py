"""Runs a paper's network in PyTorch. It transforms the whole picture at once, so it cannot be tiled."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from midtone.errors import SourceError
from midtone.models.interface import Look, Model
from midtone.models.modules import read_module
from midtone.pixels.ranges import Planes
from midtone.pixels.survey import Survey


class WholePictureModel(Model, Look):
    noise = 1.0

    def __init__(self, path: Path) -> None:
        card, self.module = read_module(path)
        super().__init__(card)

    def look(self, surveys: Sequence[Survey]) -> Look:
        """Nothing can be decided before the picture itself is seen."""
        return self

    def render(self, planes: Planes, rows: Planes, columns: Planes, strength: float, denoise: float) -> Planes:
        """`strength` blends with the input. These networks have no separate step for `denoise` to scale."""
        self.card.admit(planes[0].size)
        with torch.inference_mode():
            result = self.module(torch.from_numpy(np.require(planes, np.float32, ["C", "W"]))[None])[0].numpy()
        if not np.isfinite(result).all():
            raise SourceError(f"{self.card.name} gave values that are not finite for it: try --model swift")
        return result if strength == 1 else planes + strength * (result.clip(0, 1) - planes)
