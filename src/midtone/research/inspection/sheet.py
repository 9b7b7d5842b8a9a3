"""Lays panels out on one sheet. Places are worked out in inches, which is far quicker than a layout engine."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from midtone.research.inspection.plots import FAINT, Cell, Map, Panel, Photo

_COLUMNS = 4
_DPI = 125
_WIDTH, _MARGIN, _GAP = 14.0, 0.4, 0.2
_MASTHEAD, _HEADING, _LINE, _CELL_TITLE, _FOOT, _HISTOGRAM = 1.05, 0.42, 0.17, 0.3, 0.55, 0.95
_AXIS_LABELS = 0.5
_LETTERS_AN_INCH = 14
_INK, _MUTED = "#1d2026", "#626874"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a file's name may hold dollar signs
    "text.color": _INK,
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
class _Band:
    """Panels that stand side by side and fill the width."""

    panels: Sequence[Panel]
    aspect: float

    def width(self, columns: int) -> float:
        pitch = (_WIDTH - 2 * _MARGIN + _GAP) / sum(panel.columns for panel in self.panels)
        return columns * pitch - _GAP

    def caption(self, panel: Panel) -> list[str]:
        return textwrap.wrap(panel.caption, int(self.width(panel.columns) * _LETTERS_AN_INCH))

    @property
    def heading(self) -> float:
        return _HEADING + _LINE * max(len(self.caption(panel)) for panel in self.panels) + _CELL_TITLE

    @property
    def cell_height(self) -> float:
        """The photo's own shape, short of a tower, and with room for a graph beside a panorama."""
        pictures_only = all(isinstance(cell, Photo | Map) for panel in self.panels for cell in panel.cells)
        return min(max(self.width(1) * self.aspect, 0.5 if pictures_only else 1.8), 1.2 * self.width(1), 5.5)

    @property
    def height(self) -> float:
        beneath = _CELL_TITLE + _HISTOGRAM if self.panels[0].beneath else 0
        bare = not beneath and all(isinstance(cell, Photo) for panel in self.panels for cell in panel.cells)
        return self.heading + self.cell_height + beneath + (_GAP if bare else _FOOT)


def _bands(panels: Sequence[Panel], aspect: float) -> list[_Band]:
    groups: list[list[Panel]] = []
    for panel in panels:
        joined = [*groups[-1], panel] if groups else []
        if joined and sum(each.columns for each in joined) <= _COLUMNS and not any(each.beneath for each in joined):
            groups[-1] = joined
        else:
            groups.append([panel])
    return [_Band(group, aspect) for group in groups]


class _Page:
    """A figure that is measured in inches from its top left corner."""

    def __init__(self, height: float) -> None:
        self.figure, self.height = Figure((_WIDTH, height), _DPI), height

    def write(self, left: float, top: float, text: str, **font: Any) -> None:
        self.figure.text(left / _WIDTH, 1 - top / self.height, text, va="top", **font)

    def rule(self, left: float, top: float, width: float) -> None:
        across, down = (left / _WIDTH, (left + width) / _WIDTH), [1 - top / self.height] * 2
        self.figure.add_artist(Line2D(across, down, color=FAINT, linewidth=0.7))

    def place(self, cell: Cell, left: float, top: float, width: float, height: float) -> None:
        self.write(left + width / 2, top - 0.19, cell.title, ha="center")
        if not isinstance(cell, Photo | Map):
            left, width = left + _AXIS_LABELS, width - _AXIS_LABELS - 0.08
        box = (left / _WIDTH, 1 - (top + height) / self.height, width / _WIDTH, height / self.height)
        cell.draw(self.figure.add_axes(box))

    def fill(self, band: _Band, top: float) -> None:
        left, cells_top = _MARGIN, top + band.heading
        for panel in band.panels:
            self.rule(left, top, band.width(panel.columns))
            self.write(left, top + 0.14, panel.title, size=12, weight="bold")
            self.write(left, top + _HEADING - 0.03, "\n".join(band.caption(panel)), color=_MUTED)
            for index, cell in enumerate(panel.cells):
                width = band.width(cell.columns)
                self.place(cell, left, cells_top, width, band.cell_height)
                if panel.beneath:
                    below = cells_top + band.cell_height + _CELL_TITLE
                    self.place(panel.beneath[index], left, below, width, _HISTOGRAM)
                left += width + _GAP


def write_sheet(file: BinaryIO, format: str, title: str, subtitle: str, panels: Sequence[Panel], aspect: float) -> None:
    """`aspect` is the photo's height over its width."""
    bands = _bands(panels, aspect)
    with style.context(["default", _STYLE]):
        page = _Page(_MASTHEAD + sum(band.height for band in bands))
        page.write(_MARGIN, 0.3, title, size=19, weight="bold")
        page.write(_MARGIN, 0.7, subtitle, size=10, color=_MUTED)
        top = _MASTHEAD
        for band in bands:
            page.fill(band, top)
            top += band.height
        encoder = {"png": {"compress_level": 3}, "jpeg": {"quality": 90, "subsampling": 0}}
        options: dict[str, Any] = {"pil_kwargs": encoder[format]} if format in encoder else {}
        page.figure.savefig(file, format=format, **options)
