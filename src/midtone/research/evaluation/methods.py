"""Whatever gets scored: a model, a folder of another tool's results, or the untouched input."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from midtone.batch.naming import FUSED, SUFFIX
from midtone.errors import SourceError
from midtone.models.interface import Model
from midtone.research.datasets.check import check
from midtone.research.datasets.contents import DataSet, Pair
from midtone.research.datasets.listing import named, pictures_below
from midtone.research.datasets.reading import read_rgb
from midtone.research.evaluation.cases import Case, Task

ModelChoice = str | os.PathLike[str] | Model


@dataclass(frozen=True)
class Contender:
    name: str
    answer: Callable[[Case, Sequence[np.ndarray]], np.ndarray]
    """From a case and its decoded sources."""
    repeatable: bool = True
    """It answers for other sources than the case's own."""


UNTOUCHED = Contender("input", lambda case, sources: sources[0])


def from_model(choice: ModelChoice, task: Task) -> Contender:
    card, answer = task.load(choice)
    name = os.fspath(choice) if isinstance(choice, str | os.PathLike) else card.name
    return Contender(name, lambda case, sources: answer(sources))


def _result_files(folder: Path, cases: Sequence[Case]) -> dict[str, Path]:
    """Each case's result: at the same place as its input, in its group's folder, or anywhere if its name is unique."""
    placed, anywhere = defaultdict(list), defaultdict(list)
    for path in pictures_below(folder):
        placed[path.relative_to(folder).with_suffix("").as_posix().lower()].append(path)
        anywhere[path.stem.lower()].append(path)
    uses = Counter(PurePosixPath(case.stem).name.lower() for case in cases)

    def candidates(case: Case, suffix: str) -> list[Path]:
        last = PurePosixPath(case.stem).name.lower()
        exact = placed[case.stem.lower() + suffix] or placed[f"{case.group.lower()}/{last}{suffix}"]
        found = exact or (anywhere[last + suffix] if uses[last] == 1 else [])
        return [path for path in found if path.name == PurePosixPath(case.name).name] or found

    found = {case.name: candidates(case, SUFFIX) or candidates(case, FUSED) or candidates(case, "") for case in cases}
    faults = {
        "no result for": [name for name, paths in found.items() if not paths],
        "several results for": [name for name, paths in found.items() if len(paths) > 1],
    }
    if any(faults.values()):
        raise SourceError(f"{folder} has " + "; ".join(f"{why} {named(all)}" for why, all in faults.items() if all))
    return {name: path for name, [path] in found.items()}


def from_results(folder: Path, cases: Sequence[Case]) -> Contender:
    files = _result_files(folder, cases)
    check(DataSet("results", tuple(Pair(files[case.name], {"": case.sources[0]}, case.name) for case in cases)))
    return Contender(str(folder), lambda case, sources: read_rgb(files[case.name]), repeatable=False)


def told_apart(contenders: Sequence[Contender]) -> list[Contender]:
    """Number the second and later ones of a name."""
    seen, renamed = Counter[str](), []
    for each in contenders:
        seen[each.name] += 1
        renamed.append(replace(each, name=f"{each.name} ({seen[each.name]})") if seen[each.name] > 1 else each)
    return renamed
