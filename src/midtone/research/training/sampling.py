"""Random values for each picture of a batch, drawn on its device."""

import torch
from torch import Tensor


def uniform(like: Tensor, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
    """Uniform values (B, channels, 1, 1), where B and the device are those of `like`."""
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(low, high)


def bernoulli(like: Tensor, probability: float) -> Tensor:
    """Booleans (B, 1, 1, 1), each true with `probability`."""
    return uniform(like) < probability
