"""The metrics by name: what each compares a result with, how it is labelled, and how it is loaded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from midtone import extras
from midtone.errors import UsageError
from midtone.research.evaluation.tasks import Sample
from midtone.research.evaluation.trials import TRIALS
from midtone.research.metrics.downloads import Announce
from midtone.research.metrics.fidelity import psnr, ssim
from midtone.research.metrics.fusion import mef_ssim, weighted_ssim
from midtone.research.metrics.niqe import PARAMETERS, Pristine, niqe

MetricFunction = Callable[[np.ndarray, Any], float | None]
"""From a result, as uint8 (H, W, 3), and what it is compared with, to a score or None."""


class Against(Enum):
    """What a metric compares a result with. Each value completes the message "... needs"."""

    REFERENCE = "a reference for each picture; --against-input compares each photo with itself"
    BRACKET = "brackets"
    INPUT = "single photos"
    LABELS = "labelled photos"
    NOTHING = ""


@dataclass(frozen=True)
class MetricOptions:
    """The options of `evaluate` that change how a metric is computed."""

    gt_mean: bool = False
    niqe_parameters: Path | None = None
    lpips_backbone: str = "vgg"
    lpips_weights: Path | None = None
    lpips_linear: Path | None = None

    def __post_init__(self) -> None:
        if self.lpips_backbone not in ("vgg", "alex"):
            raise UsageError(f"LPIPS's backbone is vgg or alex, not {self.lpips_backbone}")


@dataclass(frozen=True)
class Metric:
    """A metric's name, its label in tables, and how to load its function."""

    name: str
    label: str
    against: Against
    load: Callable[[MetricOptions, Announce], MetricFunction] = lambda *_: lambda result, other: None
    lower_is_better: bool = False
    decimals: int = 4

    def show(self, value: float | None) -> str:
        """The value as a table prints it."""
        return "-" if value is None else f"{value:.{self.decimals}f}"


def _load_lpips(options: MetricOptions, announce: Announce) -> MetricFunction:
    extras.require("torch", "LPIPS")
    from midtone.research.metrics.lpips import Lpips

    return Lpips(options.lpips_backbone, options.lpips_weights, options.lpips_linear, announce)


def _load_niqe(options: MetricOptions, announce: Announce) -> MetricFunction:
    pristine = Pristine.read(options.niqe_parameters or PARAMETERS.fetch(announce))
    return lambda result, _: niqe(result, pristine)


def _trial(name: str) -> Metric:
    label, function = TRIALS[name]
    return Metric(name, label, Against.INPUT, lambda *_: lambda result, trial: function(trial), name != "face-lift", 1)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("psnr", "PSNR", Against.REFERENCE, lambda *_: psnr, decimals=2),
        Metric("ssim", "SSIM", Against.REFERENCE, lambda *_: ssim),
        Metric("lpips", "LPIPS", Against.REFERENCE, _load_lpips, lower_is_better=True),
        Metric("niqe", "NIQE", Against.NOTHING, _load_niqe, lower_is_better=True, decimals=3),
        Metric("mef-ssim", "MEF-SSIM", Against.BRACKET, lambda *_: mef_ssim),
        Metric("weighted-ssim", "weighted SSIM", Against.BRACKET, lambda *_: weighted_ssim),
        *map(_trial, TRIALS),
    )
}


def parse_metrics(names: str | Sequence[str]) -> list[Metric]:
    """The metrics with these names, which commas may join.

    >>> [metric.label for metric in parse_metrics("psnr,mef_ssim")]
    ['PSNR', 'MEF-SSIM']
    """
    words = (names if isinstance(names, str) else ",".join(names)).lower().replace("_", "-").replace(",", " ").split()
    if unknown := [word for word in words if word not in METRICS]:
        raise UsageError(f"no metric is called {unknown[0]}; there are {', '.join(METRICS)}")
    return [METRICS[word] for word in dict.fromkeys(words)]


def _labelled(metric: Metric, options: MetricOptions) -> Metric:
    notes = [options.lpips_backbone] * (metric.name == "lpips")
    notes += ["GT-mean"] * (options.gt_mean and metric.against is Against.REFERENCE)
    return replace(metric, label=f"{metric.label} ({', '.join(notes)})") if notes else metric


def choose_metrics(asked: Sequence[Metric], samples: Sequence[Sample], options: MetricOptions) -> list[Metric]:
    """The metrics asked for, or else the defaults, with full labels. Raises if the samples lack what one needs."""
    available = {
        Against.BRACKET: all(len(sample.sources) > 1 for sample in samples),
        Against.REFERENCE: all(sample.references for sample in samples),
        Against.INPUT: all(len(sample.sources) == 1 for sample in samples),
        Against.NOTHING: True,
    }
    defaults = [metric for metric in parse_metrics("mef-ssim psnr ssim") if available[metric.against]]
    chosen = asked or defaults or [METRICS["niqe"]]
    for metric in chosen:
        if not available[metric.against]:
            raise UsageError(f"{metric.label} needs {metric.against.value}")
    if options.gt_mean and not any(metric.against is Against.REFERENCE for metric in chosen):
        raise UsageError("GT-mean applies only to PSNR, SSIM and LPIPS, which need references")
    return [_labelled(metric, options) for metric in chosen]
