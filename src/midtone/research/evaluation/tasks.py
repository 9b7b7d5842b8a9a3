"""The tasks that can be scored: each turns a data set into samples, and loads a model to predict their results."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from midtone.errors import UsageError
from midtone.fusion.methods import load_fuser
from midtone.models.card import Card
from midtone.models.catalogue import load_model
from midtone.photo.arrays import fix
from midtone.research.datasets.contents import DataSet, Pair
from midtone.research.evaluation.trials import TRIALS

Predictor = Callable[[Sequence[np.ndarray]], np.ndarray]


@dataclass(frozen=True)
class Sample:
    """One photo or bracket to correct and score, with its references."""

    name: str
    stem: str
    """The name without a picture's extension."""
    sources: tuple[Path, ...]
    references: Mapping[str, Path]
    """By expert; empty if there is none."""
    group: str = ""


@dataclass(frozen=True)
class Task:
    """How to list a task's samples and load its models."""

    samples: Callable[[DataSet], list[Sample]]
    load: Callable[[Any], tuple[Card, Predictor]]
    """From a model's name or path, or a loaded one."""
    metrics: tuple[str, ...] = ()
    """The default metrics, where they do not follow from the data."""


def _fix_samples(dataset: DataSet) -> list[Sample]:
    pairs = dataset.pairs or [Pair(photo, {}, photo.stem) for photo in dataset.photos]
    if not pairs:
        raise UsageError("the fix task needs pairs or photos, and these folders look like brackets")
    shared = os.path.commonpath([pair.source.absolute().parent for pair in pairs])
    names = [pair.source.absolute().relative_to(shared) for pair in pairs]
    return [
        Sample(name.as_posix(), name.with_suffix("").as_posix(), (pair.source,), pair.references, pair.group)
        for name, pair in zip(names, pairs, strict=True)
    ]


def _fuse_samples(dataset: DataSet) -> list[Sample]:
    if not dataset.brackets:
        raise UsageError("a fusion is scored on brackets: a folder with one sub-folder of frames for each scene")
    return [
        Sample(each.scene, each.scene, each.frames, {"": each.reference} if each.reference else {})
        for each in dataset.brackets
    ]


def _fixer(choice: Any) -> tuple[Card, Predictor]:
    model = load_model(choice)
    return model.card, lambda sources: fix(sources[0], model=model)


def _fuser(choice: Any) -> tuple[Card, Predictor]:
    """The frames are not aligned: published sets already are, and the metrics compare with the frames as they are."""
    fuser = load_fuser(choice)

    def predict(sources: Sequence[np.ndarray]) -> np.ndarray:
        fuser.admit(sources[0].size // 3, len(sources))
        return fuser.fuse(sources)

    return fuser.card, predict


TASKS = {
    "fix": Task(_fix_samples, _fixer),
    "trust": Task(_fix_samples, _fixer, tuple(TRIALS)),
    "fuse": Task(_fuse_samples, _fuser),
}
