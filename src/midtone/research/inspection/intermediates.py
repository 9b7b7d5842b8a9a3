"""What the papers' networks compute on the way to their results. Only this part of an inspection needs PyTorch."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
import torch

from midtone.image.ranges import Planes
from midtone.models.catalogue import load_module
from midtone.networks.blocks import pad_to_multiple

if TYPE_CHECKING:
    from midtone.networks.fourllie import FourLLIE
    from midtone.networks.hdfformer import HDFformer


@dataclass(frozen=True, eq=False)
class FourLlieMaps:
    """FourLLIE's intermediate results: images (3, H, W) in 0..1, and maps that an ablation may leave as None."""

    gain: Planes | None
    """(H, W): the factor on each frequency's amplitude, averaged over the channels, with the lowest in the middle."""
    relit: Planes
    snr: Planes | None
    output: Planes


@torch.inference_mode()
def fourllie_maps(model: str | os.PathLike[str], planes: Planes) -> FourLlieMaps:
    """Run a FourLLIE model on (3, H, W) in 0..1, and keep what each stage gives."""
    stages = cast("FourLLIE", load_module(model)).stages(torch.from_numpy(planes)[None])
    return FourLlieMaps(
        gain=None if stages.gain is None else np.fft.fftshift(stages.gain[0].mean(0).numpy()),
        relit=stages.relit[0].numpy().clip(0, 1),
        snr=None if stages.snr is None else stages.snr[0, 0].numpy(),
        output=stages.output[0].numpy().clip(0, 1),
    )


@torch.inference_mode()
def hdfformer_levels(model: str | os.PathLike[str], planes: Planes) -> list[Planes]:
    """The restored picture at each level of the pyramid, coarsest first."""
    module = cast("HDFformer", load_module(model))
    height, width = planes.shape[1:]
    padded = pad_to_multiple(torch.from_numpy(planes)[None], module.multiple)
    levels = []
    for level in module.levels(padded):
        step = padded.shape[2] // level.shape[2]
        levels.append(level[0, :, : -(-height // step), : -(-width // step)].numpy().clip(0, 1))
    return levels
