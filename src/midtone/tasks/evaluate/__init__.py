"""Scores models, or another tool's results, on a data set."""

from midtone.tasks.evaluate.run import evaluate
from midtone.tasks.evaluate.scores import Evaluation

__all__ = ["Evaluation", "evaluate"]
