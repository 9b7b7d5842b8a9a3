"""What Swift is trained to minimise."""

import torch

from midtone.errors import UsageError
from midtone.research.training import losses
from midtone.research.training.objectives import Objective, StepOutput
from midtone.research.training.recipe import Recipe
from midtone.research.training.swift import meter_losses
from midtone.research.training.swift.sampler import NoisyPatches, SwiftBatch
from midtone.research.training.swift.targets import MeterSamples, relit
from midtone.swift.network import Swift

_JITTER = 0.05  # the noise on the meter's inputs, without which it learns its few scenes by heart


class SwiftObjective(Objective):
    """The meter learns from samples and the denoiser from patches. A part whose terms are 0 is left as it is."""

    terms = ("tone", "restraint", "burn", "black", "contrast", "steadiness", "denoise")

    def __init__(self, network: Swift, recipe: Recipe, half_precision: bool) -> None:
        super().__init__(recipe, half_precision)
        if not (self.loss.tone or self.loss.denoise) or (self.loss.denoise and not recipe.data.crop):
            raise UsageError("swift needs loss.tone, or loss.denoise with data.crop")
        self.network = network
        network.meter.requires_grad_(bool(self.loss.tone))
        network.denoiser.requires_grad_(bool(self.loss.denoise))

    def _denoising(self, patches: NoisyPatches) -> StepOutput:
        toned, target, gain, noise = patches
        if self.training:  # the measure is rougher on a whole photo than on a patch
            noise = noise * (0.2 * torch.randn_like(noise[:, :1])).exp()
        with self.autocast(toned):
            residual = self.network.denoiser(toned.contiguous(memory_format=torch.channels_last), gain, noise)
        output = toned + residual.float().contiguous()
        # Without this, the noisiest patches would drown the clean ones, whose texture must be left alone.
        scale = 0.15 / ((toned - target).abs().mean((1, 2, 3), keepdim=True) + 0.01).sqrt()
        return StepOutput(
            self.loss.denoise * losses.residual_noise(target + scale * (output - target), target), toned, output, target
        )

    def _metering(self, samples: MeterSamples) -> StepOutput:
        if self.training:  # a quarter of the pixels tell as much as all
            some = slice(int(torch.randint(4, ())), None, 4)
            samples = samples._replace(pixels=samples.pixels[..., some].contiguous(), target=samples.target[..., some])
        meter, weights = self.network.meter, self.loss
        controls = meter(samples.statistics, _JITTER * self.training)
        output = relit(samples.pixels, controls)
        weight = weights.tone * meter_losses.importance(samples) + weights.restraint * samples.intended[:, 0]
        total = (
            weight * meter_losses.error(samples, output)
            + weights.contrast * meter_losses.dullness(samples, output)
            + weights.burn * (meter_losses.lit_rise(samples, output) + meter_losses.face_drop(samples, controls))
            + weights.black * meter_losses.black_rise(samples, controls)
            + weights.steadiness * meter_losses.unsteadiness(samples, meter)
        )
        pictures = (each.unflatten(2, (-1, 10)) for each in (samples.pixels[:, :3], output, samples.target))
        return StepOutput(total.mean(), *pictures)

    def forward(self, batch: SwiftBatch) -> StepOutput:
        parts = [self._metering(batch.samples)] if batch.samples else []
        parts += [self._denoising(batch.patches)] if batch.patches else []
        return parts[0]._replace(loss=torch.stack([part.loss for part in parts]).sum())
