"""Puts a user's controls on top of any model's look."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

from midtone.image.ranges import Planes
from midtone.image.statistics import ImageStatistics
from midtone.models.catalogue import DEFAULT, load_model
from midtone.models.interface import Look
from midtone.swift.controls import Controls
from midtone.swift.illumination import small_copy
from midtone.swift.model import SwiftLook, SwiftModel


@dataclass(frozen=True, eq=False)
class _Chained(Look):
    """Another model's look, and then Swift's tone and denoiser with the user's controls alone."""

    first: Look
    then: SwiftLook

    @property
    def controls(self) -> dict[str, float]:
        return self.then.controls

    @property
    def noise(self) -> float:
        return max(self.first.noise, self.then.noise)

    @property
    def margin(self) -> int | None:
        return self.first.margin and self.first.margin + self.then.margin

    def render(self, planes: Planes, rows: Planes, columns: Planes, denoise: float) -> Planes:
        result = self.first.render(planes, rows, columns, min(denoise, 1))
        return self.then.render(result.clip(0, 1), rows, columns, denoise)


def edited(look: Look, manual: Controls[float], seen: ImageStatistics, sample: Callable[[], Planes]) -> Look:
    """The look with these controls on top. `sample` gives a reduced copy of the picture, as `seen` has one."""
    if isinstance(look, SwiftLook):
        return replace(look, manual=manual)
    swift, small = cast(SwiftModel, load_model(DEFAULT, "cpu")), small_copy(sample())
    then = replace(swift.unmetered(small if look.is_idle else look.preview(small), seen), manual=manual)
    return then if look.is_idle else _Chained(look, then)
