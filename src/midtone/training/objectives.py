"""What each network is trained to minimise."""

import sys
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.errors import UsageError
from midtone.metrics.backbones import Backbone, fetch_vgg
from midtone.networks import pyramid
from midtone.networks.curves import luma, relight
from midtone.networks.exposure import Light, levels
from midtone.networks.fourllie import FourLLIE
from midtone.networks.hdfformer import HDFformer
from midtone.networks.swift import Swift
from midtone.networks.tone import Grids, Opinion
from midtone.pixels.thumbnails import THUMBNAIL
from midtone.training import losses
from midtone.training.batches import Batch, Pictures
from midtone.training.chance import uniform
from midtone.training.recipe import Recipe
from midtone.training.synthesis import Camera

_TOLERATED = 0.008  # of mean luma, which is under 1 in L*


def _brightness(image: Tensor) -> Tensor:
    return luma(image).mean((1, 2, 3))


class Outcome(NamedTuple):
    loss: Tensor
    input: Tensor
    output: Tensor
    target: Tensor


class Objective(nn.Module):
    """A module, so that data-parallel training can wrap all of a step's passes as one."""

    terms: tuple[str, ...]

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
        # As means, the levels keep the proportions of equation 14's sums by being divided by the full size.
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

    def forward(self, batch: Batch) -> Outcome:
        drawn = [pictures for pictures in (batch.views, batch.crops) if pictures]
        image, target = torch.cat([each.input for each in drawn]), torch.cat([each.target for each in drawn])
        if isinstance(self.network, HDFformer):
            output, inner = self._pyramid(self.network, image, target)
        else:
            output, inner = self._amplitude(self.network, image, target)
        output, weights = output.float(), self.loss
        total = inner + weights.pixel * losses.distance(output, target, weights)
        if weights.fidelity:
            total = total + weights.fidelity * losses.fidelity(output, target)
        if weights.burn:
            total = total + weights.burn * losses.burn(output - target, image)
        if weights.perceptual:
            with self.autocast(image):
                features = zip(self.vgg(output), self.vgg(target), strict=True)
                total = total + weights.perceptual * losses.perceptual(features, weights)
        return Outcome(total, image, output, target)


class SwiftObjective(Objective):
    """`Tone` learns from views and `Detail` from crops. A part whose terms are all 0 is left as it is."""

    terms = ("tone", "restraint", "bounds", "burn", "steadiness", "roughness", "denoise", "fidelity")

    def __init__(self, network: Swift, recipe: Recipe, half_precision: bool) -> None:
        super().__init__(recipe, half_precision)
        self.network, self.cleans = network, bool(recipe.loss.denoise or recipe.loss.fidelity)
        if (
            recipe.data.view != THUMBNAIL
            or self.cleans != bool(recipe.data.crop)
            or not (self.cleans or self.loss.tone)
        ):
            raise UsageError(
                f"swift needs data.view = {THUMBNAIL}, and data.crop exactly if it has denoise or fidelity"
            )
        network.tone.requires_grad_(bool(recipe.loss.tone))
        network.detail.requires_grad_(self.cleans)

    def _judge(self, thumbnail: Tensor) -> Opinion:
        with self.autocast(thumbnail):
            return self.network.tone.judge(thumbnail)

    def _steadiness(self, views: Pictures, brightness: Tensor, toned: Tensor, opinion: Opinion) -> Tensor:
        """How far a darker frame of a scene overtakes a brighter one, and how far a second fix would go on."""
        count = (len(toned) + 1) // 2
        camera, view = Camera.random(toned[:count]), views.input[:count]
        other = camera.to_image(camera.to_light(view) * (stops := uniform(view, -2.5, 2.5)).exp2())
        both = torch.cat([other, toned[count:]])
        second = self._judge(both)
        grids, place = self.network.tone.decide(both, second), views.rows[:1, ::2].expand(len(both), -1)
        again = _brightness(relight(both[..., ::2, ::2].contiguous(), *grids[:3], place, place))
        overtaking = F.relu((brightness[:count] - again[:count]) * stops.flatten().sign() - _TOLERATED)
        # Both fixes give way. Were only the second to, the cheapest answer would be to leave every photo alone.
        drift = F.relu((again[count:] - brightness[count:]).abs() - _TOLERATED)
        return torch.cat([overtaking, 0.5 * drift]).mean()

    def _tone(self, views: Pictures, right: Tensor, opinion: Opinion, grids: Grids) -> tuple[Tensor, Tensor]:
        weights = self.loss
        with torch.no_grad():
            toned = relight(views.input, *grids[:3], views.rows, views.columns)
        # A quarter of the pixels tells the curves as much as all of them, and halves the time of a step.
        source, target = (image[..., ::2, ::2].contiguous() for image in views[:2])
        result = relight(source, *grids[:3], views.rows[:, ::2], views.columns[:, ::2])
        error = result - target
        size = error.abs().mean((1, 2, 3), keepdim=True)
        roughness = grids.curves.diff(dim=2).square().mean() + grids.curves.diff(dim=3).square().mean()
        total = ((weights.tone + weights.restraint * right) * size).mean() + weights.roughness * roughness
        total = total + weights.bounds * losses.outside(
            opinion.bounds, levels(views.target, Light.of(views.target, self.network.tone.steady))
        )
        if weights.burn:
            total = total + weights.burn * losses.burn(error, source)
        if weights.steadiness:
            total = total + weights.steadiness * self._steadiness(views, _brightness(result), toned, opinion)
        return total, toned

    def forward(self, batch: Batch) -> Outcome:
        views, crops = batch.views, batch.crops
        assert views
        opinion = self._judge(views.input)
        grids = self.network.tone.decide(views.input, opinion)
        total, toned = self._tone(views, batch.right, opinion, grids) if self.loss.tone else (0.0, views.input)
        if not crops:
            return Outcome(torch.as_tensor(total), views.input, toned, views.target)
        grids = Grids(*(part[: len(crops.input)].detach() for part in grids))
        with self.autocast(crops.input):
            toned, output = self.network.render(crops.input, grids, crops.rows, crops.columns)
        target = crops.target
        if self.loss.fidelity:
            total = total + self.loss.fidelity * losses.fidelity(output, target)
        if self.loss.denoise:
            target = losses.clean_version(toned, target)
            total = total + self.loss.denoise * losses.residue(output, target)
        return Outcome(torch.as_tensor(total), crops.input, output, target)


def objective_for(network: nn.Module, recipe: Recipe, half_precision: bool) -> Objective:
    if isinstance(network, Swift):
        return SwiftObjective(network, recipe, half_precision)
    assert isinstance(network, HDFformer | FourLLIE)
    return PaperObjective(network, recipe, half_precision)
