"""Every training picture, decoded once and packed end to end, so that a batch is one gather on the device."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import torch
from torch import Tensor

from midtone.errors import SourceError, TooLargeError
from midtone.image.threads import cores
from midtone.research.training import scenes
from midtone.research.training.corpus import Scene
from midtone.research.training.recipe import Data
from midtone.research.training.teacher import brightness

_DARK = 60 / 255


class Kind(IntEnum):
    REAL = 0
    REAL_DARK = 1
    GOOD = 2
    """Its exposure is spoilt as it is drawn."""


@dataclass(frozen=True)
class Pool:
    """Examples to draw from."""

    examples: Tensor
    """(N, 5): the offsets of the input and of the target, their height and width, and the `Kind`."""
    thresholds: Tensor
    """The cumulative probabilities."""

    def draw(self, count: int) -> Tensor:
        luck = torch.rand(count, device=self.thresholds.device)
        return self.examples[torch.searchsorted(self.thresholds, luck).clamp(max=len(self.examples) - 1)]


@dataclass(frozen=True)
class Bank:
    pixels: Tensor
    """One int32 for each RGB pixel. A picture is its square copy, if views are drawn, then itself, if crops are."""
    square: int
    training: Pool
    validation: Pool

    def read(self, start: Tensor, width: Tensor | int, rows: Tensor, columns: Tensor) -> Tensor:
        """(B, 3, H, W) in 0..1 at rows (B, H) and columns (B, W) of the pictures that begin at `start` (B, 1)."""
        packed = self.pixels.take((start + rows * width)[..., None] + columns[:, None])
        return packed[..., None].view(torch.uint8)[..., :3].permute(0, 3, 1, 2).contiguous().float().div_(255)


def _store(file: BinaryIO, pixels: np.ndarray, square: int, native: bool) -> int:
    start = file.tell() // 4
    copies = [cv2.resize(pixels, (square, square), interpolation=cv2.INTER_AREA)] if square else []
    file.writelines(cv2.cvtColor(copy, cv2.COLOR_RGB2RGBA).data for copy in copies + [pixels] * native)
    return start


def _held_out(signatures: list[np.ndarray], parts: np.ndarray, share: float) -> np.ndarray:
    """Which scenes are for validation: that share of each set, with every look-alike on the same side."""
    groups, held = scenes.group(signatures), set[int]()
    for part in np.unique(parts):
        own = np.random.default_rng(0).permutation(np.unique(groups[parts == part]))
        held |= set(own[: min(max(1, round(share * len(own))), len(own) - 1)].tolist())
    if not held:
        raise SourceError("training needs at least two different scenes, one of them for validation")
    return np.isin(groups, list(held))


def _pool(rows: np.ndarray, parts: np.ndarray, mix: Mapping[str, float], device: torch.device) -> Pool:
    weights = sum(share * (parts == name) / max((parts == name).sum(), 1) for name, share in mix.items())
    thresholds = np.cumsum(weights) / np.sum(weights)
    return Pool(torch.tensor(rows, device=device), torch.tensor(thresholds, dtype=torch.float32, device=device))


def load_bank(
    found: Sequence[Scene],
    mix: Mapping[str, float],
    data: Data,
    scratch: Path,
    device: torch.device,
    advance: Callable[[float], None],
) -> Bank:
    """The pixels go through a nameless file in `scratch`, so on a CPU the data may be larger than the memory."""
    square = data.view * 5 // 4 if data.windows else data.view
    rows, owners, signatures = [], [], []
    with tempfile.TemporaryFile(dir=scratch) as file, ThreadPoolExecutor(cores()) as readers:
        step = 4 * cores()
        chunks = (
            readers.map(lambda scene: scene.read(data.side), found[k : k + step]) for k in range(0, len(found), step)
        )
        for number, (inputs, target) in enumerate(pictures for chunk in chunks for pictures in chunk):
            start = _store(file, target, square, bool(data.crop))
            kinds = [Kind.REAL_DARK if brightness(pixels) < _DARK else Kind.REAL for pixels in inputs] or [Kind.GOOD]
            starts = [_store(file, pixels, square, bool(data.crop)) for pixels in inputs] or [start]
            rows += [[at, start, *target.shape[:2], kind] for at, kind in zip(starts, kinds, strict=True)]
            owners += [number] * len(kinds)
            signatures.append(scenes.signature(target))
            advance(1)
        file.flush()
        pixels = torch.from_numpy(np.memmap(file, np.int32, "r+"))
    try:
        pixels = pixels.to(device)
    except torch.OutOfMemoryError as error:
        raise TooLargeError(
            f"the data takes {pixels.nbytes / 1e9:.0f} GB, too much for the GPU: set data.side"
        ) from error
    parts, table = np.array([scene.part for scene in found]), np.array(rows)
    held = _held_out(signatures, parts, data.validation)[owners]
    training, validation = (_pool(table[side], parts[owners][side], mix, device) for side in (~held, held))
    return Bank(pixels, square, training, validation)
