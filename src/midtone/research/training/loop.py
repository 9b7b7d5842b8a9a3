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
from midtone.networks.grid.network import Swift
from midtone.networks.hdfformer import HDFformer
from midtone.research.training import monitor
from midtone.research.training.batches import Sampler
from midtone.research.training.checkpoint import Check, Progress, write_checkpoint
from midtone.research.training.fusion_objective import FusionObjective
from midtone.research.training.objectives import Objective, PaperObjective
from midtone.research.training.recipe import Recipe
from midtone.research.training.step import Learner
from midtone.research.training.swift_objective import SwiftObjective

SAVE_SECONDS = 60.0
_VALIDATION_PIXELS = 2_000_000


@dataclass(frozen=True)
class Observer:
    say: Callable[[str], None] = lambda line: None
    bar: Callable[[str, float], AbstractContextManager[Callable[[float], None]]] = lambda label, total: nullcontext(
        lambda amount: None
    )


def objective_for(network: nn.Module, recipe: Recipe, half_precision: bool) -> Objective:
    if not list(network.parameters()):
        raise UsageError("this network has nothing to learn")
    if isinstance(network, SwiftFusion | FusingHDFformer) != bool(recipe.data.frames):
        raise UsageError("data.frames must be set for a network that fuses brackets, and for no other")
    if isinstance(network, SwiftFusion):
        return FusionObjective(network, recipe, half_precision)
    if isinstance(network, Swift):
        return SwiftObjective(network, recipe, half_precision)
    assert isinstance(network, HDFformer | FourLLIE)
    return PaperObjective(network, recipe, half_precision)


class Loop:
    def __init__(
        self, recipe: Recipe, network: nn.Module, sampler: Sampler, machines: Accelerator, folder: Path
    ) -> None:
        self.recipe, self.machines, self.folder = recipe, machines, folder
        cuda = machines.device.type == "cuda"
        half = recipe.precision == "bfloat16" or (
            recipe.precision == "auto" and cuda and torch.cuda.is_bf16_supported(False)
        )
        for layer in network.to(machines.device).modules():
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
        objective = objective_for(network, recipe, half).to(machines.device).train()
        self.judge = copy.deepcopy(objective)
        graphed = cuda and machines.num_processes == 1
        parallel = machines.prepare_model(objective)
        self.learner = Learner(
            network, parallel, lambda: sampler.draw(sampler.bank.training), recipe.optimiser, graphed
        )
        self.judge.network = self.learner.average
        torch.manual_seed(0)
        data = recipe.data
        size = data.batch * data.view**2 + (data.crops or data.batch) * data.crop**2
        count = min(
            _VALIDATION_PIXELS // size * (8 if cuda else 1), -(-8 * len(sampler.bank.validation.examples) // data.batch)
        )
        self.held_out = [sampler.draw(sampler.bank.validation) for _ in range(max(count, 1))]
        self.best: dict[str, torch.Tensor] = {}

    def save(self, progress: Progress) -> None:
        if self.machines.is_main_process:
            best = {f"best/{name}": value for name, value in self.best.items()}
            write_checkpoint(self.folder, progress, self.learner.state() | best)

    def check(self, progress: Progress, say: Callable[[str], None]) -> None:
        steps = progress.step - progress.history[-1].step if progress.history else 0
        training_loss = self.learner.total.item() / steps if steps else None
        self.learner.total.zero_()
        if not self.machines.is_main_process:
            return
        loss, psnr, outcome = monitor.validate(self.judge, self.held_out)
        progress.history.append(Check(progress.step, training_loss, loss, psnr))
        if progress.best is progress.history[-1]:
            self.best = copy.deepcopy(self.learner.average.state_dict())
        self.save(progress)
        monitor.draw_samples(outcome, self.folder)
        if progress.step:
            monitor.draw_losses(progress.history, self.folder)
        say(f"step {progress.step:,}: validation loss {loss:.4g}, PSNR {psnr:.2f} dB")

    def train(self, progress: Progress, observer: Observer) -> None:
        plan, saved = self.recipe.optimiser, time.monotonic()
        rate = plan.rate * (plan.continuing if self.recipe.start else 1)
        if not progress.history:
            self.check(progress, observer.say)
        with observer.bar("Training", plan.steps) as advance:
            advance(progress.step)
            while progress.step < plan.steps:
                # Each step's luck follows from its number, so a resumed run draws what the first one would have.
                entropy = np.random.SeedSequence([self.recipe.seed, progress.step, self.machines.process_index])
                torch.manual_seed(int(entropy.generate_state(1)[0]))
                self.learner.step(progress.step, rate)
                progress.step += 1
                advance(1)
                if progress.step % -(-plan.steps // self.recipe.checks) == 0 or progress.step == plan.steps:
                    self.check(progress, observer.say)
                elif time.monotonic() - saved > SAVE_SECONDS:
                    self.save(progress)
                    saved = time.monotonic()
