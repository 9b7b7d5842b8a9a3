"""Reads a model's weights into its PyTorch network."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from midtone.errors import ModelError
from midtone.models.card import WEIGHTS, Card, is_checkpoint, read_card
from midtone.models.checkpoint import read_checkpoint
from midtone.models.engine import Engine
from midtone.networks.registry import build
from midtone.networks.tiled import TiledNetwork


def read_module(path: Path) -> tuple[Card, nn.Module]:
    """`path` is a model folder or a released FourLLIE checkpoint."""
    card = read_card(path)
    module = build(card.network, card.settings)
    source, read = (path, read_checkpoint) if is_checkpoint(path) else (path / WEIGHTS, load_file)
    try:
        module.load_state_dict(read(source))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"cannot load {source}: {' '.join(str(error).split())[:200]}") from error
    if not all(parameter.isfinite().all() for parameter in module.parameters()):
        raise ModelError(f"cannot load {source}: some of its weights are not finite")
    return card, module.eval()


def read_engine(path: Path, device: str) -> Engine:
    """For the folder of a network that renders in tiles."""
    _, network = read_module(path)
    assert isinstance(network, TiledNetwork)
    return Engine(network, torch.device(device))
