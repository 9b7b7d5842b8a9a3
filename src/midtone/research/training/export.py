"""Writes a network as a model folder: its card, its weights, and ONNX files where it runs without PyTorch."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn
from torch.export import Dim

from midtone.fusion.methods import BLEND
from midtone.image.blending import LEVELS
from midtone.image.thumbnails import THUMBNAIL
from midtone.media.storage import commit_folder
from midtone.models import grid as runtime
from midtone.models.card import WEIGHTS, Card, write_card
from midtone.networks.fusion import SwiftFusion
from midtone.networks.grid.network import GridNetwork
from midtone.networks.tiled import centres
from midtone.swift.meter import Meter
from midtone.swift.model import DENOISER, METER
from midtone.swift.network import Swift
from midtone.swift.statistics import NAMES


class _Curves(nn.Module):
    def __init__(self, relight: Callable[..., Tensor]) -> None:
        super().__init__()
        self.relight = relight

    def forward(
        self, image: Tensor, curves: Tensor, colour: Tensor, knees: Tensor, rows: Tensor, columns: Tensor
    ) -> Tensor:
        return self.relight(image, curves, colour, knees, rows, columns)


def _write_onnx(module: nn.Module, example: tuple[Tensor, ...], shapes: Any, path: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(module.eval(), example, dynamic_shapes=shapes, opset_version=18, verbose=False)
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with the exporting machine's paths
    path.write_bytes(model.SerializeToString())


@torch.no_grad()
def _export_grid(swift: GridNetwork, folder: Path) -> None:
    thumbnail, tile = torch.zeros(1, 3, THUMBNAIL, THUMBNAIL), torch.zeros(1, 3, 64, 96)
    grids = swift.tone(thumbnail)  # also builds the Fourier bases, which tracing must find ready
    place = (centres(64, 64, tile), centres(96, 96, tile))
    height, width = Dim("height"), Dim("width")
    _write_onnx(swift.tone, (thumbnail,), None, folder / runtime.TONE)
    shapes: tuple[Any, ...] = ({2: height, 3: width}, None, None, None, {1: height}, {1: width})
    _write_onnx(
        _Curves(swift.tone.relight),
        (tile, grids.curves, grids.colour, grids.knees, *place),
        shapes,
        folder / runtime.CURVES,
    )
    shapes = ({2: 8 * height, 3: 8 * width}, None, None, {1: 8 * height}, {1: 8 * width})
    _write_onnx(swift.detail, (tile, grids.curves, grids.knees, *place), shapes, folder / runtime.DETAIL)


class _Metering(nn.Module):
    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self.meter = meter

    def forward(self, statistics: Tensor) -> Tensor:
        return torch.cat(self.meter(statistics).values(), 1)


@torch.no_grad()
def _export_swift(swift: Swift, folder: Path) -> None:
    _write_onnx(_Metering(swift.meter), (torch.zeros(1, len(NAMES)),), None, folder / METER)
    height, width = Dim("height"), Dim("width")
    example = torch.zeros(1, 3, 64, 96), torch.ones(1, 1, 16, 24), torch.zeros(1, 3, 1, 1)
    shapes = {2: 8 * height, 3: 8 * width}, {2: 2 * height, 3: 2 * width}, None
    _write_onnx(swift.denoiser, example, shapes, folder / DENOISER)


class _Blend(nn.Module):
    def __init__(self, fusion: SwiftFusion) -> None:
        super().__init__()
        self.fusion = fusion

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.fusion.blend(frames))


@torch.no_grad()
def _export_fusion(fusion: SwiftFusion, folder: Path) -> None:
    unit = 2 ** (LEVELS - 1)
    shapes = ({1: Dim("frames"), 3: unit * Dim("height"), 4: unit * Dim("width")},)
    _write_onnx(_Blend(fusion), (torch.zeros(1, 5, 3, 2 * unit, 3 * unit),), shapes, folder / BLEND)


def export(module: nn.Module, card: Card, folder: Path, overwrite: bool = False) -> None:
    """Write `module` and its card to the model folder `folder`, whole or not at all."""
    module = module.cpu().eval()
    with commit_folder(folder, overwrite) as draft:
        (draft / WEIGHTS).write_bytes(save({name: value.contiguous() for name, value in module.state_dict().items()}))
        if isinstance(module, Swift):
            _export_swift(module, draft)
        if isinstance(module, GridNetwork):
            _export_grid(module, draft)
        if isinstance(module, SwiftFusion):
            _export_fusion(module, draft)
        write_card(card, draft)
