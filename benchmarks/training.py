"""Times a training step of each recipe, and the share of it that goes into drawing and spoiling its batch."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from measure import print_table, time_calls

from midtone.networks.registry import build
from midtone.research.training.dataset import find_scenes
from midtone.research.training.loop import objective_for
from midtone.research.training.recipe import read_recipe
from midtone.research.training.run import sampler_for
from midtone.research.training.step import TrainingStep


def row(name: str, data: Path, runs: int, scratch: Path) -> list[str]:
    recipe, cuda = read_recipe(name, {"data": {"samples": 500, "patches": 100}}), torch.cuda.is_available()
    device = torch.device("cuda" if cuda else "cpu")
    sampler = sampler_for(recipe, *find_scenes(data, {}), scratch, device, lambda done: None)
    network = build(recipe.network, recipe.settings).to(device)
    draw = sampler.training_batch
    training_step = TrainingStep(
        network, objective_for(network, recipe, cuda).to(device), draw, recipe.optimiser, graphed=cuda
    )
    finish = torch.cuda.synchronize if cuda else lambda: None
    for done in range(5 * cuda):  # until the graph is captured
        training_step.step(done, 1e-4)
    calls = {"step": lambda: (training_step.step(0, 1e-4), finish()), "draw": lambda: (draw(), finish())}
    step, drawing = time_calls(calls, runs).values()
    return [name, f"{1000 * step:.0f}", f"{1000 * drawing:.0f}", f"{drawing / step:.0%}"]


def rows(names: list[str], data: Path, runs: int) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from (row(name, data, runs, Path(scratch)) for name in names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="good photos, which are the dearest to draw, or pairs")
    parser.add_argument(
        "--recipes", nargs="+", default=["swift", "swift-tone", "swift-detail", "hdfformer", "fourllie"]
    )
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    print_table(["Recipe", "Step, ms", "Its batch, ms", "Share"], rows(given.recipes, given.data, given.runs))
