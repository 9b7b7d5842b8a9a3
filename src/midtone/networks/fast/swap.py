"""Replaces the layers of a built network by subclasses, which keeps its weights and their names."""

from collections.abc import Mapping
from typing import TypeVar

from torch import nn

Network = TypeVar("Network", bound=nn.Module)


def swap_classes(network: Network, subclasses: Mapping[type[nn.Module], type[nn.Module]]) -> Network:
    """Give each layer whose class is exactly a key of `subclasses` that key's value as its class, in place."""
    for layer in network.modules():
        layer.__class__ = subclasses.get(type(layer), type(layer))
    return network
