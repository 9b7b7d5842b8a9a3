"""Validates a run on its held-out scenes, and draws its loss plot and sample pictures."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from midtone.image.ranges import from_planes
from midtone.media.storage import commit
from midtone.research.training.checkpoint import Validation
from midtone.research.training.objectives import Objective, StepOutput

LOSS_PLOT, SAMPLES = "loss.png", "samples.png"

_NOT_FINITE = 1e30  # for a loss that is not finite, which JSON cannot hold


@torch.no_grad()
def validate(objective: Objective, batches: Sequence[object]) -> tuple[float, float, StepOutput]:
    """The mean loss, the mean PSNR (dB), and the first batch's images. Every call makes the same random draws."""
    torch.manual_seed(0)
    step_outputs: list[StepOutput] = [objective.eval()(batch) for batch in batches]
    errors = torch.cat([(each.output.clamp(0, 1) - each.target).square().mean((1, 2, 3)) for each in step_outputs])
    loss = torch.stack([each.loss for each in step_outputs]).mean().item()
    psnr = -10 * errors.nan_to_num(1).clamp(min=1e-6).log10().mean().item()
    return loss if math.isfinite(loss) else _NOT_FINITE, psnr, step_outputs[0]


def draw_samples(step_output: StepOutput, folder: Path) -> None:
    """Write up to 12 inputs, results and targets, a row each, to the run's folder."""
    rows = [torch.cat(list(pictures[:12].float().cpu()), 2) for pictures in step_output[1:]]
    with commit(folder / SAMPLES, overwrite=True) as file:
        Image.fromarray(from_planes(torch.cat(rows, 1).numpy(), np.uint8)).save(file, "PNG")


def draw_losses(history: Sequence[Validation], folder: Path) -> None:
    """Write the curves of the losses and the PSNR to the run's folder."""
    from matplotlib.figure import Figure

    figure = Figure((9, 3.5), layout="constrained")
    losses, psnr = figure.subplots(1, 2)
    steps = [check.step for check in history]
    losses.plot(steps[1:], [check.training_loss for check in history[1:]], label="training")
    losses.plot(steps, [check.loss for check in history], label="validation")
    losses.set(xlabel="step", ylabel="loss", yscale="log")
    losses.legend()
    psnr.plot(steps, [check.psnr for check in history], color="C1")
    psnr.set(xlabel="step", ylabel="validation PSNR, dB")
    with commit(folder / LOSS_PLOT, overwrite=True) as file:
        figure.savefig(file, format="png")
