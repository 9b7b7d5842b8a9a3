"""What every model offers, so that no caller knows which network it holds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from midtone.models.card import Card
from midtone.pixels.ranges import Planes
from midtone.pixels.survey import Survey


class Look(ABC):
    """The correction decided for one picture. Deciding is done once; rendering any part of it is cheap.

    The defaults are those of a model that decides nothing ahead, and so cannot be steadied.
    """

    noise: float
    """From 0 to 1, as its gain exposes noise."""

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


class Model(ABC):
    margin: int | None = None
    """How far beyond a tile the model reads; None if it must see the whole picture."""

    def __init__(self, card: Card) -> None:
        self.card = card

    @abstractmethod
    def look(self, surveys: Sequence[Survey]) -> Look:
        """Decide one look for a picture, or for several frames that must match."""


def positions(span: slice, side: int) -> Planes:
    """The centres of the pixels of `span`, in 0..1 of a side."""
    return (np.arange(*span.indices(side), dtype=np.float32) + 0.5) / side
