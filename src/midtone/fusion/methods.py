"""The methods that fuse aligned frames: RGB (H, W, 3), all uint8 or all uint16, with a display's gamma."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from midtone import extras, limits
from midtone.errors import ModelError, TooLargeError
from midtone.image.blending import LEVELS, blend, fusion_step
from midtone.image.ranges import from_planes, full_scale
from midtone.image.resampling import reduced
from midtone.image.threads import in_parallel
from midtone.models.card import FUSION, Card, read_card
from midtone.models.catalogue import BUNDLED, DEFAULT, list_models
from midtone.models.devices import choose_device
from midtone.models.onnx_graph import Graph

BLEND = "blend.onnx"
MERTENS = "mertens"


class Fuser(ABC):
    """A method of fusion. Threads may share it."""

    card: Card

    def admit(self, pixels: int, frames: int) -> None:
        """Refuse a bracket of this many frames, of `pixels` each, if the method has no memory for it."""
        self.card.admit(pixels)

    @abstractmethod
    def fuse(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        """Fuse aligned frames into one image of their shape and dtype."""


Method = str | os.PathLike[str] | Fuser


class SwiftFuser(Fuser):
    """The default on a CPU: ONNX Runtime finds weights on reduced frames, and they are applied at full size."""

    def __init__(self, card: Card, folder: Path) -> None:
        self.card, self.graph = card, Graph(folder / BLEND, optimise=False)

    def fuse(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        step = fusion_step(frames[0].shape)
        small = np.stack(list(in_parallel(lambda frame: reduced(frame, step), frames))).transpose(0, 3, 1, 2)
        padding = [(0, 0), (0, 0), *((0, -side % 2 ** (LEVELS - 1)) for side in small.shape[2:])]
        weights, offset = self.graph(np.pad(small, padding, "edge"))
        return blend(frames, weights, offset, step)


class Mertens(Fuser):
    """Mertens, Kautz and Van Reeth 2007, by OpenCV, with contrast, saturation and exposure weighed equally."""

    card = Card(name=MERTENS, network=MERTENS + FUSION)

    def admit(self, pixels: int, frames: int) -> None:
        if pixels * frames > limits.MERTENS_MEGAPIXELS * 1e6:
            raise TooLargeError(
                f"the frames have {pixels * frames / 1e6:,.0f} megapixels together, and mertens takes up to"
                f" {limits.MERTENS_MEGAPIXELS}: the default method takes any size"
            )

    def fuse(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        dtype = frames[0].dtype
        levels = frames if dtype == np.uint8 else [frame * np.float32(255 / full_scale(dtype)) for frame in frames]
        return from_planes(
            np.ascontiguousarray(cv2.createMergeMertens(1, 1, 1).process(levels).transpose(2, 0, 1)), dtype
        )


class WholeFuser(Fuser):
    """A network in PyTorch, on whole frames: HDFformer anywhere, or the default on a GPU."""

    def __init__(self, folder: Path, device: str) -> None:
        from midtone.models.modules import read_module
        from midtone.networks.fast.inference import for_cpu_inference

        (self.card, module), self.folder, self.device = read_module(folder), folder, device
        self.module = for_cpu_inference(module) if device == "cpu" else module.to(device)

    def _fused(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        import torch

        with torch.inference_mode():
            stack = torch.stack([torch.tensor(frame, device=self.device).permute(2, 0, 1).float() for frame in frames])
            fused = self.module(stack.div_(full_scale(frames[0].dtype))[None])[0]
        return from_planes(fused.contiguous().cpu().numpy(), frames[0].dtype)

    def fuse(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        import torch

        if self.device == "cpu":
            return self._fused(frames)
        with suppress(torch.OutOfMemoryError):
            return self._fused(frames)
        return load_fuser(self.folder, "cpu").fuse(frames)


def list_methods() -> list[str]:
    """The names that `--method` takes.

    >>> list_methods()
    ['swift', 'hdfformer', 'mertens']
    """
    return [*(card.name.removesuffix(FUSION) for card in list_models(fusing=True)), MERTENS]


def load_fuser(method: Method = DEFAULT, device: str = "auto") -> Fuser:
    """`swift`, `hdfformer`, `mertens`, or the folder of a trained fusion. It is kept, and threads may share it."""
    if isinstance(method, Fuser):
        return method
    if method == MERTENS:
        return Mertens()
    bundled = isinstance(method, str) and method.removesuffix(FUSION) in list_methods()
    path = BUNDLED / (str(method).removesuffix(FUSION) + FUSION) if bundled else Path(method).resolve()
    if not path.exists():
        raise ModelError(f"no method or folder is called {method}; the methods are {', '.join(list_methods())}")
    return _load(path, path.stat().st_mtime_ns, choose_device(device))


@lru_cache(maxsize=4)
def _load(path: Path, modified: int, device: str) -> Fuser:
    if not (card := read_card(path)).fuses:
        raise ModelError(f"{card.name} fixes single photos: it is a --model of fix")
    if card.network == DEFAULT + FUSION and device == "cpu":
        return SwiftFuser(card, path)
    extras.require("torch", f"the method {card.name}")
    return WholeFuser(path, device)
