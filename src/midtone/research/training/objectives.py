"""The base class of the training objectives, and the objective of the papers' networks."""

import sys
from typing import NamedTuple

import torch
from torch import Tensor, nn

from midtone.errors import UsageError
from midtone.networks import pyramid
from midtone.networks.fourllie import FourLLIE
from midtone.networks.fusion import FusingHDFformer
from midtone.networks.hdfformer import HDFformer
from midtone.research.metrics.backbones import Backbone, fetch_vgg
from midtone.research.training import losses
from midtone.research.training.batches import Batch
from midtone.research.training.recipe import Recipe


class StepOutput(NamedTuple):
    """A batch's scalar loss, and its images (B, 3, H, W) in 0..1."""

    loss: Tensor
    input: Tensor
    output: Tensor
    target: Tensor


class Objective(nn.Module):
    """Maps a `Batch` to a `StepOutput`. It is a module so that data-parallel training wraps all its passes as one."""

    terms: tuple[str, ...]
    """The keys of a recipe's `loss` section that this objective accepts."""

    def __init__(self, recipe: Recipe, half_precision: bool) -> None:
        super().__init__()
        self.loss, self.half_precision = recipe.loss, half_precision
        used = {
            name
            for name in recipe.loss.__struct_fields__
            if type(value := getattr(recipe.loss, name)) is float and value
        }
        if not used or not used <= set(self.terms):
            raise UsageError(f"the loss of {recipe.network} needs some of {', '.join(self.terms)}, and no other terms")

    def autocast(self, like: Tensor) -> torch.autocast:
        return torch.autocast(like.device.type, torch.bfloat16, self.half_precision, cache_enabled=False)


class PaperObjective(Objective):
    """HDFformer's equations 12 to 14 and FourLLIE's 7, 10 and 11, and the terms that the bundled weights added."""

    def __init__(self, network: HDFformer | FourLLIE, recipe: Recipe, half_precision: bool) -> None:
        self.terms = (
            "pixel",
            "pyramid" if isinstance(network, HDFformer) else "amplitude",
            "perceptual",
            "fidelity",
            "burn",
        )
        super().__init__(recipe, half_precision)
        if recipe.data.view % 32 or (recipe.data.view and recipe.data.crop not in (0, recipe.data.view)):
            raise UsageError("data.view must be a multiple of 32, and equal to data.crop if both are used")
        self.network = network
        if recipe.loss.perceptual:
            hint = "--set loss.perceptual=0 trains without it"
            self.vgg = Backbone("vgg", fetch_vgg(lambda line: print(line, file=sys.stderr), hint), stages=3)

    def _pyramid(self, network: HDFformer, image: Tensor, target: Tensor) -> tuple[Tensor, Tensor | float]:
        with self.autocast(image):
            *coarse, output = network.levels(image)
        # Equation 14 sums over pixels. With means, a level is divided by 4 for each halving to keep those proportions.
        pairs = zip(coarse[::-1], pyramid.gaussian(target, len(coarse) + 1)[-2::-1], strict=True)
        shrink = 1 if self.loss.summed else 4
        terms = (2**k / shrink ** (k + 1) * losses.distance(*pair, self.loss) for k, pair in enumerate(pairs))
        return output, self.loss.pyramid * sum(terms)

    def _amplitude(self, network: FourLLIE, image: Tensor, target: Tensor) -> tuple[Tensor, Tensor | float]:
        with self.autocast(image):
            stages = network.stages(image)
        if stages.amplitude is None or not self.loss.amplitude:
            return stages.output, 0.0
        scale = 1 / image.shape[-1] if self.loss.orthonormal else 1
        term = losses.distance(scale * stages.amplitude, scale * torch.fft.fft2(target).abs(), self.loss)
        return stages.output, self.loss.amplitude * term

    def forward(self, batch: Batch) -> StepOutput:
        drawn = [pictures[:2] for pictures in (batch.views, batch.crops) if pictures]
        if isinstance(self.network, FusingHDFformer):
            drawn = [(self.network.initial(frames), target) for frames, target in batch.brackets]
        image, target = (torch.cat(side) for side in zip(*drawn, strict=True))
        if isinstance(self.network, HDFformer):
            output, inner = self._pyramid(self.network, image, target)
        else:
            output, inner = self._amplitude(self.network, image, target)
        output, weights = output.float(), self.loss
        total = inner + weights.pixel * losses.distance(output, target, weights)
        if weights.fidelity:
            total = total + weights.fidelity * losses.fidelity(output, target)
        if weights.burn:
            total = total + weights.burn * losses.overexposure(output - target, image)
        if weights.perceptual:
            with self.autocast(image):
                features = zip(self.vgg(output), self.vgg(target), strict=True)
                total = total + weights.perceptual * losses.perceptual(features, weights)
        return StepOutput(total, image, output, target)
