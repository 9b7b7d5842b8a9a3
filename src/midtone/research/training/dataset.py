"""Finds and checks the training data, and reads it as examples."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from midtone.errors import SourceError
from midtone.research.datasets.check import check
from midtone.research.datasets.layouts import find
from midtone.research.datasets.reading import read_rgb
from midtone.research.training.pseudo_targets import brightness, fused_target


@dataclass(frozen=True)
class Scene:
    """The files of one scene: its inputs and their target."""

    subset: str
    """The name of its sub-folder in the recipe's `data.mix`."""
    inputs: tuple[Path, ...]
    """Empty for a good photo, whose input is synthesised when it is drawn."""
    target: Path | None
    """None for a bracket without a reference, whose target is its own fusion."""

    def read(self, side: int) -> tuple[list[np.ndarray], np.ndarray]:
        """The inputs, darkest first, and the target: uint8 (H, W, 3), reduced to the short side `side`."""
        inputs = sorted((shrink(read_rgb(path), side) for path in self.inputs), key=brightness)
        return inputs, shrink(read_rgb(self.target), side) if self.target else fused_target(inputs)


def shrink(pixels: np.ndarray, short_side: int) -> np.ndarray:
    """Reduce (H, W, C) to this short side. A smaller image, or a side of 0, leaves it as it is.

    >>> shrink(np.zeros((400, 600, 3), np.uint8), 100).shape
    (100, 150, 3)
    """
    scale = short_side / min(pixels.shape[:2])
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if 0 < scale < 1 else pixels


def _scenes(subset: str, folder: Path) -> Iterator[Scene]:
    check(found := find(folder, "train"))
    inputs: dict[Path, list[Path]] = {}
    for pair in found.pairs:
        inputs.setdefault(pair.reference, []).append(pair.source)
    yield from (Scene(subset, tuple(sources), target) for target, sources in inputs.items())
    yield from (Scene(subset, bracket.frames, bracket.reference) for bracket in found.brackets if not found.pairs)
    yield from (Scene(subset, (), photo) for photo in found.photos)


def find_scenes(root: Path, mix: Mapping[str, float]) -> tuple[list[Scene], dict[str, float]]:
    """The scenes of the mix's folders, or of `root` itself if it has none of them; and the mix that applies."""
    wanted = {name: share for name, share in mix.items() if share}
    missing = [name for name in wanted if not (root / name).is_dir()]
    if len(missing) == len(wanted):
        return list(_scenes("", root)), {"": 1.0}
    if missing:
        raise SourceError(f"the recipe's data.mix also needs these folders in {root}: {', '.join(missing)}")
    return [scene for name in wanted for scene in _scenes(name, root / name)], wanted
