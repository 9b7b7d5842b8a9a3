"""The operations of `backend` on tensors, which never leave their device."""

from collections.abc import Callable, Hashable
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.models.torch_graph import TorchGraph
from midtone.swift.backend import DETECTOR, Backend


def _box_matrix(length: int, side: int) -> np.ndarray:
    return cv2.blur(np.eye(length), (1, side), borderType=cv2.BORDER_REFLECT)


def _area_matrix(length: int, new_length: int) -> np.ndarray:
    return cv2.resize(np.eye(length), (length, new_length), interpolation=cv2.INTER_AREA)


class TorchBackend(Backend):
    """A filter is a product with two matrices, which OpenCV's own filter makes from the identity."""

    xp = torch

    def __init__(self, device: torch.device) -> None:
        self._device, self._constants = device, dict[Hashable, Tensor]()
        self._detector = TorchGraph(DETECTOR, device)

    def constant(self, make: Callable[..., Any], *arguments: Hashable) -> Tensor:
        if (key := (make.__name__, *arguments)) not in self._constants:
            with torch.inference_mode(False):
                self._constants[key] = torch.tensor(make(*arguments), dtype=torch.float32, device=self._device)
        return self._constants[key]

    def box(self, plane: Tensor, side: int) -> Tensor:
        down, across = (self.constant(_box_matrix, length, side) for length in plane.shape)
        return down @ plane @ across.T

    def dilated(self, plane: Tensor, side: int) -> Tensor:
        return F.max_pool2d(plane[None], side, 1, side // 2)[0]

    def resized(self, plane: Tensor, height: int, width: int) -> Tensor:
        down, across = (
            self.constant(_area_matrix, len(plane), height),
            self.constant(_area_matrix, plane.shape[1], width),
        )
        return down @ plane @ across.T

    def pooled(self, planes: Tensor, step: int) -> Tensor:
        return F.avg_pool2d(planes, step)

    def padded(self, planes: Tensor, below: int, right: int) -> Tensor:
        return F.pad(planes, (0, right, 0, below))

    def histogram(self, places: Tensor, weights: Tensor | None, bins: int) -> Tensor:
        weights = torch.ones_like(places) if weights is None else weights
        return places.new_zeros(bins).index_add(0, places.long().flatten(), weights.flatten())

    def detect(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        logits, boxes = self._detector(planes[None])
        return logits[0], boxes[0]


_BACKENDS: dict[torch.device, TorchBackend] = {}  # torch.compile sees through a dict, but not through functools.cache


def backend_for(device: torch.device) -> TorchBackend:
    if device not in _BACKENDS:
        _BACKENDS[device] = TorchBackend(device)
    return _BACKENDS[device]
