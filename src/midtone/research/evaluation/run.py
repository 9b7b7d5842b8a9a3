"""Runs an evaluation: checks everything first, then scores case by case and writes what was asked for."""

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
from midtone.research.evaluation.cases import TASKS, Case, Task
from midtone.research.evaluation.measures import Against, Metric, MetricOptions, choose_metrics, parse_metrics
from midtone.research.evaluation.methods import UNTOUCHED, Contender, ModelChoice, from_model, from_results, told_apart
from midtone.research.evaluation.report import PAGE, Report
from midtone.research.evaluation.scores import Evaluation, ImageScore, Scores
from midtone.research.evaluation.scoring import Scorer
from midtone.research.evaluation.tables import as_csv
from midtone.research.metrics.downloads import Announce

if TYPE_CHECKING:
    from midtone.research.evaluation.downstream import Downstream
    from midtone.research.evaluation.recognisers import Choice

Location = str | os.PathLike[str]
Progress = Callable[[int], AbstractContextManager[Callable[[float], None]]]
"""Given the number of cases, it yields the function that is told of each one done."""


def _several(choice: Any) -> list[Any]:
    return [] if choice is None else list(choice) if isinstance(choice, list | tuple) else [choice]


def _path(location: Location | None) -> Path | None:
    return None if location is None else Path(location)


def _task(name: str | None, dataset: DataSet, asked: Sequence[Metric]) -> Task:
    fusing = any(metric.against is Against.BRACKET for metric in asked) or not (dataset.pairs or dataset.photos)
    if (name := name or ("fuse" if fusing else "fix")) not in TASKS:
        raise UsageError(f"no task is called {name}; there are {', '.join(TASKS)}, detect and segment")
    return TASKS[name]


def _against_input(cases: Sequence[Case]) -> list[Case]:
    if any(case.references or len(case.sources) > 1 for case in cases):
        raise UsageError("--against-input is for a plain folder of photos, not for pairs or brackets")
    return [replace(case, references={"": case.sources[0]}) for case in cases]


def _contenders(
    models: Sequence[ModelChoice], folders: Sequence[Location], baseline: bool, task: Task, cases: Sequence[Case]
) -> list[Contender]:
    if baseline and any(len(case.sources) > 1 for case in cases):
        raise UsageError("a bracket has no single input to serve as a baseline")
    found = [from_model(each, task) for each in models or ([] if folders else [DEFAULT])]
    found += [from_results(Path(folder), cases) for folder in folders]
    return told_apart([UNTOUCHED, *found])[1:] + [UNTOUCHED] * baseline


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
    if not found.cases:
        raise SourceError(f"{data}: it holds no labelled photos")
    return found


def _score_all(
    score: Callable[[Case], list[ImageScore]],
    contenders: Sequence[Contender],
    cases: Sequence[Case],
    progress: Progress,
) -> tuple[list[Scores], dict[str, str]]:
    """A case that fails for one contender counts for none, so that the means stay comparable."""
    rows, failed = [], {}
    with progress(len(cases)) as advance:
        for case in cases:
            try:
                rows.append(score(case))
            except ModelError:
                raise
            except MidtoneError as error:
                failed[case.name] = str(error)
            advance(1)
    if not rows:
        raise SourceError(f"nothing could be scored; {cases[0].name}: {failed[cases[0].name]}")
    columns = zip(*rows, strict=True)
    return [Scores(each.name, images) for each, images in zip(contenders, columns, strict=True)], failed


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
    """Score models (names, paths or loaded ones) and folders of `results` on the data set in `data`.

    The options are those of the command. `evaluate("LOL").mean` is `{"psnr": ..., "ssim": ...}` for Swift. Pictures
    that could not be scored are in the result's `failed`.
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
        cases = downstream.cases
        chosen = downstream.metrics
        baseline = True
    else:
        dataset = find(Path(data), split)
        layout, chosen_task = dataset.layout, _task(task, dataset, asked)
        cases = _against_input(chosen_task.cases(dataset)) if against_input else chosen_task.cases(dataset)
        chosen = choose_metrics(asked or parse_metrics(chosen_task.metrics), cases, options)
        check(dataset)
    contenders = _contenders(_several(model), _several(results), baseline, chosen_task, cases)
    with ExitStack() as outputs:  # opened first, so that a bad destination costs no run
        table = outputs.enter_context(storage.commit(Path(csv), overwrite)) if csv else None
        if report:
            storage.check_free(Path(report, PAGE), overwrite)
        page = Report(outputs.enter_context(storage.commit_folder(Path(report), overwrite))) if report else None
        scorer = Scorer(contenders, [(each, each.load(options, announce)) for each in chosen], gt_mean, page)
        score = partial(downstream.score, contenders=contenders, report=page) if downstream else scorer.score
        scores, failed = _score_all(score, contenders, cases, progress)
        scores = list(map(downstream.totalled, scores)) if downstream else scores
        evaluation = Evaluation(Path(data), layout, chosen, options, scores, failed)
        if table:
            table.write(as_csv(evaluation))
        if page:
            page.write(evaluation)
    return evaluation
