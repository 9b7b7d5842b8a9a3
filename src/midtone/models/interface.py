"""What every model offers, so that no caller knows which network it holds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from midtone.image.ranges import Planes, from_planes, to_planes
from midtone.image.statistics import ImageStatistics
from midtone.models.card import Card


class Look(ABC):
    """The correction decided for one picture. Deciding is done once; rendering any part of it is cheap.

    The defaults are those of a model that decides nothing ahead, and so cannot be steadied.
    """

    noise: float
    """From 0 to 1, as its gain exposes noise."""
    accelerated = False
    """It renders on a GPU, which is better given whole pictures."""
    banded: float = 0.0
    """From 0 to 1, as the picture has gradients that gain would turn into bands."""

    @property
    def margin(self) -> int | None:
        """How far beyond a tile its denoising reads; None if it must see the whole picture."""
        return None

    @property
    def is_idle(self) -> bool:
        return False

    def numbers(self) -> Planes:
        """All that was decided, in one row, which can be averaged over time."""
        return np.empty(0, np.float32)

    def with_numbers(self, numbers: Planes) -> Self:
        return self

    def scaled(self, share: float) -> Self:
        return self

    def brightened(self, log_gain: float) -> Self:
        return self

    @abstractmethod
    def render(self, planes: Planes, rows: Planes, columns: Planes, strength: float, denoise: float) -> Planes:
        """Correct sRGB planes in 0..1 that lie at `rows` and `columns`, in 0..1, of the picture.

        `planes` may be overwritten, which spares a tile's worth of memory. The result is not clipped.
        """

    def preview(self, reduced: Planes, strength: float = 1.0) -> Planes:
        """The whole picture at any size, without denoising."""
        rows, columns = (positions(slice(None), side) for side in reduced.shape[1:])
        return self.render(reduced.copy(), rows, columns, strength, 0).clip(0, 1)

    def render_both(self, planes: Planes, rows: Planes, columns: Planes, strength: float) -> tuple[Planes, Planes]:
        """The planes without denoising, and what all of it would add."""
        toned = self.render(planes.copy(), rows, columns, strength, 0)
        return toned, self.render(planes, rows, columns, strength, 1) - toned

    def render_pixels(
        self, pixels: np.ndarray, rows: Planes, columns: Planes, strength: float, denoise: float
    ) -> np.ndarray:
        """The same from and to uint8 (H, W, 3), which a GPU takes as they are."""
        return from_planes(self.render(to_planes(pixels), rows, columns, strength, denoise), np.uint8)


class Model(ABC):
    local: bool = False
    """It decides on a thumbnail and renders in tiles. If not, it must see the whole picture."""

    def __init__(self, card: Card, path: Path) -> None:
        self.card, self.path = card, path

    @abstractmethod
    def look(self, surveys: Sequence[ImageStatistics]) -> Look:
        """Decide one look for a picture, or for several frames that must match."""


def positions(span: slice, side: int) -> Planes:
    """The centres of the pixels of `span`, in 0..1 of a side."""
    return (np.arange(*span.indices(side), dtype=np.float32) + 0.5) / side
