"""The loop of a run: steps, validations and checkpoints."""

import copy
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import nn

from midtone.errors import UsageError
from midtone.networks.fourllie import FourLLIE
from midtone.networks.fusion import FusingHDFformer, SwiftFusion
from midtone.networks.grid.network import GridNetwork
from midtone.networks.hdfformer import HDFformer
from midtone.research.training import validation
from midtone.research.training.batches import Sampler
from midtone.research.training.checkpoint import Progress, Validation, write_checkpoint
from midtone.research.training.fusion_objective import FusionObjective
from midtone.research.training.grid_objective import GridObjective
from midtone.research.training.objectives import Objective, PaperObjective
from midtone.research.training.recipe import Recipe
from midtone.research.training.step import TrainingStep
from midtone.research.training.swift.objective import SwiftObjective
from midtone.research.training.swift.sampler import SwiftSampler
from midtone.swift.network import Swift

SAVE_SECONDS = 60.0


@dataclass(frozen=True)
class Reporter:
    """Callbacks for a run's log lines and progress bars. By default it reports nothing."""

    say: Callable[[str], None] = lambda line: None
    bar: Callable[[str, float], AbstractContextManager[Callable[[float], None]]] = lambda label, total: nullcontext(
        lambda amount: None
    )


def objective_for(network: nn.Module, recipe: Recipe, half_precision: bool) -> Objective:
    """The training objective that fits `network`."""
    if not list(network.parameters()):
        raise UsageError("this network has nothing to learn")
    if isinstance(network, SwiftFusion | FusingHDFformer) != bool(recipe.data.frames):
        raise UsageError("data.frames must be set for a network that fuses brackets, and for no other")
    if isinstance(network, SwiftFusion):
        return FusionObjective(network, recipe, half_precision)
    if isinstance(network, Swift):
        return SwiftObjective(network, recipe, half_precision)
    if isinstance(network, GridNetwork):
        return GridObjective(network, recipe, half_precision)
    assert isinstance(network, HDFformer | FourLLIE)
    return PaperObjective(network, recipe, half_precision)


class Loop:
    """Trains one network, validates the moving average of its weights, and keeps the best of them."""

    def __init__(
        self,
        recipe: Recipe,
        network: nn.Module,
        sampler: Sampler | SwiftSampler,
        accelerator: Accelerator,
        folder: Path,
    ) -> None:
        self.recipe, self.accelerator, self.folder = recipe, accelerator, folder
        cuda = accelerator.device.type == "cuda"
        half = recipe.precision == "bfloat16" or (
            recipe.precision == "auto" and cuda and torch.cuda.is_bf16_supported(False)
        )
        for layer in network.to(accelerator.device).modules():
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
        objective = objective_for(network, recipe, half).to(accelerator.device).train()
        self.ema_objective = copy.deepcopy(objective)
        graphed = cuda and accelerator.num_processes == 1
        parallel = accelerator.prepare_model(objective)
        self.training_step = TrainingStep(network, parallel, sampler.training_batch, recipe.optimiser, graphed)
        self.ema_objective.network = self.training_step.average
        torch.manual_seed(0)
        self.held_out = sampler.validation_batches()
        self.best: dict[str, torch.Tensor] = {}

    def save(self, progress: Progress) -> None:
        """Write the checkpoint, from the main process alone."""
        if self.accelerator.is_main_process:
            best = {f"best/{name}": value for name, value in self.best.items()}
            write_checkpoint(self.folder, progress, self.training_step.state() | best)

    def validate(self, progress: Progress, say: Callable[[str], None]) -> None:
        """Score the held-out batches, add that to the history, and write the checkpoint and the figures."""
        steps = progress.step - progress.history[-1].step if progress.history else 0
        training_loss = self.training_step.total.item() / steps if steps else None
        self.training_step.total.zero_()
        if not self.accelerator.is_main_process:
            return
        loss, psnr, step_output = validation.validate(self.ema_objective, self.held_out)
        progress.history.append(Validation(progress.step, training_loss, loss, psnr))
        if progress.best is progress.history[-1]:
            self.best = copy.deepcopy(self.training_step.average.state_dict())
        self.save(progress)
        validation.draw_samples(step_output, self.folder)
        if progress.step:
            validation.draw_losses(progress.history, self.folder)
        say(f"step {progress.step:,}: validation loss {loss:.4g}, PSNR {psnr:.2f} dB")

    def train(self, progress: Progress, reporter: Reporter) -> None:
        """Run from `progress.step` to the recipe's last step."""
        settings, saved = self.recipe.optimiser, time.monotonic()
        rate = settings.rate * (settings.continuing if self.recipe.start else 1)
        if not progress.history:
            self.validate(progress, reporter.say)
        with reporter.bar("Training", settings.steps) as advance:
            advance(progress.step)
            while progress.step < settings.steps:
                # Seeding each step by its number lets a resumed run draw the same batches as an unbroken one.
                entropy = np.random.SeedSequence([self.recipe.seed, progress.step, self.accelerator.process_index])
                torch.manual_seed(int(entropy.generate_state(1)[0]))
                self.training_step.step(progress.step, rate)
                progress.step += 1
                advance(1)
                if progress.step % -(-settings.steps // self.recipe.checks) == 0 or progress.step == settings.steps:
                    self.validate(progress, reporter.say)
                elif time.monotonic() - saved > SAVE_SECONDS:
                    self.save(progress)
                    saved = time.monotonic()
