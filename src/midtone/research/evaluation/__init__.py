"""Scores models, or another tool's results, on a data set."""

from midtone.research.evaluation.run import evaluate
from midtone.research.evaluation.scores import Evaluation

__all__ = ["Evaluation", "evaluate"]
