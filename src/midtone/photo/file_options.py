"""The options that say how a result is saved, checked once."""

from dataclasses import dataclass
from numbers import Integral

from midtone import limits
from midtone.errors import UsageError
from midtone.media.files import check_megapixels


def check_resize(long_side: int | None) -> None:
    """Raise unless it is None or a number of pixels."""
    if long_side is not None and not (isinstance(long_side, Integral) and long_side > 0):
        raise UsageError(f"resize takes the longer side in whole pixels, 1 or more, not {long_side}")


@dataclass(frozen=True)
class FileOptions:
    """The command's options of the same names."""

    format: str | None = None
    quality: int | None = None
    strip: bool = False
    overwrite: bool = False
    max_megapixels: float = limits.MAX_MEGAPIXELS
    codec: str | None = None
    again: bool = False
    """Correct a file although it bears the mark of an earlier correction."""
    resize: int | None = None
    """The most pixels that the longer side may have. Nothing is enlarged."""

    def __post_init__(self) -> None:
        lowest, highest = limits.QUALITY
        if self.quality is not None and not lowest <= self.quality <= highest:
            raise UsageError(f"quality must be from {lowest:g} to {highest:g}, not {self.quality:g}")
        if self.codec not in (None, *limits.CODECS):
            raise UsageError(f"no codec is called {self.codec}; there are {', '.join(limits.CODECS)}")
        check_resize(self.resize)
        if not self.max_megapixels > 0:
            raise UsageError(f"the limit in megapixels must be above 0, not {self.max_megapixels:g}")

    def admit(self, pixels: int) -> None:
        """Refuse a picture that is past `max_megapixels`."""
        check_megapixels(pixels, self.max_megapixels, " (--max-megapixels)")
