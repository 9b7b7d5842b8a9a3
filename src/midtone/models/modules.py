"""Reads a model folder's weights into its PyTorch network."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from midtone.errors import ModelError
from midtone.models.card import WEIGHTS, Card, read_card
from midtone.networks.registry import build


def read_module(folder: Path) -> tuple[Card, nn.Module]:
    card = read_card(folder)
    module = build(card.network, card.settings)
    try:
        module.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"cannot load {folder / WEIGHTS}: {' '.join(str(error).split())[:200]}") from error
    return card, module.eval()
