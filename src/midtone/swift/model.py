"""Swift from its two ONNX files, without PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from midtone.image.ranges import Planes
from midtone.image.statistics import ImageStatistics
from midtone.image.threads import in_background, once
from midtone.image.tiles import ALIGNMENT
from midtone.models.card import Card
from midtone.models.interface import TiledLook, TiledModel
from midtone.models.onnx_graph import Graph
from midtone.swift import tone
from midtone.swift.backend import detector
from midtone.swift.controls import Controls
from midtone.swift.faces import face_mask, find_faces
from midtone.swift.graphics import graphic_share
from midtone.swift.illumination import coefficients, guide_of, illumination, small_copy
from midtone.swift.noise import measure_noise
from midtone.swift.statistics import light_statistics
from midtone.swift.tables import ToneTables

METER, DENOISER = "meter.onnx", "denoiser.onnx"

_UNSEEN = 0.002  # controls under this move no 8-bit level


class SwiftModel(TiledModel):
    def __init__(self, card: Card, folder: Path, device: str | None = None) -> None:
        super().__init__(card, folder, device)
        detector()  # loaded now, while the first photo is being decoded
        self.meter, self.denoiser = Graph(folder / METER, optimise=False), Graph(folder / DENOISER, lazy=True)

    def _metered(self, seen: ImageStatistics) -> "SwiftLook":
        faces = in_background(lambda: face_mask(find_faces(seen.sample, seen.size[1] / seen.size[0])))
        guide = guide_of(small := small_copy(seen.sample))
        maps = coefficients(guide)
        [values] = self.meter(light_statistics(small, guide, illumination(guide, maps), faces()))
        controls = Controls(*values.tolist())
        graphic = graphic_share(seen.sample) if controls and self.card.guarded else 0
        return SwiftLook(self, (1 - graphic) * controls, maps, self._noise(seen))

    def _noise(self, seen: ImageStatistics) -> Callable[[], Planes]:
        return once(lambda: measure_noise(seen.patches(reduced=self.engine is None)))

    def look(self, frames: Sequence[ImageStatistics]) -> "SwiftLook":
        first, *others = map(self._metered, frames)
        return replace(first, automatic=1 / len(frames) * sum((look.automatic for look in others), first.automatic))

    def unmetered(self, small: Planes, seen: ImageStatistics) -> "SwiftLook":
        """A look that changes nothing, ready for a user's controls, for a picture whose small copy is now `small`."""
        return SwiftLook(self, Controls(), coefficients(guide_of(small)), self._noise(seen))


@dataclass(frozen=True, eq=False)
class SwiftLook(TiledLook):
    model: SwiftModel
    automatic: Controls[float]
    coefficients: Planes
    """Of the illumination."""
    measured_noise: Callable[[], Planes]
    manual: Controls[float] = Controls()  # noqa: RUF009 (it is frozen)
    """The user's, which act on top."""

    @cached_property
    def tables(self) -> ToneTables:
        return ToneTables([stage for stage in (self.automatic, self.manual) if stage] or [Controls()])

    @property
    def controls(self) -> dict[str, float]:
        return {name: value + 0.0 for name, value in vars(self.automatic + self.manual).items()}  # never -0.0

    @property
    def noise(self) -> float:
        return self.tables.exposed_noise

    @property
    def is_idle(self) -> bool:
        return not self.manual and max(map(abs, self.automatic.values())) < _UNSEEN

    def numbers(self) -> Planes:
        return np.array(self.automatic.values(), np.float32)

    def with_numbers(self, numbers: Planes) -> Self:
        return replace(self, automatic=Controls(*numbers.tolist()))

    def scaled(self, share: float) -> Self:
        return self if share == 1 else replace(self, automatic=share * self.automatic)

    def brightened(self, log_gain: float) -> Self:
        return replace(self, automatic=self.automatic + Controls(exposure=tone.GAMMA * log_gain / log(2)))

    def following(self, sample: Callable[[], Planes], seen: ImageStatistics | None = None) -> Self:
        noise = self.model._noise(seen) if seen else self.measured_noise
        return replace(self, coefficients=coefficients(guide_of(small_copy(sample()))), measured_noise=noise)

    def parameters(self, denoise: float) -> list[Planes]:
        stages = np.array([self.automatic.values(), self.manual.values()], np.float32)
        return [
            stages,
            self.coefficients,
            self.measured_noise() if denoise else np.zeros(3, "f4"),
            np.full(1, denoise, np.float32),
        ]

    def toned_and_residual(
        self, planes: Planes, rows: Planes, columns: Planes, denoise: float
    ) -> tuple[Planes, Planes | None]:
        lights = self.tables.relight(planes, self.coefficients, rows, columns)
        if not self.denoising(denoise):
            return planes, None
        _, height, width = planes.shape
        padding = (0, -height % ALIGNMENT), (0, -width % ALIGNMENT)
        lights = cv2.copyMakeBorder(lights, *padding[0], *padding[1], cv2.BORDER_REPLICATE)
        lights = cv2.resize(lights, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        gain, amount = self.tables.denoising(lights, denoise)
        if not amount.any():
            return planes, None
        padded = np.pad(planes, ((0, 0), *padding), "edge") if height % ALIGNMENT or width % ALIGNMENT else planes
        [residual] = self.model.denoiser(padded, gain[None], self.measured_noise()[:, None, None])
        if self.manual.saturation < 0:
            residual = np.stack(tone.desaturated(residual, self.manual.saturation))
        if amount.min() < 1:
            residual *= cv2.resize(amount, None, fx=4, fy=4)
        return planes, residual[:, :height, :width]
