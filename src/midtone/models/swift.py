"""Swift from its three ONNX files, without PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from midtone.models.card import Card
from midtone.models.interface import Model
from midtone.models.onnx_graph import Graph
from midtone.pixels.ranges import Planes
from midtone.pixels.tiles import ALIGNMENT
from midtone.pixels.workers import strips

TONE, CURVES, DETAIL = "tone.onnx", "curves.onnx", "detail.onnx"


class SwiftModel(Model):
    margin = 56  # Detail reaches 64 pixels, but what comes from beyond 56 is under 1/255

    def __init__(self, card: Card, folder: Path) -> None:
        super().__init__(card)
        self.tone = Graph(folder / TONE, optimise=False)
        self.curves, self.detail = Graph(folder / CURVES), Graph(folder / DETAIL)

    def look(self, thumbnails: Sequence[Planes]) -> "SwiftLook":
        curves, guide, matrix = (np.mean(parts, axis=0) for parts in zip(*map(self.tone, thumbnails), strict=True))
        return SwiftLook(self, curves, guide, matrix)


@dataclass(frozen=True, eq=False)
class SwiftLook:
    model: SwiftModel
    curves: Planes
    guide: Planes
    matrix: Planes

    def render(self, planes: Planes, rows: Planes, columns: Planes, strength: float, denoise: float) -> Planes:
        _, height, width = planes.shape
        below, right = -height % ALIGNMENT, -width % ALIGNMENT
        identity = np.eye(3, dtype=np.float32)
        curves, matrix = strength * self.curves, identity + strength * (self.matrix - identity)
        toned = np.empty((3, height + below, width + right), np.float32)
        for strip in strips(height, width, 1 << 16):  # the sampled curves are 17 planes, which then stay in the cache
            [toned[:, strip, :width]] = self.model.curves(planes[:, strip], curves, matrix, rows[strip], columns)
        if denoise:
            toned[:, :height, width:] = toned[:, :height, width - 1 : width]
            toned[:, height:] = toned[:, height - 1 : height]
            rows, columns = np.pad(rows, (0, below), "edge"), np.pad(columns, (0, right), "edge")
            [residual] = self.model.detail(toned, self.guide, rows, columns)
            if strength * denoise != 1:
                residual *= strength * denoise
            toned += residual
        return toned[:, :height, :width]
