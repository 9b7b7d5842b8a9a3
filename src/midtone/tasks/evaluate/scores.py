"""The scores of a run, their means, and their form as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from midtone.tasks.evaluate.measures import Metric, MetricOptions

Values = dict[str, float]
"""By the metric's name."""


def mean_of(rows: Iterable[Values]) -> Values:
    rows = list(rows)
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


@dataclass(frozen=True)
class ImageScore:
    name: str
    group: str
    values: Values
    """Averaged over the experts, if there are several."""
    experts: Mapping[str, Values]
    """Empty unless there are several."""

    def as_json(self) -> dict[str, Any]:
        parts = {"group": self.group, "experts": self.experts}
        return {"name": self.name, **self.values, **{key: part for key, part in parts.items() if part}}


@dataclass(frozen=True)
class Scores:
    """Those of one model, or of one folder of results."""

    name: str
    images: Sequence[ImageScore]

    @property
    def mean(self) -> Values:
        return mean_of(image.values for image in self.images)

    @property
    def groups(self) -> dict[str, Values]:
        names = dict.fromkeys(image.group for image in self.images if image.group)
        return {name: mean_of(image.values for image in self.images if image.group == name) for name in names}

    @property
    def experts(self) -> dict[str, Values]:
        names = dict.fromkeys(name for image in self.images for name in image.experts)
        return {name: mean_of(each.experts[name] for each in self.images if name in each.experts) for name in names}

    def as_json(self) -> dict[str, Any]:
        parts = {"groups": self.groups, "experts": self.experts}
        images = [image.as_json() for image in self.images]
        return {"mean": self.mean, **{key: part for key, part in parts.items() if part}, "images": images}


@dataclass(frozen=True)
class Evaluation:
    data: Path
    layout: str
    metrics: Sequence[Metric]
    options: MetricOptions
    scores: Sequence[Scores]
    """The models, the folders of results, then the untouched input."""
    failed: Mapping[str, str]
    """Why a picture is in nobody's scores, by its name."""

    @property
    def mean(self) -> Values:
        """Of the first or only model."""
        return self.scores[0].mean

    @property
    def images(self) -> Sequence[ImageScore]:
        """Of the first or only model."""
        return self.scores[0].images

    def as_json(self) -> dict[str, Any]:
        """`{"mean": ..., "images": ...}` for one model, and `{"models": {name: that}}` for several."""
        lpips = any(metric.name == "lpips" for metric in self.metrics)
        labels = {
            "gt_mean": self.options.gt_mean,
            "lpips_backbone": lpips and self.options.lpips_backbone,
            "failed": self.failed,
        }
        each = {scores.name: scores.as_json() for scores in self.scores}
        body = {"models": each} if len(each) > 1 else each[self.scores[0].name]
        return {**body, **{key: label for key, label in labels.items() if label}}
