"""Builds a network from its name and settings, as cards and recipes give them."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from torch import nn

from midtone.errors import ModelError
from midtone.networks.fourllie import FourLLIE, FourLLIESettings
from midtone.networks.fusion import FusingHDFformer, FusingHDFformerSettings, SwiftFusion, SwiftFusionSettings
from midtone.networks.grid.network import Swift, SwiftSettings
from midtone.networks.hdfformer import HDFformer, HDFformerSettings

NETWORKS: dict[str, tuple[Callable[[Any], nn.Module], type[msgspec.Struct]]] = {
    "swift": (Swift, SwiftSettings),
    "hdfformer": (HDFformer, HDFformerSettings),
    "fourllie": (FourLLIE, FourLLIESettings),
    "swift-fusion": (SwiftFusion, SwiftFusionSettings),
    "hdfformer-fusion": (FusingHDFformer, FusingHDFformerSettings),
}


def _typed(network: str, settings: Mapping[str, Any]) -> msgspec.Struct:
    if network not in NETWORKS:
        raise ModelError(f"no network is called {network!r}; the networks are {', '.join(NETWORKS)}")
    try:
        return msgspec.convert(dict(settings), NETWORKS[network][1])
    except msgspec.ValidationError as error:
        raise ModelError(f"bad settings for {network}: {error}") from error


def resolve(network: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting, defaults included, as JSON would hold it."""
    return msgspec.json.decode(msgspec.json.encode(_typed(network, settings)))


def build(network: str, settings: Mapping[str, Any]) -> nn.Module:
    """The network, with random weights."""
    typed = _typed(network, settings)
    return NETWORKS[network][0](typed)
