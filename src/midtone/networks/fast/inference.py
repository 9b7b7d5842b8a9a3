"""Turns a paper's network into one that runs inference quickly on a CPU."""

import copy

from torch import nn

from midtone.networks import blocks, fourllie, fourllie_blocks, hdfformer, hdfformer_blocks, pyramid
from midtone.networks.fast import fourllie as fast_fourllie
from midtone.networks.fast import hdfformer as fast_hdfformer
from midtone.networks.fast import layers
from midtone.networks.fast.swap import Network, swap_classes

_FAST: dict[type[nn.Module], type[nn.Module]] = {
    nn.Conv2d: layers.FastConv2d,
    blocks.ChannelNorm: layers.FastChannelNorm,
    blocks.Residual: layers.FastResidual,
    pyramid.PyrUp: fast_hdfformer.FastPyrUp,
    hdfformer_blocks.FrequencyAttention: fast_hdfformer.FastAttention,
    hdfformer_blocks.FrequencyFeedForward: fast_hdfformer.FastFeedForward,
    hdfformer_blocks.HDFBlock: fast_hdfformer.FastHDFBlock,
    hdfformer.Restorer: fast_hdfformer.FastRestorer,
    fourllie_blocks.FourierBranch: fast_fourllie.FastFourierBranch,
    fourllie_blocks.DualBlock: fast_fourllie.FastDualBlock,
    fourllie.FrequencyStage: fast_fourllie.FastFrequencyStage,
    fourllie.SpatialStage: fast_fourllie.FastSpatialStage,
}


def for_cpu_inference(network: Network) -> Network:
    """A copy of `network` with fast layers. It takes float32 on a CPU, without gradients, autocast or tracing.

    >>> import torch, midtone
    >>> plain, image = midtone.load_module("hdfformer"), torch.rand(1, 3, 40, 60)
    >>> torch.allclose(for_cpu_inference(plain)(image), plain(image), atol=1e-4)
    True
    """
    return swap_classes(copy.deepcopy(network), _FAST).eval().requires_grad_(False)
