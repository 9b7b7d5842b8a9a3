"""The metrics by name: what each compares a result with, how it is labelled, and how it is loaded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from midtone import extras
from midtone.errors import UsageError
from midtone.research.evaluation.cases import Case
from midtone.research.evaluation.trials import TRIALS
from midtone.research.metrics.downloads import Announce
from midtone.research.metrics.fidelity import psnr, ssim
from midtone.research.metrics.fusion import mef_ssim, weighted_ssim
from midtone.research.metrics.niqe import PARAMETERS, Pristine, niqe

Formula = Callable[[np.ndarray, Any], float | None]
"""From a result and whatever its metric compares it with."""


class Against(Enum):
    REFERENCE = "a reference for each picture; --against-input compares each photo with itself"
    BRACKET = "brackets"
    INPUT = "single photos"
    LABELS = "labelled photos"
    NOTHING = ""


@dataclass(frozen=True)
class MetricOptions:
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
    name: str
    label: str
    against: Against
    load: Callable[[MetricOptions, Announce], Formula] = lambda *_: lambda result, other: None
    lower_is_better: bool = False
    decimals: int = 4

    def show(self, value: float | None) -> str:
        return "-" if value is None else f"{value:.{self.decimals}f}"


def _load_lpips(options: MetricOptions, announce: Announce) -> Formula:
    extras.require("torch", "LPIPS")
    from midtone.research.metrics.lpips import Lpips

    return Lpips(options.lpips_backbone, options.lpips_weights, options.lpips_linear, announce)


def _load_niqe(options: MetricOptions, announce: Announce) -> Formula:
    pristine = Pristine.read(options.niqe_parameters or PARAMETERS.fetch(announce))
    return lambda result, _: niqe(result, pristine)


def _trial(name: str) -> Metric:
    label, formula = TRIALS[name]
    return Metric(name, label, Against.INPUT, lambda *_: lambda result, trial: formula(trial), name != "face-lift", 1)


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
    """From names, which commas may join."""
    words = (names if isinstance(names, str) else ",".join(names)).lower().replace("_", "-").replace(",", " ").split()
    if unknown := [word for word in words if word not in METRICS]:
        raise UsageError(f"no metric is called {unknown[0]}; there are {', '.join(METRICS)}")
    return [METRICS[word] for word in dict.fromkeys(words)]


def _labelled(metric: Metric, options: MetricOptions) -> Metric:
    notes = [options.lpips_backbone] * (metric.name == "lpips")
    notes += ["GT-mean"] * (options.gt_mean and metric.against is Against.REFERENCE)
    return replace(metric, label=f"{metric.label} ({', '.join(notes)})") if notes else metric


def choose_metrics(asked: Sequence[Metric], cases: Sequence[Case], options: MetricOptions) -> list[Metric]:
    """Those asked for, if the cases allow them, or else the usual ones, each with its full label."""
    offered = {
        Against.BRACKET: all(len(case.sources) > 1 for case in cases),
        Against.REFERENCE: all(case.references for case in cases),
        Against.INPUT: all(len(case.sources) == 1 for case in cases),
        Against.NOTHING: True,
    }
    usual = [metric for metric in parse_metrics("mef-ssim psnr ssim") if offered[metric.against]]
    chosen = asked or usual or [METRICS["niqe"]]
    for metric in chosen:
        if not offered[metric.against]:
            raise UsageError(f"{metric.label} needs {metric.against.value}")
    if options.gt_mean and not any(metric.against is Against.REFERENCE for metric in chosen):
        raise UsageError("GT-mean applies only to PSNR, SSIM and LPIPS, which need references")
    return [_labelled(metric, options) for metric in chosen]
