"""What every model offers, so that no caller knows which network it holds or where that runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from midtone import limits
from midtone.image import grain, tiles
from midtone.image.ranges import Planes, from_planes, to_planes
from midtone.image.statistics import ImageStatistics
from midtone.models.card import Card

if TYPE_CHECKING:
    from midtone.models.engine import Engine

REACH = 56
"""The denoisers reach 64 pixels, but what comes from beyond 56 is under 1/255."""

_SMALL = 1 << 16  # pixels that are quicker to render on the host than to send to a GPU


def positions(span: slice, side: int) -> Planes:
    """The centres of the pixels of `span`, in 0..1 of a side."""
    return (np.arange(*span.indices(side), dtype=np.float32) + 0.5) / side


class Look(ABC):
    """The correction decided for one picture. Deciding is done once; rendering any part of it is cheap.

    Planes are sRGB (3, H, W) in 0..1 that lie at `rows` and `columns`, in 0..1, of the picture. The defaults are those
    of a model that decides nothing ahead.
    """

    @property
    def noise(self) -> float:
        """From 0 to 1, as its gain exposes noise."""
        return 1.0

    def denoising(self, denoise: float) -> float:
        """The most that any pixel is denoised, from 0 to 1, at a user's setting from 0 to 2."""
        return min(denoise, 1) * self.noise + max(denoise - 1, 0) * (1 - self.noise)

    @property
    def controls(self) -> dict[str, float] | None:
        """The named controls that it applies, if it has any."""
        return None

    @property
    def margin(self) -> int | None:
        """How far beyond a tile its denoising reads; None if it must see the whole picture."""
        return None

    @property
    def is_idle(self) -> bool:
        return False

    def tiles(self, height: int, width: int, margin: int | None) -> list[list[tiles.Tile]]:
        """The rows of tiles in which a picture is rendered soonest."""
        return tiles.plan(height, width, margin)

    def prefers_whole(self, interlaced: bool) -> bool:
        """Whether a clip's frame is best given to it in one piece, at full size."""
        return self.margin is None

    def denoising_step(self, height: int, width: int) -> int:
        """By how much a picture of this size is reduced for denoising."""
        return 1 if self.margin is None else grain.step_for(height, width)

    def numbers(self) -> Planes:
        """All that was decided, in one row, which can be averaged over time."""
        return np.empty(0, np.float32)

    def with_numbers(self, numbers: Planes) -> Self:
        return self

    def scaled(self, share: float) -> Self:
        """At this strength."""
        return self

    def brightened(self, log_gain: float) -> Self:
        """With a further gain on the levels."""
        return self

    def following(self, sample: Callable[[], Planes], seen: ImageStatistics | None = None) -> Self:
        """The same decision for another frame of the scene, of which `sample` gives a reduced copy."""
        return self

    @abstractmethod
    def render(self, planes: Planes, rows: Planes, columns: Planes, denoise: float) -> Planes:
        """The planes corrected, and not clipped. They may be overwritten, which spares a tile's worth of memory."""

    def preview(self, reduced: Planes) -> Planes:
        """The whole picture at any size, without denoising."""
        rows, columns = (positions(slice(None), side) for side in reduced.shape[1:])
        return self.render(reduced.copy(), rows, columns, 0).clip(0, 1)

    def toned_and_residual(
        self, planes: Planes, rows: Planes, columns: Planes, denoise: float
    ) -> tuple[Planes, Planes | None]:
        """The planes without denoising, and what that would add, if anything."""
        toned = self.render(planes.copy(), rows, columns, 0)
        return toned, self.render(planes, rows, columns, denoise) - toned

    def render_pixels(self, pixels: np.ndarray, rows: Planes, columns: Planes, denoise: float) -> np.ndarray:
        """`render` from and to uint8 (H, W, 3)."""
        return from_planes(self.render(to_planes(pixels), rows, columns, denoise), np.uint8)


class Model(ABC):
    def __init__(self, card: Card, path: Path) -> None:
        self.card, self.path = card, path

    @abstractmethod
    def look(self, frames: Sequence[ImageStatistics]) -> Look:
        """Decide one look for a picture, or for several frames that must match."""

    @property
    def unsteady(self) -> str | None:
        """Why the frames of a clip or a sequence cannot be given one steady look, if they cannot."""
        return None


class TiledModel(Model):
    """It decides on the host, and renders there too, or in PyTorch on `device`."""

    def __init__(self, card: Card, path: Path, device: str | None) -> None:
        super().__init__(card, path)
        self.engine: Engine | None = None
        if device:
            from midtone.models.modules import read_engine

            self.engine = read_engine(path, device)


class TiledLook(Look):
    model: TiledModel

    @property
    def margin(self) -> int:
        return REACH

    def tiles(self, height: int, width: int, margin: int | None) -> list[list[tiles.Tile]]:
        return tiles.plan(height, width, margin, *((1, limits.GPU_TILE_PIXELS) if self.model.engine else ()))

    def prefers_whole(self, interlaced: bool) -> bool:
        return self.model.engine is not None and not interlaced

    def denoising_step(self, height: int, width: int) -> int:
        return 1 if self.model.engine else super().denoising_step(height, width)

    @abstractmethod
    def parameters(self, denoise: float) -> list[Planes]:
        """What its network's `decide` would return, without the axis for the batch."""

    @abstractmethod
    def toned_and_residual(
        self, planes: Planes, rows: Planes, columns: Planes, denoise: float
    ) -> tuple[Planes, Planes | None]:
        """On the host."""

    def _on_device(self, values: np.ndarray, rows: Planes, columns: Planes, denoise: float) -> np.ndarray | None:
        cleans = bool(self.denoising(denoise))
        if self.model.engine is None or (len(rows) * len(columns) < _SMALL and not cleans):
            return None
        return self.model.engine.render_array(values, rows, columns, self.parameters(denoise), cleans)

    def render(self, planes: Planes, rows: Planes, columns: Planes, denoise: float) -> Planes:
        if (result := self._on_device(planes, rows, columns, denoise)) is not None:
            return result
        toned, residual = self.toned_and_residual(planes, rows, columns, denoise)
        return toned if residual is None else np.add(toned, residual, out=toned)

    def render_pixels(self, pixels: np.ndarray, rows: Planes, columns: Planes, denoise: float) -> np.ndarray:
        result = self._on_device(pixels, rows, columns, denoise)  # a GPU takes the pixels as they are
        return super().render_pixels(pixels, rows, columns, denoise) if result is None else result
