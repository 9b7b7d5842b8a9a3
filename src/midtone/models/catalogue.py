"""Finds a model by name or path and loads it."""

import os
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from midtone import extras
from midtone.errors import ModelError
from midtone.models.card import CARD, GRID, SWIFT, Card, read_card
from midtone.models.devices import choose_device

if TYPE_CHECKING:
    from torch import nn

    from midtone.models.interface import Model

BUNDLED = Path(__file__).parent / "bundled"
DEFAULT = "swift"

_ONNX_RUNTIMES = {SWIFT: "midtone.swift.model:SwiftModel", GRID: "midtone.models.grid:GridModel"}
"""The networks that run without PyTorch, and at any size."""


def list_models(fusing: bool = False) -> list[Card]:
    """The cards of the bundled models that fix a photo, or else of those that fuse a bracket; the default first."""
    cards = [read_card(path.parent) for path in sorted(BUNDLED.glob(f"*/{CARD}"))]
    return sorted((card for card in cards if card.fuses == fusing), key=lambda card: not card.name.startswith(DEFAULT))


def locate(name_or_folder: str | os.PathLike[str]) -> Path:
    """A bundled name wins over a folder of that name, which is reached as `./name`."""
    names = sorted(os.listdir(BUNDLED))
    if isinstance(name_or_folder, str) and name_or_folder in names:
        return BUNDLED / name_or_folder
    if not (path := Path(name_or_folder)).exists():
        raise ModelError(f"no model or folder is called {path}; the bundled models are {', '.join(names)}")
    return path.resolve()


def find_card(name_or_folder: "str | os.PathLike[str] | Model") -> Card:
    """A model's card, without the wait for its weights."""
    return read_card(locate(name_or_folder)) if isinstance(name_or_folder, str | os.PathLike) else name_or_folder.card


def load_model(name_or_folder: "str | os.PathLike[str] | Model" = DEFAULT, device: str = "auto") -> "Model":
    """Load a bundled model, a model folder or a FourLLIE `.pth`. It is kept, and threads may share it.

    `device` is `cpu`, `cuda`, `cuda:N`, or `auto`, which means the CPU.
    """
    if not isinstance(name_or_folder, str | os.PathLike):
        return name_or_folder
    path = locate(name_or_folder)
    return _load(path, path.stat().st_mtime_ns, choose_device(device))


@lru_cache(maxsize=8)
def _load(path: Path, modified: int, device: str) -> "Model":
    if (card := read_card(path)).fuses:
        raise ModelError(f"{card.name} fuses brackets: it is a --method of fuse")
    if (runtime := _ONNX_RUNTIMES.get(card.network)) and device == "cpu":
        return resolve_name(runtime)(card, path)
    extras.require("torch", f"the model {card.name}")
    return resolve_name(runtime or "midtone.models.whole_picture:WholePictureModel")(card, path, device)


def load_module(name_or_folder: str | os.PathLike[str] = DEFAULT) -> "nn.Module":
    """The model as a `torch.nn.Module` in evaluation mode, from sRGB (B, 3, H, W) in 0..1 to the same."""
    extras.require("torch", "a PyTorch module")
    from midtone.models.modules import read_module

    return read_module(locate(name_or_folder))[1]
