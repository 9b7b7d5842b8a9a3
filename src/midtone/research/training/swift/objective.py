"""What Swift is trained to minimise."""

import torch

from midtone.errors import UsageError
from midtone.research.training import losses
from midtone.research.training.objectives import Objective, StepOutput
from midtone.research.training.recipe import Recipe
from midtone.research.training.swift.sampler import NoisyPatches, SwiftBatch
from midtone.research.training.swift.targets import MeterSamples, relit
from midtone.swift import tone
from midtone.swift.network import Swift
from midtone.swift.statistics import LEVELS, named
from midtone.swift.tone import ramp

_JITTER = 0.05
_LIT_RISE, _FACE_DROP, _BLACK = 0.05, 0.02, 9 / 255  # the changes of level that cost nothing
_NUDGE, _STEP = 0.05, 8 / 255  # a change of the levels, and how far it may move the result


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
        statistics, pixels, target, real, intended = samples
        if self.training:  # a quarter of the pixels tell as much as all
            some = slice(int(torch.randint(4, ())), None, 4)
            pixels, target = pixels[..., some].contiguous(), target[..., some]
        meter, weights, ones = self.network.meter, self.loss, torch.ones_like(intended)
        lit_subject = ramp(named(statistics, "peak 99.9"), 0.45, 0.8)
        controls = meter(statistics, _JITTER * self.training)
        output = relit(pixels, controls)
        error = output - target
        # As to the eye, an error counts for more in the dark.
        size = (
            (error.square() * 0.45 / (target + output.detach() * 0.5 + 0.1).clamp(max=0.6)).mean((1, 2)) + 1e-5
        ).sqrt()
        # Some kinds of picture are rare and look much like mistakes, so each counts for more: bright ones, those whose
        # shade is meant to be black beside a light, and portraits, where dark skin must not pass for shade.
        portrait = intended * (
            0.7 * named(statistics, "face weight") + 2.5 * ramp(named(statistics, "face size"), 0.3, 0.7)
        )
        bright = (intended + real) * ramp(named(statistics, "light 50"), 0.5, 0.75)
        low_key = intended * lit_subject * (1 - ramp(named(statistics, "metered 25"), 0.02, 0.06))
        total = (
            (weights.tone * (1 + bright + low_key + portrait + 0.55 * real) + weights.restraint * intended)[:, 0] * size
        ).mean()

        # Where the right exposure is in doubt, a flat result with no whites has the least error, and looks dull.
        flatness = target.mean(1).std(1) - (output.mean(1).var(1) + 1e-6).sqrt()
        flatness = flatness.relu() + 0.25 * (target.amax((1, 2)) - output.amax((1, 2))).relu()
        total = total + weights.contrast * ((1 - real[:, 0]) * flatness).mean()

        # A face that is well lit must not be darkened much, whatever surrounds it.
        face = named(statistics, "face 50")
        lit_face = named(statistics, "face weight") * (1 - ramp(face, 0.75, 0.9))
        total = total + weights.burn * (lit_face * (face - tone.curve(face, face, controls) - _FACE_DROP).relu()).mean()

        # In a photo with both shade and light, what is lit already must not rise much.
        lit = ramp(pixels[:, 3], 0.45, 0.6)
        rise = ((output - pixels[:, :3]).mean(1) - _LIT_RISE).relu()
        total = total + weights.burn * ((1 - 0.6 * real[:, 0]) * (lit * rise).sum(1) / (lit.sum(1) + 2)).mean()

        black = tone.curve(3 / 255 * ones, 2.5 / 255 * ones, controls)
        has_black = lit_subject * (1 - ramp(named(statistics, "peak 0.5"), 3 / 255, 6 / 255))
        total = total + weights.black * ((1 - 0.5 * real) * has_black * (black - _BLACK).relu()).mean()

        if weights.steadiness:
            few = pixels[..., ::8]
            factor = 1 + _NUDGE * torch.randn_like(ones).sign()
            nudged = torch.cat([(factor * statistics[:, : len(LEVELS)]).clamp(max=1), statistics[:, len(LEVELS) :]], 1)
            step = relit((factor[..., None] * few).clamp(max=1), meter(nudged)) - relit(few, meter(statistics))
            total = total + weights.steadiness * (step.abs().mean((1, 2)) - _STEP).relu().mean()
        return StepOutput(total, *(each.unflatten(2, (-1, 10)) for each in (pixels[:, :3], output, target)))

    def forward(self, batch: SwiftBatch) -> StepOutput:
        parts = [self._metering(batch.samples)] if batch.samples else []
        parts += [self._denoising(batch.patches)] if batch.patches else []
        return parts[0]._replace(loss=torch.stack([part.loss for part in parts]).sum())
