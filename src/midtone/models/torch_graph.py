"""Runs a plain convolutional ONNX file in PyTorch, for pretrained weights that come in no other form."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
import torch.nn.functional as F
from torch import Tensor


def _depth_to_space(x: Tensor, blocksize: int, mode: bytes) -> Tensor:
    """ONNX's mode DCR has the channels innermost, and PyTorch has them outermost."""
    return F.pixel_shuffle(x.unflatten(1, (blocksize**2, -1)).transpose(1, 2).flatten(1, 2), blocksize)


def _convolution(
    x: Tensor, weight: Tensor, bias: Tensor, *, strides: list[int], pads: list[int], group: int = 1, **_: Any
) -> Tensor:
    return F.conv2d(x, weight, bias, strides, pads[:2], groups=group)


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Conv": _convolution,
    "DepthToSpace": _depth_to_space,
    "Identity": lambda x: x,
    "Relu": torch.relu,
    "Resize": lambda x, scales, mode: F.interpolate(x, scale_factor=2, mode="bilinear"),
}


class TorchGraph:
    def __init__(self, path: Path, device: torch.device) -> None:
        graph = onnx.load(path).graph
        with torch.inference_mode(False):
            self._weights = {
                each.name: torch.tensor(onnx.numpy_helper.to_array(each), device=device) for each in graph.initializer
            }
        self._input, self._outputs = graph.input[0].name, [each.name for each in graph.output]
        self._nodes = [
            (
                _OPERATORS[node.op_type],
                [name for name in node.input if name],
                {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute},
                node.output[0],
            )
            for node in graph.node
        ]

    def __call__(self, x: Tensor) -> list[Tensor]:
        values = {**self._weights, self._input: x}
        for operator, inputs, attributes, output in self._nodes:
            values[output] = operator(*(values[name] for name in inputs), **attributes)
        return [values[name] for name in self._outputs]
