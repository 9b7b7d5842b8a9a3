"""The training scenes, decoded and held in memory, and what both kinds of sample do with them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch

from midtone.image.ranges import Planes, to_planes
from midtone.research.training.synthesis import CameraResponse
from midtone.swift.faces import find_faces


@dataclass(frozen=True, eq=False)
class LoadedScene:
    """Pictures are uint8 RGB."""

    subset: str
    inputs: list[np.ndarray]
    """Empty for a photo, whose exposure is spoilt as it is drawn."""
    target: np.ndarray
    fused: bool = False
    """The target is the fusion of the inputs, and not a reference."""

    @cached_property
    def faces(self) -> np.ndarray:
        return find_faces(to_planes(self.target), self.target.shape[1] / self.target.shape[0])


def resized(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinking = height < pixels.shape[0]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


class Camera:
    """A random response curve, on planes (3, H, W)."""

    def __init__(self, shoulder: float | None = None) -> None:
        response = CameraResponse.random(torch.empty(1))
        self._response = response if shoulder is None else response._replace(shoulder=torch.tensor(shoulder))

    def to_light(self, planes: Planes) -> Planes:
        return self._response.to_linear(torch.from_numpy(planes))[0].numpy()

    def to_levels(self, light: Planes) -> Planes:
        return self._response.from_linear(torch.from_numpy(light.astype(np.float32, copy=False)))[0].numpy().clip(0, 1)
