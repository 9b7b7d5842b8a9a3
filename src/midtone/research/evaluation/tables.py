"""Lays scores out as a summary table and as CSV."""

import csv
import io

from midtone.research.evaluation.scores import Evaluation

_FORMULA_STARTS = ("=", "+", "-", "@")


def summary(evaluation: Evaluation) -> list[list[str]]:
    """A heading, then each model's means. The first two columns are names, and the others figures."""
    rows = [["Model", "Pictures", *(metric.label for metric in evaluation.metrics)]]
    for scores in evaluation.scores:
        parts = {**scores.groups, **{f"expert {name.upper()}": values for name, values in scores.experts.items()}}
        parts["average" if (parts or scores.worst) and not scores.overall else "all"] = scores.mean
        for part, values in (parts | ({"worst": scores.worst} if scores.worst else {})).items():
            rows.append([scores.name, part, *(metric.show(values.get(metric.name)) for metric in evaluation.metrics)])
    return rows


def _escape_formula(text: str) -> str:
    """A spreadsheet would run a name such as `=cmd()`, but takes it as text after an apostrophe."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text


def as_csv(evaluation: Evaluation) -> bytes:
    """One row for each model, picture and expert."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["model", "name", "group", "expert", *(metric.label for metric in evaluation.metrics)])
    for scores in evaluation.scores:
        for image in scores.images:
            for expert, values in (image.experts or {"": image.values}).items():
                names = map(_escape_formula, (scores.name, image.name, image.group, expert))
                figures = (f"{values[each.name]:.6f}" if each.name in values else "" for each in evaluation.metrics)
                writer.writerow([*names, *figures])
    return text.getvalue().encode(errors="backslashreplace")
