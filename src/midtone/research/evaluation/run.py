"""Runs an evaluation: checks everything first, then scores sample by sample and writes what was asked for."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midtone.errors import MidtoneError, ModelError, SourceError, UsageError
from midtone.media import storage
from midtone.models.catalogue import DEFAULT
from midtone.research.datasets.check import check
from midtone.research.datasets.contents import DataSet
from midtone.research.datasets.layouts import Split, find
from midtone.research.evaluation.methods import (
    BASELINE,
    Method,
    ModelChoice,
    from_model,
    from_results,
    with_unique_names,
)
from midtone.research.evaluation.metric_registry import Against, Metric, MetricOptions, choose_metrics, parse_metrics
from midtone.research.evaluation.report import PAGE, Report
from midtone.research.evaluation.scores import Evaluation, ImageScore, Scores
from midtone.research.evaluation.scoring import Scorer
from midtone.research.evaluation.tables import as_csv
from midtone.research.evaluation.tasks import TASKS, Sample, Task
from midtone.research.metrics.downloads import Announce

if TYPE_CHECKING:
    from midtone.research.evaluation.downstream import Downstream
    from midtone.research.evaluation.downstream_models import Choice

Location = str | os.PathLike[str]
Progress = Callable[[int], AbstractContextManager[Callable[[float], None]]]
"""Given the number of samples, it yields the function that is told of each one done."""


def _as_list(choice: Any) -> list[Any]:
    return [] if choice is None else list(choice) if isinstance(choice, list | tuple) else [choice]


def _path(location: Location | None) -> Path | None:
    return None if location is None else Path(location)


def _task(name: str | None, dataset: DataSet, asked: Sequence[Metric]) -> Task:
    fusing = any(metric.against is Against.BRACKET for metric in asked) or not (dataset.pairs or dataset.photos)
    if (name := name or ("fuse" if fusing else "fix")) not in TASKS:
        raise UsageError(f"no task is called {name}; there are {', '.join(TASKS)}, detect and segment")
    return TASKS[name]


def _against_input(samples: Sequence[Sample]) -> list[Sample]:
    if any(sample.references or len(sample.sources) > 1 for sample in samples):
        raise UsageError("--against-input is for a plain folder of photos, not for pairs or brackets")
    return [replace(sample, references={"": sample.sources[0]}) for sample in samples]


def _methods(
    models: Sequence[ModelChoice], folders: Sequence[Location], baseline: bool, task: Task, samples: Sequence[Sample]
) -> list[Method]:
    if baseline and any(len(sample.sources) > 1 for sample in samples):
        raise UsageError("a bracket has no single input to serve as a baseline")
    found = [from_model(each, task) for each in models or ([] if folders else [DEFAULT])]
    found += [from_results(Path(folder), samples) for folder in folders]
    return with_unique_names([BASELINE, *found])[1:] + [BASELINE] * baseline


def _downstream(
    task: str | None, data: Path, split: Split, detector: Any, segmenter: Any, enlarge: float, announce: Announce
) -> "Downstream | None":
    task = task or ("detect" if detector else "segment" if segmenter else None)
    for name, option, choice in (("detect", "--detector", detector), ("segment", "--segmenter", segmenter)):
        if (task == name) != (choice is not None):
            raise UsageError(f"--task {name} and {option} go together")
    if not 0.1 <= enlarge <= 8 or (enlarge != 1 and not (detector or segmenter)):
        raise UsageError("--enlarge is from 0.1 to 8, and is for a detector or a segmenter")
    if not (detector or segmenter):
        return None
    from midtone.research.evaluation.downstream import Detection, Segmentation

    found = (Detection if detector else Segmentation)(data, split, detector or segmenter, enlarge, announce)
    if not found.samples:
        raise SourceError(f"{data}: it holds no labelled photos")
    return found


def _score_all(
    score: Callable[[Sample], list[ImageScore]],
    methods: Sequence[Method],
    samples: Sequence[Sample],
    progress: Progress,
) -> tuple[list[Scores], dict[str, str]]:
    """A sample that fails for one method counts for none, so that the means stay comparable."""
    rows, failed = [], {}
    with progress(len(samples)) as advance:
        for sample in samples:
            try:
                rows.append(score(sample))
            except ModelError:
                raise
            except MidtoneError as error:
                failed[sample.name] = str(error)
            advance(1)
    if not rows:
        raise SourceError(f"nothing could be scored; {samples[0].name}: {failed[samples[0].name]}")
    columns = zip(*rows, strict=True)
    return [Scores(each.name, images) for each, images in zip(methods, columns, strict=True)], failed


def evaluate(
    data: Location,
    model: ModelChoice | Sequence[ModelChoice] | None = None,
    *,
    results: Location | Sequence[Location] | None = None,
    baseline: bool = False,
    metrics: str | Sequence[str] = (),
    task: str | None = None,
    split: Split = "test",
    detector: "Choice | None" = None,
    segmenter: "Choice | None" = None,
    enlarge: float = 1.0,
    against_input: bool = False,
    gt_mean: bool = False,
    niqe_parameters: Location | None = None,
    lpips_backbone: str = "vgg",
    lpips_weights: Location | None = None,
    lpips_linear: Location | None = None,
    csv: Location | None = None,
    report: Location | None = None,
    overwrite: bool = False,
    announce: Announce = lambda line: print(line, file=sys.stderr),
    progress: Progress = lambda total: nullcontext(lambda amount: None),
) -> Evaluation:
    """Score models, and folders of `results`, on the data set in `data`. The options are those of the command.

    `model` is one of these, or a list of them:

      - a model's name or path, or a loaded model;
      - a `torch.nn.Module` from sRGB (1, 3, H, W) in 0..1 to the same;
      - a function from a uint8 array (H, W, 3) to an array of that shape.

    On brackets a module gets (1, N, 3, H, W), and a function a list of arrays. Pictures that could not be scored are
    in the result's `failed`.

    >>> from PIL import Image
    >>> for folder, level in (("pairs/low", 50), ("pairs/high", 110)):
    ...     os.makedirs(folder)
    ...     Image.new("RGB", (32, 32), (level,) * 3).save(f"{folder}/1.png")
    >>> round(evaluate("pairs", lambda photo: 2 * photo).mean["psnr"], 1)
    28.1
    """
    if split not in ("train", "test"):
        raise UsageError(f"the split is train or test, not {split}")
    options = MetricOptions(gt_mean, _path(niqe_parameters), lpips_backbone, _path(lpips_weights), _path(lpips_linear))
    asked = parse_metrics(metrics)
    if downstream := _downstream(task, Path(data), split, detector, segmenter, enlarge, announce):
        if asked or against_input or gt_mean:
            raise UsageError("a detector or a segmenter has its own metrics, and needs no references")
        layout = downstream.layout
        chosen_task = TASKS["fix"]
        samples = downstream.samples
        chosen = downstream.metrics
        baseline = True
    else:
        dataset = find(Path(data), split)
        layout, chosen_task = dataset.layout, _task(task, dataset, asked)
        samples = _against_input(chosen_task.samples(dataset)) if against_input else chosen_task.samples(dataset)
        chosen = choose_metrics(asked or parse_metrics(chosen_task.metrics), samples, options)
        check(dataset)
    methods = _methods(_as_list(model), _as_list(results), baseline, chosen_task, samples)
    with ExitStack() as outputs:  # opened first, so that a bad destination costs no run
        table = outputs.enter_context(storage.commit(Path(csv), overwrite)) if csv else None
        if report:
            storage.check_free(Path(report, PAGE), overwrite)
        page = Report(outputs.enter_context(storage.commit_folder(Path(report), overwrite))) if report else None
        scorer = Scorer(methods, [(each, each.load(options, announce)) for each in chosen], gt_mean, page)
        score = partial(downstream.score, methods=methods, report=page) if downstream else scorer.score
        scores, failed = _score_all(score, methods, samples, progress)
        scores = list(map(downstream.with_totals, scores)) if downstream else scores
        evaluation = Evaluation(Path(data), layout, chosen, options, scores, failed)
        if table:
            table.write(as_csv(evaluation))
        if page:
            page.write(evaluation)
    return evaluation
