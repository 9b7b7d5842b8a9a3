"""Trains and scores every row of a paper's ablation table."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch

from midtone.errors import SourceError, UsageError
from midtone.image.ranges import from_planes, to_planes
from midtone.models.modules import read_module
from midtone.research.datasets.check import check
from midtone.research.datasets.contents import Pair
from midtone.research.datasets.layouts import find
from midtone.research.datasets.reading import read_rgb
from midtone.research.metrics.fidelity import psnr, ssim
from midtone.research.training.dataset import shrink
from midtone.research.training.loop import Reporter
from midtone.research.training.recipe import Recipe, read_recipe, read_toml
from midtone.research.training.run import train

TABLES = Path(__file__).parent / "tables"


class Row(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One variant in a table: its name, and how its recipe differs from the table's."""

    name: str
    changes: dict[str, Any] = {}
    published: float | None = None
    """The paper's PSNR."""


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An ablation table, as read from TOML."""

    recipe: str
    rows: tuple[Row, ...]


class Score(NamedTuple):
    """A row's parameter count, and its mean PSNR (dB) and SSIM on the test pairs."""

    row: Row
    parameters: int
    psnr: float
    ssim: float


@torch.no_grad()
def _score(row: Row, folder: Path, pairs: tuple[Pair, ...], recipe: Recipe) -> Score:
    """Pictures are scored at the size at which the recipe loads them."""
    _, network = read_module(folder)
    scores = []
    for pair in pairs:
        source, reference = (shrink(read_rgb(path), recipe.data.side) for path in (pair.source, pair.reference))
        result = from_planes(network(torch.from_numpy(to_planes(source))[None])[0].nan_to_num().numpy(), np.uint8)
        scores.append((psnr(result, reference), ssim(result, reference)))
    return Score(row, sum(value.numel() for value in network.parameters()), *np.mean(scores, axis=0).tolist())


def ablate(
    name: str, changes: Mapping[str, Any], data: Path, test: Path, folder: Path, overwrite: bool, reporter: Reporter
) -> Iterator[Score]:
    """Train each row of the table `name` on `data`, and yield its score on `test`.

    Each row is a run in its own sub-folder of `folder`, so a table that was stopped resumes.
    """
    try:
        table = msgspec.convert(read_toml(name, TABLES, "table"), Table)
    except msgspec.ValidationError as error:
        raise UsageError(f"table {name}: {error}") from error
    recipes = [read_recipe(table.recipe, changes, row.changes) for row in table.rows]
    check(scored := find(test, "test"))
    trained = {pair.source.resolve() for pair in find(data, "train").pairs}
    if not scored.pairs or any(pair.source.resolve() in trained for pair in scored.pairs):
        raise SourceError(f"{test} has no test pairs apart from the training ones: name a test set with --test")
    for number, (row, recipe) in enumerate(zip(table.rows, recipes, strict=True), 1):
        reporter.say(f"Row {number} of {len(recipes)}: {row.name}")
        run = folder / "-".join([str(number), *re.findall(r"\w+", row.name.lower())])
        if train(recipe, data, run, overwrite, reporter).finished:
            yield _score(row, run, scored.pairs, recipe)
