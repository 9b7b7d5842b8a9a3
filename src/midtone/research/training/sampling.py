"""Random values for each picture of a batch, drawn on its device."""

import torch
from torch import Tensor


def uniform(like: Tensor, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
    """(B, channels, 1, 1)."""
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(low, high)


def chance(like: Tensor, probability: float) -> Tensor:
    return uniform(like) < probability
