"""A training run, from a recipe and a folder of data to a model folder. It resumes exactly from its checkpoint."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import msgspec
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import nn

from midtone.errors import DestinationError, DestinationExistsError, UsageError
from midtone.models.card import CARD, GRID, SWIFT, WEIGHTS, Card, DataSet, Training
from midtone.models.catalogue import find_card, locate
from midtone.models.modules import read_module
from midtone.networks import registry
from midtone.research.training.batches import Sampler
from midtone.research.training.brackets import BracketSampler
from midtone.research.training.checkpoint import CHECKPOINT, Progress, read_checkpoint
from midtone.research.training.dataset import Scene, find_scenes
from midtone.research.training.export import export
from midtone.research.training.image_cache import load_cache
from midtone.research.training.loop import Loop, Reporter
from midtone.research.training.recipe import Recipe
from midtone.research.training.step import section
from midtone.research.training.swift.sampler import SwiftSampler
from midtone.research.training.validation import LOSS_PLOT, SAMPLES

SOURCES = "sources.json"
"""In a folder of data: the names and terms of its sets, for the card."""

State = tuple[Progress, dict[str, torch.Tensor]]


def holds_grid(start: str | None, folder: Path, overwrite: bool) -> bool:
    """Whether the run to be resumed, or else the model to start from, is of the grid network."""
    if not overwrite and (saved := read_checkpoint(folder)):
        return saved[0].recipe["network"] == GRID
    return bool(start) and find_card(start or "").network == GRID


def _starting_point(recipe: Recipe, saved: Progress | None) -> tuple[Recipe, nn.Module, Training]:
    """The recipe with every setting of its network filled in, the network, and what that was trained on so far."""
    torch.manual_seed(recipe.seed)
    card, trained = read_module(locate(recipe.start)) if recipe.start else (Card(name="", network=recipe.network), None)
    adds_fusion_block = (card.network, recipe.network) == ("hdfformer", "hdfformer-fusion")
    if saved and (card.network, recipe.network) == (SWIFT, GRID):  # its start is gone, but it holds all that it needs
        card, trained = Card(name="", network=GRID, settings=saved.recipe["settings"]), None
    if card.network != recipe.network and not adds_fusion_block:
        raise UsageError(f"{recipe.start} is a {card.network} model, and the recipe is for {recipe.network}")
    settings = registry.resolve(recipe.network, card.settings | recipe.settings)
    network = registry.build(recipe.network, settings)
    if trained:
        try:
            network.load_state_dict(trained.state_dict(), strict=not adds_fusion_block)
        except RuntimeError as error:
            raise UsageError(f"the weights of {recipe.start} do not fit the recipe's settings") from error
    return msgspec.structs.replace(recipe, settings=settings), network, card.training


def _digest(scenes: list[Scene], root: Path, processes: int) -> str:
    names = [path.relative_to(root).as_posix() for scene in scenes for path in (*scene.inputs, scene.target) if path]
    return hashlib.sha256(repr((names, processes)).encode()).hexdigest()[:16]


def _earlier_state(folder: Path, fresh: Progress, saved: State | None) -> State:
    if saved is None:
        if taken := [name for name in (CARD, WEIGHTS, LOSS_PLOT, SAMPLES) if (folder / name).exists()]:
            raise DestinationExistsError(f"{folder / taken[0]} exists already; --overwrite replaces it")
        return fresh, {}
    same_recipe = msgspec.convert(saved[0].recipe, Recipe) == msgspec.convert(fresh.recipe, Recipe)
    if not same_recipe or saved[0].data != fresh.data:
        what = "recipe" if not same_recipe else "data or number of processes"
        raise DestinationExistsError(f"{folder / CHECKPOINT} is of another {what}; --overwrite starts again")
    return saved


def _card(recipe: Recipe, progress: Progress, past: Training, data: Path, subsets: list[str], name: str) -> Card:
    sets = [DataSet(data.resolve().name)]
    if (data / SOURCES).is_file():
        sources = msgspec.json.decode((data / SOURCES).read_bytes(), type=dict[str, list[DataSet]])
        sets = [each for subset in subsets for each in sources.get(subset, [DataSet(subset or data.resolve().name)])]
    chosen = ", the best on held-out scenes" if recipe.keep == "best" else ""
    kept = f"The weights are those of step {progress.best.step:,} of {progress.step:,}{chosen}."
    notes = f"{kept} Before that: {past.notes}" if past.notes else kept
    return Card(
        name=name,
        summary=recipe.summary,
        network=recipe.network,
        settings=recipe.settings,
        max_megapixels=recipe.max_megapixels or None,
        guarded=recipe.guarded,
        training=Training(
            tuple(dict.fromkeys([*past.data, *sets])), progress.recipe | {"start": Path(recipe.start).name}, notes
        ),
        scores={"validation": {"psnr": round(progress.best.psnr, 2)}},
    )


def sampler_for(
    recipe: Recipe,
    scenes: list[Scene],
    mix: dict[str, float],
    folder: Path,
    device: torch.device,
    advance: Callable[[float], None],
) -> Sampler | SwiftSampler:
    if recipe.network == SWIFT:
        return SwiftSampler(scenes, mix, recipe, device, advance)
    cache = load_cache(scenes, mix, recipe.data, folder, device, advance)
    return (BracketSampler if recipe.data.frames else Sampler)(cache, recipe.data)


def train(
    recipe: Recipe, data: Path, folder: Path, overwrite: bool = False, reporter: Reporter | None = None
) -> Progress:
    """Train into `folder`, or resume the run that is there. Under torchrun every process calls this."""
    accelerator = Accelerator(
        cpu=not torch.cuda.is_available(), kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)]
    )
    reporter = reporter if reporter and accelerator.is_main_process else Reporter()
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)  # denormal numbers in unused channels slow a CPU down many times
    saved = None if overwrite else read_checkpoint(folder)
    recipe, network, past = _starting_point(recipe, saved[0] if saved else None)
    scenes, mix = find_scenes(data, recipe.data.mix)
    fresh = Progress(msgspec.json.decode(msgspec.json.encode(recipe)), _digest(scenes, data, accelerator.num_processes))
    progress, tensors = (fresh, {}) if overwrite else _earlier_state(folder, fresh, saved)
    accelerator.wait_for_everyone()
    if progress.finished:
        return progress
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with reporter.bar("Loading", len(scenes)) as advance:
            sampler = sampler_for(recipe, scenes, mix, folder, accelerator.device, advance)
    except OSError as error:
        raise DestinationError(f"cannot write in {folder}: {error.strerror}") from error
    reporter.say("{:,} examples for training and {:,} for validation, on {}".format(*sampler.sizes, accelerator.device))
    run = Loop(recipe, network, sampler, accelerator, folder)
    if tensors:
        run.training_step.restore(tensors)
        run.best = section(tensors, "best")
        reporter.say(f"going on from step {progress.step:,}")
    run.train(progress, reporter)
    if accelerator.is_main_process:
        result = registry.build(recipe.network, recipe.settings)
        result.load_state_dict(run.best)
        export(result, _card(recipe, progress, past, data, list(mix), folder.resolve().name), folder, overwrite=True)
        progress.finished = True
        run.save(progress)
    accelerator.wait_for_everyone()
    return progress
