"""The methods that get scored: a model, a module or function, a folder of results, or the untouched input."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from midtone.batch.naming import FUSED, SUFFIX
from midtone.errors import SourceError
from midtone.models.interface import Model
from midtone.research.datasets.check import check
from midtone.research.datasets.contents import DataSet, Pair
from midtone.research.datasets.listing import abbreviated, pictures_below
from midtone.research.datasets.reading import read_rgb
from midtone.research.evaluation.callables import name_of, run_callable
from midtone.research.evaluation.tasks import Sample, Task

ModelChoice = str | os.PathLike[str] | Model | Callable[..., Any]


@dataclass(frozen=True)
class Method:
    """One row of the results table."""

    name: str
    predict: Callable[[Sample, Sequence[np.ndarray]], np.ndarray]
    """From a sample and its decoded sources to the result. Images are uint8 (H, W, 3)."""
    repeatable: bool = True
    """It can also be run on other images, which a folder of results cannot."""


BASELINE = Method("input", lambda sample, sources: sources[0])


def from_model(choice: ModelChoice, task: Task) -> Method:
    """The method for a model's name or path, a loaded model, a `torch.nn.Module` or a function."""
    if callable(choice) and not isinstance(choice, Model):
        return Method(name_of(choice), lambda sample, sources: run_callable(choice, sources))
    card, predict = task.load(choice)
    name = os.fspath(choice) if isinstance(choice, str | os.PathLike) else card.name
    return Method(name, lambda sample, sources: predict(sources))


def _result_files(folder: Path, samples: Sequence[Sample]) -> dict[str, Path]:
    """Each sample's result: at its input's relative path, in its group's folder, or anywhere if its name is unique."""
    placed, anywhere = defaultdict(list), defaultdict(list)
    for path in pictures_below(folder):
        placed[path.relative_to(folder).with_suffix("").as_posix().lower()].append(path)
        anywhere[path.stem.lower()].append(path)
    uses = Counter(PurePosixPath(sample.stem).name.lower() for sample in samples)

    def candidates(sample: Sample, suffix: str) -> list[Path]:
        last = PurePosixPath(sample.stem).name.lower()
        exact = placed[sample.stem.lower() + suffix] or placed[f"{sample.group.lower()}/{last}{suffix}"]
        found = exact or (anywhere[last + suffix] if uses[last] == 1 else [])
        return [path for path in found if path.name == PurePosixPath(sample.name).name] or found

    found = {
        sample.name: candidates(sample, SUFFIX) or candidates(sample, FUSED) or candidates(sample, "")
        for sample in samples
    }
    faults = {
        "no result for": [name for name, paths in found.items() if not paths],
        "several results for": [name for name, paths in found.items() if len(paths) > 1],
    }
    if any(faults.values()):
        raise SourceError(
            f"{folder} has " + "; ".join(f"{why} {abbreviated(all)}" for why, all in faults.items() if all)
        )
    return {name: path for name, [path] in found.items()}


def from_results(folder: Path, samples: Sequence[Sample]) -> Method:
    """The method that reads each sample's result from `folder`. Raises if one is missing or has another size."""
    files = _result_files(folder, samples)
    check(
        DataSet("results", tuple(Pair(files[sample.name], {"": sample.sources[0]}, sample.name) for sample in samples))
    )
    return Method(str(folder), lambda sample, sources: read_rgb(files[sample.name]), repeatable=False)


def with_unique_names(methods: Sequence[Method]) -> list[Method]:
    """Number the second and later methods that share a name."""
    seen, renamed = Counter[str](), []
    for each in methods:
        seen[each.name] += 1
        renamed.append(replace(each, name=f"{each.name} ({seen[each.name]})") if seen[each.name] > 1 else each)
    return renamed
