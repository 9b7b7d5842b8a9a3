"""What a data set holds, whatever its layout on disk."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

USUAL_EXPERT = "c"
"""Of FiveK's five retouchers, the one whom the field trains on."""


@dataclass(frozen=True)
class Pair:
    """A badly exposed photo and its well-exposed references."""

    source: Path
    references: Mapping[str, Path]
    """By expert, `a` to `e`; a lone reference is under the empty name."""
    scene: str
    """Shared by the pairs of one reference, which must stay on one side of a validation split."""
    group: str = ""
    """A part that is also scored alone: `under`, `over`, a camera."""

    @property
    def reference(self) -> Path:
        """The one to train on."""
        return self.references.get(USUAL_EXPERT) or next(iter(self.references.values()))


@dataclass(frozen=True)
class Bracket:
    """The frames of one scene, with perhaps a reference for their fusion."""

    frames: tuple[Path, ...]
    reference: Path | None
    scene: str


@dataclass(frozen=True)
class DataSet:
    """One split of a data set, and the name of its layout."""

    layout: str
    pairs: tuple[Pair, ...] = ()
    brackets: tuple[Bracket, ...] = ()
    """Beside pairs, these are the same files seen as sequences."""
    photos: tuple[Path, ...] = ()
