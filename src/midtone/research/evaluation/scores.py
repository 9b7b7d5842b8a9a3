"""The scores of a run, their means, and their form as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from midtone.research.evaluation.metric_registry import METRICS, Against, Metric, MetricOptions

Values = dict[str, float]
"""By the metric's name. A metric that found nothing to measure is missing."""


def mean_of(rows: Iterable[Values]) -> Values:
    """Each metric's mean, over the rows that have it.

    >>> mean_of([{"psnr": 20.0, "ssim": 0.5}, {"psnr": 30.0}])
    {'psnr': 25.0, 'ssim': 0.5}
    """
    rows = list(rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: fmean(row[name] for row in rows if name in row) for name in names}


@dataclass(frozen=True)
class ImageScore:
    """One method's scores on one picture."""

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
    """The scores of one model, or of one folder of results."""

    name: str
    images: Sequence[ImageScore]
    overall: Mapping[str | None, Values] | None = None
    """Scores of the whole set, such as mIoU: by group, and under None for all pictures."""

    @property
    def mean(self) -> Values:
        """Each metric over the whole set."""
        return self.overall[None] if self.overall else mean_of(image.values for image in self.images)

    @property
    def worst(self) -> Values:
        """The worst value of each trust metric, where one bad photo matters more than the mean."""
        trials = [METRICS[name] for name in self.mean if name in METRICS and METRICS[name].against is Against.INPUT]
        found = {
            each: [image.values[each.name] for image in self.images if each.name in image.values] for each in trials
        }
        return {each.name: (max if each.lower_is_better else min)(values) for each, values in found.items()}

    @property
    def groups(self) -> dict[str, Values]:
        """The scores of each group, such as `under` and `over`."""
        if self.overall:
            return {name: values for name, values in self.overall.items() if name}
        names = dict.fromkeys(image.group for image in self.images if image.group)
        return {name: mean_of(image.values for image in self.images if image.group == name) for name in names}

    @property
    def experts(self) -> dict[str, Values]:
        """The means against each expert's references, where there are several."""
        names = dict.fromkeys(name for image in self.images for name in image.experts)
        return {name: mean_of(each.experts[name] for each in self.images if name in each.experts) for name in names}

    def as_json(self) -> dict[str, Any]:
        parts = {"worst": self.worst, "groups": self.groups, "experts": self.experts}
        images = [image.as_json() for image in self.images]
        return {"mean": self.mean, **{key: part for key, part in parts.items() if part}, "images": images}


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns: every method's scores, with how they were made."""

    data: Path
    layout: str
    metrics: Sequence[Metric]
    options: MetricOptions
    scores: Sequence[Scores]
    """The models, the folders of results, then the untouched input."""
    failed: Mapping[str, str]
    """The cause for each picture that could not be scored, by its name. It counts for no method."""

    @property
    def mean(self) -> Values:
        """The first model's mean scores, by metric."""
        return self.scores[0].mean

    @property
    def images(self) -> Sequence[ImageScore]:
        """The first model's scores on each picture."""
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
