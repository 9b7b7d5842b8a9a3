"""The tasks that can be scored: each turns a data set into cases, and says how a model answers one."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from midtone.datasets.contents import DataSet, Pair
from midtone.errors import UsageError
from midtone.models.interface import Model
from midtone.tasks.evaluate.trials import TRIALS
from midtone.tasks.fix_array import fix


@dataclass(frozen=True)
class Case:
    """One result to make and score."""

    name: str
    stem: str
    """The name without a picture's extension."""
    sources: tuple[Path, ...]
    references: Mapping[str, Path]
    """By expert; empty if there is none."""
    group: str = ""


@dataclass(frozen=True)
class Task:
    cases: Callable[[DataSet], list[Case]]
    answer: Callable[[Model, Sequence[np.ndarray]], np.ndarray] | None
    """None if only finished results can be scored."""
    metrics: tuple[str, ...] = ()
    """The usual ones, if they are not the data's."""


def _fix_cases(dataset: DataSet) -> list[Case]:
    pairs = dataset.pairs or [Pair(photo, {}, photo.stem) for photo in dataset.photos]
    if not pairs:
        raise UsageError("the fix task needs pairs or photos, and these folders look like brackets")
    shared = os.path.commonpath([pair.source.absolute().parent for pair in pairs])
    names = [pair.source.absolute().relative_to(shared) for pair in pairs]
    return [
        Case(name.as_posix(), name.with_suffix("").as_posix(), (pair.source,), pair.references, pair.group)
        for name, pair in zip(names, pairs, strict=True)
    ]


def _fuse_cases(dataset: DataSet) -> list[Case]:
    if not dataset.brackets:
        raise UsageError("a fusion is scored on brackets: a folder with one sub-folder of frames for each scene")
    return [
        Case(each.scene, each.scene, each.frames, {"": each.reference} if each.reference else {})
        for each in dataset.brackets
    ]


def _fix(model: Model, sources: Sequence[np.ndarray]) -> np.ndarray:
    return fix(sources[0], model=model)


TASKS = {
    "fix": Task(_fix_cases, _fix),
    "trust": Task(_fix_cases, _fix, tuple(TRIALS)),
    "fuse": Task(_fuse_cases, None),
}
