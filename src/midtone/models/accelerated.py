"""Swift for pictures on the host: the look is decided there, with its guards, and the pixels are rendered on a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from midtone.image.bands import smooth_steps
from midtone.image.ranges import Planes
from midtone.image.statistics import ImageStatistics
from midtone.models.engine import Engine
from midtone.models.grid import SwiftLook, SwiftModel
from midtone.models.interface import Look
from midtone.models.modules import read_module
from midtone.networks.grid.network import Swift
from midtone.networks.grid.tone import Grids

_SMALL = 1 << 16  # pixels that are quicker to render here than to send


class AcceleratedSwift(SwiftModel):
    def __init__(self, folder: Path, device: str) -> None:
        card, swift = read_module(folder)
        assert isinstance(swift, Swift)
        super().__init__(card, folder)
        self.engine = Engine(swift, torch.device(device))

    def look(self, surveys: Sequence[ImageStatistics]) -> "AcceleratedLook":
        return AcceleratedLook(**vars(super().look(surveys)), engine=self.engine)


@dataclass(frozen=True, eq=False)
class AcceleratedLook(SwiftLook):
    engine: Engine = field(kw_only=True)
    accelerated = True

    def _send(self, values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(self.engine.device)[None]

    def _rendered(
        self, image: torch.Tensor, rows: Planes, columns: Planes, strength: float, denoise: float
    ) -> torch.Tensor:
        look = self.scaled(strength)
        amount = np.full((1, 1, 1), denoise * min(look.noise, 1), np.float32)
        grids = Grids(*map(self._send, (look.curves, look.colour, look.knees, amount)))
        stains = self._send(min(strength, 1) * self.stains()) if self.stains and amount.any() else None
        return self.engine.render(image, grids, self._send(rows), self._send(columns), bool(amount.any()), stains)[0]

    def render(self, planes: Planes, rows: Planes, columns: Planes, strength: float, denoise: float) -> Planes:
        if planes[0].size < _SMALL and not denoise:
            return super().render(planes, rows, columns, strength, denoise)
        if amount := self.banded * denoise * min(strength * self.noise, 1):
            planes = smooth_steps(planes, amount)
        return self._rendered(self._send(planes), rows, columns, strength, denoise).contiguous().cpu().numpy()

    def render_pixels(
        self, pixels: np.ndarray, rows: Planes, columns: Planes, strength: float, denoise: float
    ) -> np.ndarray:
        if self.banded:
            return Look.render_pixels(self, pixels, rows, columns, strength, denoise)
        result = self._rendered(self._send(pixels).permute(0, 3, 1, 2), rows, columns, strength, denoise)
        return result.permute(1, 2, 0).contiguous().cpu().numpy()
