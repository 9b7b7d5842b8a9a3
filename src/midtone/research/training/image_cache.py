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
from midtone.research.training import scene_matching
from midtone.research.training.dataset import Scene
from midtone.research.training.pseudo_targets import brightness
from midtone.research.training.recipe import Data

_DARK_LUMA = 60 / 255


class ExampleKind(IntEnum):
    """Where an example's input comes from."""

    REAL = 0
    REAL_DARK = 1
    SYNTHETIC = 2
    """A good photo, which is given an exposure error when it is drawn."""


@dataclass(frozen=True)
class Split:
    """The training or the validation examples, with the probability of drawing each."""

    examples: Tensor
    """(N, 5): the offsets of the input and of the target, their height and width, and the `ExampleKind`."""
    cumulative: Tensor
    """(N,): the cumulative probabilities."""

    def draw(self, count: int) -> Tensor:
        """`count` random rows of `examples`, with replacement."""
        random = torch.rand(count, device=self.cumulative.device)
        return self.examples[torch.searchsorted(self.cumulative, random).clamp(max=len(self.examples) - 1)]


@dataclass(frozen=True)
class ImageCache:
    """The decoded images, and the two splits that index them."""

    pixels: Tensor
    """One int32 for each RGB pixel. Each image has a square copy (for views), then a full copy (for crops)."""
    square: int
    training: Split
    validation: Split

    def read(self, start: Tensor, width: Tensor | int, rows: Tensor, columns: Tensor) -> Tensor:
        """(B, 3, H, W) in 0..1 at rows (B, H) and columns (B, W) of the pictures that begin at `start` (B, 1)."""
        packed = self.pixels.take((start + rows * width)[..., None] + columns[:, None])
        return packed[..., None].view(torch.uint8)[..., :3].permute(0, 3, 1, 2).contiguous().float().div_(255)


def _store(file: BinaryIO, pixels: np.ndarray, square: int, native: bool) -> int:
    start = file.tell() // 4
    copies = [cv2.resize(pixels, (square, square), interpolation=cv2.INTER_AREA)] if square else []
    file.writelines(cv2.cvtColor(copy, cv2.COLOR_RGB2RGBA).data for copy in copies + [pixels] * native)
    return start


def held_out(descriptors: list[np.ndarray], subsets: np.ndarray, share: float) -> np.ndarray:
    """Mark `share` of each subset's scenes for validation. Similar scenes stay on the same side of the split."""
    groups, held = scene_matching.group(descriptors), set[int]()
    for subset in np.unique(subsets):
        own = np.random.default_rng(0).permutation(np.unique(groups[subsets == subset]))
        held |= set(own[: min(max(1, round(share * len(own))), len(own) - 1)].tolist())
    if not held:
        raise SourceError("training needs at least two different scenes, one of them for validation")
    return np.isin(groups, list(held))


def _split(rows: np.ndarray, subsets: np.ndarray, mix: Mapping[str, float], device: torch.device) -> Split:
    weights = sum(share * (subsets == name) / max((subsets == name).sum(), 1) for name, share in mix.items())
    cumulative = np.cumsum(weights) / np.sum(weights)
    return Split(torch.tensor(rows, device=device), torch.tensor(cumulative, dtype=torch.float32, device=device))


def load_cache(
    found: Sequence[Scene],
    mix: Mapping[str, float],
    data: Data,
    scratch: Path,
    device: torch.device,
    advance: Callable[[float], None],
) -> ImageCache:
    """Decode the scenes onto `device`, and split them into training and validation.

    The pixels are memory-mapped from a temporary file in `scratch`, so on a CPU the data may be larger than the
    memory. `advance` is called with 1 after each scene.
    """
    square = data.view * 5 // 4 if data.windows else data.view
    rows, owners, descriptors = [], [], []
    with tempfile.TemporaryFile(dir=scratch) as file, ThreadPoolExecutor(cores()) as readers:
        step = 4 * cores()
        chunks = (
            readers.map(lambda scene: scene.read(data.side), found[k : k + step]) for k in range(0, len(found), step)
        )
        for number, (inputs, target) in enumerate(pictures for chunk in chunks for pictures in chunk):
            start = _store(file, target, square, bool(data.crop))
            kinds = [
                ExampleKind.REAL_DARK if brightness(pixels) < _DARK_LUMA else ExampleKind.REAL for pixels in inputs
            ] or [ExampleKind.SYNTHETIC]
            starts = [_store(file, pixels, square, bool(data.crop)) for pixels in inputs] or [start]
            rows += [[at, start, *target.shape[:2], kind] for at, kind in zip(starts, kinds, strict=True)]
            owners += [number] * len(kinds)
            descriptors.append(scene_matching.edge_descriptor(target))
            advance(1)
        file.flush()
        pixels = torch.from_numpy(np.memmap(file, np.int32, "r+"))
    try:
        pixels = pixels.to(device)
    except torch.OutOfMemoryError as error:
        raise TooLargeError(
            f"the data takes {pixels.nbytes / 1e9:.0f} GB, too much for the GPU: set data.side"
        ) from error
    subsets, table = np.array([scene.subset for scene in found]), np.array(rows)
    held = held_out(descriptors, subsets, data.validation)[owners]
    training, validation = (_split(table[side], subsets[owners][side], mix, device) for side in (~held, held))
    return ImageCache(pixels, square, training, validation)
