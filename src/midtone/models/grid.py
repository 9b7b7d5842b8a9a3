"""The grid network from its three ONNX files, without PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from midtone.image.ranges import Planes
from midtone.image.statistics import ImageStatistics
from midtone.image.threads import strips
from midtone.image.tiles import ALIGNMENT
from midtone.models.card import Card
from midtone.models.interface import TiledLook, TiledModel
from midtone.models.onnx_graph import Graph

TONE, CURVES, DETAIL = "tone.onnx", "curves.onnx", "detail.onnx"

_COPIES = 13  # a prime, so that few of the threads that run at once share one
_STRIP = 1 << 18  # pixels; fewer would stay in a nearer cache, but threads would wait for the interpreter
_IDLE = 0.004  # a log gain under this moves no 8-bit level


class GridModel(TiledModel):
    def __init__(self, card: Card, folder: Path, device: str | None = None) -> None:
        super().__init__(card, folder, device)
        self.tone, self.curves = Graph(folder / TONE, optimise=False), Graph(folder / CURVES, lazy=True, copies=_COPIES)
        self.detail = Graph(folder / DETAIL, lazy=True)

    def look(self, frames: Sequence[ImageStatistics]) -> "GridLook":
        decided = zip(*(self.tone(seen.thumbnail) for seen in frames), strict=True)
        curves, colour, knees, noise = (np.mean(each, axis=0) for each in decided)
        return GridLook(self, curves, colour, knees, noise.item())


@dataclass(frozen=True, eq=False)
class GridLook(TiledLook):
    """From `curves` on, these are the fields of `networks.grid.tone.Grids`."""

    model: GridModel
    curves: Planes
    colour: Planes
    knees: Planes
    detail: float

    @property
    def noise(self) -> float:
        return min(self.detail, 1)  # more than all of the residual would be noise again

    @property
    def is_idle(self) -> bool:
        return max(np.abs(self.curves).max(), np.abs(self.colour).max(), self.detail) < _IDLE

    def numbers(self) -> Planes:
        parts = self.curves, self.colour, self.knees, self.detail
        return np.concatenate([np.ravel(part) for part in parts], dtype=np.float32)

    def with_numbers(self, numbers: Planes) -> Self:
        grids = self.curves, self.colour, self.knees
        *parts, [detail] = np.split(numbers, np.cumsum([grid.size for grid in grids]))
        curves, colour, knees = (part.reshape(grid.shape) for part, grid in zip(parts, grids, strict=True))
        return replace(self, curves=curves, colour=colour, knees=knees, detail=float(detail))

    def brightened(self, log_gain: float) -> Self:
        """Both kinds of curves start with three log gains."""
        return replace(self, curves=np.concatenate([self.curves[:3] + log_gain, self.curves[3:]]))

    def scaled(self, share: float) -> Self:
        return replace(self, curves=share * self.curves, colour=share * self.colour, detail=share * self.detail)

    def parameters(self, denoise: float) -> list[Planes]:
        return [self.curves, self.colour, self.knees, np.full((1, 1, 1), self.denoising(denoise), np.float32)]

    def _relit(self, planes: Planes, rows: Planes, columns: Planes) -> Planes:
        grids = self.curves, self.colour, self.knees
        if planes[0].size <= _STRIP:
            return self.model.curves(planes, *grids, rows, columns)[0]
        for strip in strips(len(rows), len(columns), _STRIP // 2):
            [planes[:, strip]] = self.model.curves(planes[:, strip], *grids, rows[strip], columns)
        return planes

    def toned_and_residual(
        self, planes: Planes, rows: Planes, columns: Planes, denoise: float
    ) -> tuple[Planes, Planes | None]:
        toned = self._relit(planes, rows, columns)
        if not (amount := self.denoising(denoise)):
            return toned, None
        _, height, width = toned.shape
        below, right = ((0, -side % ALIGNMENT) for side in (height, width))
        padded = np.pad(toned, ((0, 0), below, right), "edge") if below[1] or right[1] else toned
        places = np.pad(rows, below, "edge"), np.pad(columns, right, "edge")
        residual = self.model.detail(padded, self.curves, self.knees, *places)[0][:, :height, :width]
        return toned, residual if amount == 1 else amount * residual
