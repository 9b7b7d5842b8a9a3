"""The terms of the meter's loss. Each gives a value for each sample, (B,). `output` is (B, 3, N), like the target."""

import torch
from torch import Tensor

from midtone.image.ranges import ramp
from midtone.research.training.swift.targets import MeterSamples, relit
from midtone.swift import tone
from midtone.swift.controls import Controls
from midtone.swift.meter import Meter
from midtone.swift.statistics import LEVELS, named

_LIT_RISE, _FACE_DROP, _BLACK = 0.05, 0.02, 9 / 255  # the changes of level that cost nothing
_NUDGE, _STEP = 0.05, 8 / 255  # a change of the levels, and how far it may move the result


def _lit_subject(samples: MeterSamples) -> Tensor:
    return ramp(named(samples.statistics, "peak 99.9"), 0.45, 0.8)


def error(samples: MeterSamples, output: Tensor) -> Tensor:
    """The RMS error, which counts for more in the dark, as it does to the eye."""
    weight = 0.45 / (samples.target + output.detach() * 0.5 + 0.1).clamp(max=0.6)
    return ((weight * (output - samples.target).square()).mean((1, 2)) + 1e-5).sqrt()


def importance(samples: MeterSamples) -> Tensor:
    """The factor on the error. Real mistakes count for more, and so do the rare good pictures that look like mistakes.

    Those are bright ones, those whose shade is meant to be black, and portraits, where dark skin can pass for shade.
    """
    statistics, _, _, real, intended = samples
    bright = (intended + real) * ramp(named(statistics, "light 50"), 0.5, 0.75)
    low_key = _lit_subject(samples) * (1 - ramp(named(statistics, "metered 25"), 0.02, 0.06))
    portrait = 0.7 * named(statistics, "face weight") + 2.5 * ramp(named(statistics, "face size"), 0.3, 0.7)
    return (1 + 0.55 * real + bright + intended * (low_key + portrait))[:, 0]


def dullness(samples: MeterSamples, output: Tensor) -> Tensor:
    """The contrast and the whites that are missing. Where the exposure is in doubt, a dull result has least error."""
    flatter = samples.target.mean(1).std(1) - (output.mean(1).var(1) + 1e-6).sqrt()
    greyer = samples.target.amax((1, 2)) - output.amax((1, 2))
    return (1 - samples.real[:, 0]) * (flatter.relu() + 0.25 * greyer.relu())


def lit_rise(samples: MeterSamples, output: Tensor) -> Tensor:
    """How far the pixels that were lit already have risen."""
    lit = ramp(samples.pixels[:, 3], 0.45, 0.6)
    rise = ((output - samples.pixels[:, :3]).mean(1) - _LIT_RISE).relu()
    return (1 - 0.6 * samples.real[:, 0]) * (lit * rise).sum(1) / (lit.sum(1) + 2)


def face_drop(samples: MeterSamples, controls: Controls[Tensor]) -> Tensor:
    """How far a face that was not over-exposed has been darkened."""
    face = named(samples.statistics, "face 50")
    applies = named(samples.statistics, "face weight") * (1 - ramp(face, 0.75, 0.9))
    return (applies * (face - tone.curve(face, face, controls) - _FACE_DROP).relu())[:, 0]


def black_rise(samples: MeterSamples, controls: Controls[Tensor]) -> Tensor:
    """How far black has risen, in a picture that has some beside a lit subject."""
    black = torch.full_like(samples.real, 3 / 255)
    applies = _lit_subject(samples) * (1 - ramp(named(samples.statistics, "peak 0.5"), 3 / 255, 6 / 255))
    rise = (tone.curve(black, black * 2.5 / 3, controls) - _BLACK).relu()
    return ((1 - 0.5 * samples.real) * applies * rise)[:, 0]


def unsteadiness(samples: MeterSamples, meter: Meter) -> Tensor:
    """How far the result jumps when every level of the input is nudged up or down."""
    statistics, few = samples.statistics, samples.pixels[..., ::8]
    factor = 1 + _NUDGE * torch.randn_like(samples.real).sign()
    nudged = torch.cat([(factor * statistics[:, : len(LEVELS)]).clamp(max=1), statistics[:, len(LEVELS) :]], 1)
    step = relit((factor[..., None] * few).clamp(max=1), meter(nudged)) - relit(few, meter(statistics))
    return (step.abs().mean((1, 2)) - _STEP).relu()
