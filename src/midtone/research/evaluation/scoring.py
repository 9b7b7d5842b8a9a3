"""Scores every method on one sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midtone.research.datasets.contents import USUAL_EXPERT
from midtone.research.datasets.reading import read_rgb
from midtone.research.evaluation.methods import BASELINE, Method
from midtone.research.evaluation.metric_registry import Against, Metric, MetricFunction
from midtone.research.evaluation.report import Report
from midtone.research.evaluation.scores import ImageScore, Values, mean_of
from midtone.research.evaluation.tasks import Sample
from midtone.research.evaluation.trials import Trial
from midtone.research.metrics.fidelity import match_mean


@dataclass(frozen=True)
class Scorer:
    """Runs the methods and the metrics, and passes the images on to the report."""

    methods: Sequence[Method]
    functions: Sequence[tuple[Metric, MetricFunction]]
    gt_mean: bool
    report: Report | None

    def _measure(self, against: Against, result: np.ndarray, other: object) -> Values:
        values = {
            metric.name: function(result, other) for metric, function in self.functions if metric.against is against
        }
        return {name: value for name, value in values.items() if value is not None}

    def _compare(self, result: np.ndarray, reference: np.ndarray) -> Values:
        return self._measure(Against.REFERENCE, match_mean(result, reference) if self.gt_mean else result, reference)

    def _score_result(
        self,
        sample: Sample,
        method: Method,
        result: np.ndarray,
        sources: Sequence[np.ndarray],
        references: dict[str, np.ndarray],
    ) -> ImageScore:
        rerun = (lambda photo: method.predict(sample, [photo])) if method.repeatable else None
        no_reference = self._measure(Against.INPUT, result, Trial(sources[0], result, rerun))
        no_reference |= self._measure(Against.BRACKET, result, sources) | self._measure(Against.NOTHING, result, None)
        experts = {expert: self._compare(result, reference) | no_reference for expert, reference in references.items()}
        values = mean_of(experts.values()) if experts else no_reference
        in_order = {metric.name: values[metric.name] for metric, _ in self.functions if metric.name in values}
        return ImageScore(sample.name, sample.group, in_order, experts if len(experts) > 1 else {})

    def score(self, sample: Sample) -> list[ImageScore]:
        """Each method's scores on `sample`, in the methods' order."""
        sources = [read_rgb(path) for path in sample.sources]
        references = {expert: read_rgb(path) for expert, path in sample.references.items()}
        results = [(each, each.predict(sample, sources)) for each in self.methods]
        scores = [self._score_result(sample, each, result, sources, references) for each, result in results]
        if self.report:
            ends = [("first frame", sources[0]), ("last frame", sources[-1])]
            shown = ends if len(sources) > 1 else [(BASELINE.name, sources[0])]
            shown += [(each.name, result) for each, result in results if each is not BASELINE]
            if references:
                expert = USUAL_EXPERT if USUAL_EXPERT in references else next(iter(references))
                shown.append((f"reference {expert.upper()}".strip(), references[expert]))
            self.report.add(sample.name, shown)
        return scores
