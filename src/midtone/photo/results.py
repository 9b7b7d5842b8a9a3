"""What is to be done to a file, and what became of it."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from midtone.media.catalogue import Format
    from midtone.models.interface import Look


@dataclass(frozen=True)
class Job:
    source: Path
    format: "Format"
    destination: Path
    target: "Format"
    look: "Look | None" = None
    """In place of its own, for a photo of a sequence."""


class Status(StrEnum):
    FIXED = "fixed"
    UNCHANGED = "unchanged"
    """It needed no visible change. Its bytes were copied, unless an option changed its format or metadata."""
    FUSED = "fused"
    PLANNED = "planned"
    """A dry run would have fused it."""
    SKIPPED = "skipped"
    FAILED = "failed"


Location = TypeVar("Location", Path, str)


@dataclass(frozen=True)
class Outcome(Generic[Location]):
    source: Location
    destination: Location | None
    status: Status
    notes: tuple[str, ...] = ()
    """What could not be kept, or had to be assumed."""
    error: str | None = None
    controls: dict[str, float] | None = None
    """The controls that the correction applied, by name."""


@dataclass(frozen=True)
class Result(Outcome[Path]):
    pass


@dataclass(frozen=True)
class FuseResult(Result):
    """Its `source` is the middle exposure."""

    frames: tuple[Path, ...] = ()
    """Darkest first."""
    aligned: tuple[Path, ...] = ()
    """The frames that were moved."""
    deghosted: tuple[Path, ...] = ()
    """Those in which something had moved."""
