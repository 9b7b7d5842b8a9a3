"""The options of a fix, checked once."""

from dataclasses import dataclass

from midtone import limits
from midtone.errors import UsageError
from midtone.media.files import check_megapixels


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


@dataclass(frozen=True)
class FileOptions:
    format: str | None = None
    quality: int | None = None
    strip: bool = False
    overwrite: bool = False
    max_megapixels: float = limits.MAX_MEGAPIXELS
    codec: str | None = None

    def __post_init__(self) -> None:
        if self.quality is not None:
            _check("quality", self.quality, limits.QUALITY)
        if self.codec not in (None, *limits.CODECS):
            raise UsageError(f"no codec is called {self.codec}; there are {', '.join(limits.CODECS)}")
        if not self.max_megapixels > 0:
            raise UsageError(f"the limit in megapixels must be above 0, not {self.max_megapixels:g}")

    def admit(self, pixels: int) -> None:
        check_megapixels(pixels, self.max_megapixels, " (--max-megapixels)")
