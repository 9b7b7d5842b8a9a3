"""Writes an HTML page that shows each picture with its results and scores, the worst first."""

import math
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image

from midtone.research.evaluation.scores import Evaluation, ImageScore
from midtone.research.evaluation.tables import summary

PAGE = "index.html"

_SIDE = 800
_FIGURE = "<figure>{}<figcaption>{}<small>{}</small></figcaption></figure>"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; margin: 24px; background: #262626; color: #eee }
h1 { font-size: 22px; margin: 0 } h2 { font-size: 16px; margin: 28px 0 6px }
h1, h2, figcaption { overflow-wrap: anywhere } p, small { color: #bbb }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 3px 24px 3px 0; text-align: left; border-bottom: 1px solid #484848 }
th:nth-child(n+3), td:nth-child(n+3) { text-align: right }
figure { display: inline-block; vertical-align: top; width: 360px; max-width: 100%; margin: 0 8px 8px 0 }
img { display: block; width: 100%; height: auto } small { display: block; font-size: 14px }
"""


def _table(rows: Sequence[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "<table>" + row(rows[0], "th") + "".join(row(cells, "td") for cells in rows[1:]) + "</table>"


class Report:
    """Saves small copies as the run goes, so that memory does not grow with the data set."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._saved = 0
        self._figures: dict[str, list[tuple[str, str]]] = {}

    def _save(self, pixels: np.ndarray) -> str:
        self._saved += 1
        name, image = f"picture-{self._saved:05}.jpg", Image.fromarray(pixels)
        image.thumbnail((_SIDE, _SIDE))
        image.save(self._folder / name, quality=88)
        size = f'width="{image.width}" height="{image.height}"'
        return f'<a href="{name}"><img src="{name}" {size} loading="lazy" alt=""></a>'

    def add(self, sample: str, pictures: Sequence[tuple[str, np.ndarray]]) -> None:
        """Save a sample's images, each uint8 (H, W, 3). One captioned with a method's name gets that method's
        scores.
        """
        self._figures[sample] = [(caption, self._save(pixels)) for caption, pixels in pictures]

    def _section(self, evaluation: Evaluation, images: Sequence[ImageScore]) -> str:
        captions = {
            scores.name: " · ".join(
                f"{each.label} {each.show(image.values.get(each.name))}" for each in evaluation.metrics
            )
            for scores, image in zip(evaluation.scores, images, strict=True)
        }
        figures = (
            _FIGURE.format(link, escape(name), escape(captions.get(name, "")))
            for name, link in self._figures[images[0].name]
        )
        return f"<section><h2>{escape(images[0].name)}</h2>{''.join(figures)}</section>"

    def write(self, evaluation: Evaluation) -> None:
        """Write the page, once every sample has been added."""
        metric, title = evaluation.metrics[0], escape(f"Scores on {evaluation.data}")
        rows = list(zip(*(scores.images for scores in evaluation.scores), strict=True))
        sign = -1 if metric.lower_is_better else 1
        rows.sort(key=lambda images: sign * images[0].values.get(metric.name, sign * math.inf))
        notes = [
            f"{evaluation.layout}: {len(rows):,} scored. Worst first, by {evaluation.scores[0].name}'s {metric.label}."
        ]
        if evaluation.options.gt_mean:
            notes.append("GT-mean: each result was scaled to its reference's brightness for scoring, but not here.")
        notes += [f"Not scored: {name}: {cause}" for name, cause in evaluation.failed.items()]
        lines = [
            '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
            f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
            *(f"<p>{escape(note)}</p>" for note in notes),
            _table(summary(evaluation)),
            *(self._section(evaluation, images) for images in rows),
        ]
        (self._folder / PAGE).write_text("\n".join(lines), "utf-8", "backslashreplace")
