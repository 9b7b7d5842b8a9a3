"""What became of a file."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Generic, TypeVar


class Status(StrEnum):
    """How the work on a file ended."""

    FIXED = "fixed"
    UNCHANGED = "unchanged"
    """It needed no visible change. Its bytes were copied, unless an option changed its format or metadata."""
    FUSED = "fused"
    PLANNED = "planned"
    """A dry run would have fixed or fused it."""
    SKIPPED = "skipped"
    """Its result was there already."""
    FAILED = "failed"


Location = TypeVar("Location", Path, str)


@dataclass(frozen=True)
class Outcome(Generic[Location]):
    """A file's result, whose locations are paths, or text where they may be remote."""

    source: Location
    destination: Location | None
    status: Status
    notes: tuple[str, ...] = ()
    """What could not be kept, or had to be assumed."""
    error: str | None = None
    controls: dict[str, float] | None = None
    """The controls that the correction applied, by name."""


@dataclass(frozen=True)
class Clipping:
    """The shares of a picture, from 0 to 1, that are black in every channel, and at white in any."""

    shadows: float
    highlights: float
    source_shadows: float
    source_highlights: float


@dataclass(frozen=True)
class Forecast(Outcome[str]):
    """What a dry run reports. Its status is the one that a real run would give, but `planned` for `fixed`."""

    would_change: bool = False
    """Whether the result would look different from the source, or have another size."""
    clipping: Clipping | None = None


@dataclass(frozen=True)
class Result(Outcome[Path]):
    """What `fix_file` returns."""


@dataclass(frozen=True)
class FuseResult(Result):
    """Its `source` is the middle exposure."""

    frames: tuple[Path, ...] = ()
    """Darkest first."""
    aligned: tuple[Path, ...] = ()
    """The frames that were moved."""
    deghosted: tuple[Path, ...] = ()
    """Those in which something had moved."""
