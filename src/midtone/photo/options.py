"""The options of a fix, checked once."""

from dataclasses import dataclass

from midtone import limits
from midtone.errors import UsageError


def _check(name: str, value: float, bounds: tuple[float, float]) -> None:
    if not bounds[0] <= value <= bounds[1]:
        raise UsageError(f"{name} must be from {bounds[0]:g} to {bounds[1]:g}, not {value:g}")


@dataclass(frozen=True)
class Adjustments:
    strength: float = 1.0
    exposure: float = 0.0
    denoise: float = 1.0

    def __post_init__(self) -> None:
        _check("strength", self.strength, limits.STRENGTH)
        _check("exposure", self.exposure, limits.EXPOSURE)
        _check("denoise", self.denoise, limits.DENOISE)
