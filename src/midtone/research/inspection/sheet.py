"""Lays panels out on one sheet. Positions are computed in inches, which is far quicker than a layout engine."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from midtone.research.inspection.plots import FAINT, Heatmap, Panel, Photo, Plot

_COLUMNS = 4
_DPI = 125
_WIDTH, _MARGIN, _GAP = 14.0, 0.4, 0.2
_HEADER, _HEADING, _LINE, _PLOT_TITLE, _FOOTER, _HISTOGRAM = 1.05, 0.42, 0.17, 0.3, 0.55, 0.95
_AXIS_LABELS = 0.5
_CHARACTERS_PER_INCH = 14
_TEXT, _MUTED = "#1d2026", "#626874"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a file's name may hold dollar signs
    "text.color": _TEXT,
    "font.size": 9,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": _MUTED,
    "axes.labelpad": 2,
    "axes.labelsize": 8,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "lines.linewidth": 1.3,
    "svg.fonttype": "none",
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("color", _MUTED), ("labelsize", 7.5))},
}


@dataclass(frozen=True)
class _Row:
    """Panels that stand side by side and fill the width."""

    panels: Sequence[Panel]
    aspect: float

    def width(self, columns: int) -> float:
        pitch = (_WIDTH - 2 * _MARGIN + _GAP) / sum(panel.columns for panel in self.panels)
        return columns * pitch - _GAP

    def caption(self, panel: Panel) -> list[str]:
        return textwrap.wrap(panel.caption, int(self.width(panel.columns) * _CHARACTERS_PER_INCH))

    @property
    def heading(self) -> float:
        return _HEADING + _LINE * max(len(self.caption(panel)) for panel in self.panels) + _PLOT_TITLE

    @property
    def plot_height(self) -> float:
        """The photo's aspect ratio, limited so that a tall photo fits and a graph beside a panorama is legible."""
        pictures_only = all(isinstance(plot, Photo | Heatmap) for panel in self.panels for plot in panel.plots)
        return min(max(self.width(1) * self.aspect, 0.5 if pictures_only else 1.8), 1.2 * self.width(1), 5.5)

    @property
    def height(self) -> float:
        histograms = _PLOT_TITLE + _HISTOGRAM if self.panels[0].histograms else 0
        bare = not histograms and all(isinstance(plot, Photo) for panel in self.panels for plot in panel.plots)
        return self.heading + self.plot_height + histograms + (_GAP if bare else _FOOTER)


def _rows(panels: Sequence[Panel], aspect: float) -> list[_Row]:
    groups: list[list[Panel]] = []
    for panel in panels:
        joined = [*groups[-1], panel] if groups else []
        if joined and sum(each.columns for each in joined) <= _COLUMNS and not any(each.histograms for each in joined):
            groups[-1] = joined
        else:
            groups.append([panel])
    return [_Row(group, aspect) for group in groups]


class _Page:
    """A figure that is measured in inches from its top left corner."""

    def __init__(self, height: float) -> None:
        self.figure, self.height = Figure((_WIDTH, height), _DPI), height

    def write(self, left: float, top: float, text: str, **font: Any) -> None:
        self.figure.text(left / _WIDTH, 1 - top / self.height, text, va="top", **font)

    def rule(self, left: float, top: float, width: float) -> None:
        across, down = (left / _WIDTH, (left + width) / _WIDTH), [1 - top / self.height] * 2
        self.figure.add_artist(Line2D(across, down, color=FAINT, linewidth=0.7))

    def place(self, plot: Plot, left: float, top: float, width: float, height: float) -> None:
        self.write(left + width / 2, top - 0.19, plot.title, ha="center")
        if not isinstance(plot, Photo | Heatmap):
            left, width = left + _AXIS_LABELS, width - _AXIS_LABELS - 0.08
        box = (left / _WIDTH, 1 - (top + height) / self.height, width / _WIDTH, height / self.height)
        plot.draw(self.figure.add_axes(box))

    def fill(self, row: _Row, top: float) -> None:
        left, plots_top = _MARGIN, top + row.heading
        for panel in row.panels:
            self.rule(left, top, row.width(panel.columns))
            self.write(left, top + 0.14, panel.title, size=12, weight="bold")
            self.write(left, top + _HEADING - 0.03, "\n".join(row.caption(panel)), color=_MUTED)
            for index, plot in enumerate(panel.plots):
                width = row.width(plot.columns)
                self.place(plot, left, plots_top, width, row.plot_height)
                if panel.histograms:
                    below = plots_top + row.plot_height + _PLOT_TITLE
                    self.place(panel.histograms[index], left, below, width, _HISTOGRAM)
                left += width + _GAP


def write_sheet(file: BinaryIO, format: str, title: str, subtitle: str, panels: Sequence[Panel], aspect: float) -> None:
    """Draw the panels to `file` as png, jpeg, pdf or svg. `aspect` is the photo's height over its width."""
    rows = _rows(panels, aspect)
    with style.context(["default", _STYLE]):
        page = _Page(_HEADER + sum(row.height for row in rows))
        page.write(_MARGIN, 0.3, title, size=19, weight="bold")
        page.write(_MARGIN, 0.7, subtitle, size=10, color=_MUTED)
        top = _HEADER
        for row in rows:
            page.fill(row, top)
            top += row.height
        encoder = {"png": {"compress_level": 3}, "jpeg": {"quality": 90, "subsampling": 0}}
        options: dict[str, Any] = {"pil_kwargs": encoder[format]} if format in encoder else {}
        page.figure.savefig(file, format=format, **options)
