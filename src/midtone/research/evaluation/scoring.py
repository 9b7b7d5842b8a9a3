"""Scores every contender on one case."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midtone.research.datasets.contents import USUAL_EXPERT
from midtone.research.datasets.reading import read_rgb
from midtone.research.evaluation.cases import Case
from midtone.research.evaluation.measures import Against, Formula, Metric
from midtone.research.evaluation.methods import UNTOUCHED, Contender
from midtone.research.evaluation.report import Report
from midtone.research.evaluation.scores import ImageScore, Values, mean_of
from midtone.research.evaluation.trials import Trial
from midtone.research.metrics.fidelity import match_mean


@dataclass(frozen=True)
class Scorer:
    contenders: Sequence[Contender]
    formulas: Sequence[tuple[Metric, Formula]]
    gt_mean: bool
    report: Report | None

    def _measure(self, against: Against, result: np.ndarray, other: object) -> Values:
        values = {metric.name: formula(result, other) for metric, formula in self.formulas if metric.against is against}
        return {name: value for name, value in values.items() if value is not None}

    def _compare(self, result: np.ndarray, reference: np.ndarray) -> Values:
        return self._measure(Against.REFERENCE, match_mean(result, reference) if self.gt_mean else result, reference)

    def _judge(
        self,
        case: Case,
        contender: Contender,
        result: np.ndarray,
        sources: Sequence[np.ndarray],
        references: dict[str, np.ndarray],
    ) -> ImageScore:
        again = (lambda photo: contender.answer(case, [photo])) if contender.repeatable else None
        alone = self._measure(Against.INPUT, result, Trial(sources[0], result, again))
        alone |= self._measure(Against.BRACKET, result, sources) | self._measure(Against.NOTHING, result, None)
        experts = {expert: self._compare(result, reference) | alone for expert, reference in references.items()}
        values = mean_of(experts.values()) if experts else alone
        in_order = {metric.name: values[metric.name] for metric, _ in self.formulas if metric.name in values}
        return ImageScore(case.name, case.group, in_order, experts if len(experts) > 1 else {})

    def score(self, case: Case) -> list[ImageScore]:
        """In the order of the contenders."""
        sources = [read_rgb(path) for path in case.sources]
        references = {expert: read_rgb(path) for expert, path in case.references.items()}
        results = [(each, each.answer(case, sources)) for each in self.contenders]
        scores = [self._judge(case, each, result, sources, references) for each, result in results]
        if self.report:
            ends = [("first frame", sources[0]), ("last frame", sources[-1])]
            shown = ends if len(sources) > 1 else [(UNTOUCHED.name, sources[0])]
            shown += [(each.name, result) for each, result in results if each is not UNTOUCHED]
            if references:
                expert = USUAL_EXPERT if USUAL_EXPERT in references else next(iter(references))
                shown.append((f"reference {expert.upper()}".strip(), references[expert]))
            self.report.add(case.name, shown)
        return scores
