"""Builds a network from its name and settings, as cards and recipes give them."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import msgspec
from torch import nn

from midtone.errors import ModelError

NETWORKS = {
    "swift-meter": ("midtone.swift.network", "Swift", "SwiftSettings"),
    "swift": ("midtone.networks.grid.network", "GridNetwork", "GridSettings"),
    "hdfformer": ("midtone.networks.hdfformer", "HDFformer", "HDFformerSettings"),
    "fourllie": ("midtone.networks.fourllie", "FourLLIE", "FourLLIESettings"),
    "swift-fusion": ("midtone.networks.fusion", "SwiftFusion", "SwiftFusionSettings"),
    "hdfformer-fusion": ("midtone.networks.fusion", "FusingHDFformer", "FusingHDFformerSettings"),
}
"""Each network's module, its class there, and the class of its settings."""


def _typed(network: str, settings: Mapping[str, Any]) -> msgspec.Struct:
    if network not in NETWORKS:
        raise ModelError(f"no network is called {network!r}; the networks are {', '.join(NETWORKS)}")
    module, _, settings_class = NETWORKS[network]
    try:
        return msgspec.convert(dict(settings), getattr(import_module(module), settings_class))
    except msgspec.ValidationError as error:
        raise ModelError(f"bad settings for {network}: {error}") from error


def resolve(network: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting, defaults included, as JSON would hold it."""
    return msgspec.json.decode(msgspec.json.encode(_typed(network, settings)))


def build(network: str, settings: Mapping[str, Any]) -> nn.Module:
    """The network, with random weights."""
    typed = _typed(network, settings)
    module, network_class, _ = NETWORKS[network]
    return getattr(import_module(module), network_class)(typed)
