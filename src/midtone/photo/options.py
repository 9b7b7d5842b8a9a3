"""The user's adjustments to a fix, checked once."""

from dataclasses import dataclass
from typing import Literal, TypedDict

from midtone import limits
from midtone.errors import UsageError
from midtone.swift.controls import Controls

SLIDERS = {
    "shadows": "darken or open the shade",
    "highlights": "darken or brighten what is well lit",
    "contrast": "less or more contrast",
    "saturation": "less or more colour; -1 is grey",
    "warmth": "bluer or warmer",
    "tint": "greener or more magenta",
}
"""The controls that run from -1 to 1, with what each end does."""

WhiteBalance = Literal["keep", "auto"]


def _check(name: str, value: float, bounds: tuple[float, float]) -> None:
    if not bounds[0] <= value <= bounds[1]:
        raise UsageError(f"{name} must be from {bounds[0]:g} to {bounds[1]:g}, not {value:g}")


@dataclass(frozen=True)
class Adjustments:
    strength: float = 1.0
    exposure: float = 0.0
    denoise: float = 1.0
    shadows: float = 0.0
    highlights: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    warmth: float = 0.0
    tint: float = 0.0
    white_balance: WhiteBalance = "keep"

    def __post_init__(self) -> None:
        _check("strength", self.strength, limits.STRENGTH)
        _check("exposure", self.exposure, limits.EXPOSURE)
        _check("denoise", self.denoise, limits.DENOISE)
        for name in SLIDERS:
            _check(name, getattr(self, name), limits.SLIDER)
        if self.white_balance not in ("keep", "auto"):
            raise UsageError(f"the white balance is keep or auto, not {self.white_balance}")

    @property
    def controls(self) -> Controls[float]:
        """Those that act on top of the automatic result."""
        return Controls(**{name: float(getattr(self, name)) for name in ("exposure", *SLIDERS)})

    @property
    def edits(self) -> bool:
        """Whether they ask for a change even where the model would make none."""
        return bool(self.controls) or self.white_balance == "auto" or self.denoise > 1


class AdjustmentOptions(TypedDict, total=False):
    """The fields of `Adjustments`, as keyword arguments."""

    strength: float
    exposure: float
    denoise: float
    shadows: float
    highlights: float
    contrast: float
    saturation: float
    warmth: float
    tint: float
    white_balance: WhiteBalance
