"""The kinds of drawing that a panel is made of. Each holds its numbers and draws them on Matplotlib axes."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import cv2
import numpy as np

from midtone.image.ranges import Planes, from_planes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

CHANNEL_COLOURS = ("#d6403a", "#2f9e57", "#2f6fd0")
FAINT = "#c9ccd2"
_TICKS = (0, 64, 128, 192, 255)


def _show(axes: "Axes", pixels: np.ndarray, average: bool = True) -> "AxesImage":
    """Reduce the pixels to the size that they are drawn at, which OpenCV does many times quicker than Matplotlib."""
    height, width = pixels.shape[:2]
    if (share := min(axes.bbox.height / height, axes.bbox.width / width)) < 1:
        size = (max(1, round(width * share)), max(1, round(height * share)))
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if average else cv2.INTER_NEAREST)
    axes.set(xticks=(), yticks=())
    axes.spines[:].set(visible=True, linewidth=0.5)  # a frame keeps a white sky apart from the page
    return axes.imshow(pixels, extent=(0, width, height, 0), interpolation="antialiased" if share > 1 else "nearest")


@dataclass(frozen=True, eq=False)
class Photo:
    """An image (3, H, W) in 0..1, perhaps with a line across one row."""

    title: str
    planes: Planes
    marked_row: int | None = None
    columns: ClassVar[int] = 1

    def draw(self, axes: "Axes") -> None:
        _show(axes, from_planes(self.planes, np.uint8))
        if self.marked_row is not None:
            axes.axhline(self.marked_row + 0.5, color="#ffd83d", linewidth=1.2)


@dataclass(frozen=True, eq=False)
class Heatmap:
    """One number for each pixel, in false colour with its scale."""

    title: str
    values: Planes
    limits: tuple[float, float]
    colour_map: str = "magma"
    marks: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Labels, each at a row and a column."""
    average: bool = True
    """False for angles, whose average means nothing."""
    columns: ClassVar[int] = 1

    def draw(self, axes: "Axes") -> None:
        image = _show(axes, self.values, self.average)
        image.set(cmap=self.colour_map, clim=self.limits)
        box, inch = axes.get_position(original=True), axes.figure.dpi / axes.figure.bbox.height
        scale = axes.figure.add_axes((box.x0 + 0.1 * box.width, box.y0 - 0.12 * inch, 0.8 * box.width, 0.07 * inch))
        axes.figure.colorbar(image, scale, orientation="horizontal")
        scale.spines[:].set_visible(False)
        scale.locator_params(nbins=5)
        badge = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "linewidth": 0.6}
        for label, (row, column) in self.marks.items():
            axes.text(column, row, label, ha="center", va="center", size=8, weight="bold", bbox=badge)


@dataclass(frozen=True, eq=False)
class Histogram:
    """The share of the pixels at each 8-bit level of red, green and blue."""

    title: str
    shares: np.ndarray
    """(3, 256)."""
    columns: ClassVar[int] = 1

    def draw(self, axes: "Axes") -> None:
        edges = np.arange(self.shares.shape[1] + 1) - 0.5
        for shares, colour in zip(self.shares, CHANNEL_COLOURS, strict=True):
            axes.stairs(shares, edges, fill=True, facecolor=(colour, 0.22), edgecolor=colour, linewidth=0.7)
        # Levels 0 and 255 do not set the scale: a clipped image's peaks there would flatten the rest.
        top = self.shares[:, 1:-1].max() or 1
        axes.set(xlim=(-1, 256), ylim=(0, 1.08 * top), xticks=_TICKS)
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        axes.locator_params("y", nbins=3)


@dataclass(frozen=True, eq=False)
class ToneCurves:
    """From level to level, for red, green and blue."""

    title: str
    levels: np.ndarray
    """(3, 256) in 0..255, and NaN where there is none."""
    labels: tuple[str, str]
    spread: np.ndarray | None = None
    shaded: tuple[float, float] | None = None
    columns: ClassVar[int] = 1

    def draw(self, axes: "Axes") -> None:
        axes.plot((0, 255), (0, 255), color=FAINT, linestyle="--")
        if self.shaded:
            axes.axvspan(*self.shaded, color=FAINT, alpha=0.4, linewidth=0)
        for channel, colour in enumerate(CHANNEL_COLOURS):
            present = np.flatnonzero(np.isfinite(self.levels[channel]))
            levels = self.levels[channel, present]
            axes.plot(present, levels, color=colour)
            if self.spread is not None:
                spread = self.spread[channel, present]
                axes.fill_between(present, levels - spread, levels + spread, color=colour, alpha=0.12, linewidth=0)
        axes.set(xlim=(0, 255), ylim=(0, 258), xticks=_TICKS, yticks=_TICKS)
        axes.set(xlabel=self.labels[0], ylabel=self.labels[1])


@dataclass(frozen=True, eq=False)
class Profile:
    """The luma along one row of each image."""

    title: str
    lines: dict[str, Planes]
    """Before, after and perhaps the reference: each (W,) in 0..255."""
    columns: ClassVar[int] = 3

    def draw(self, axes: "Axes") -> None:
        for (name, line), colour in zip(self.lines.items(), ("#7b808a", "#e07b1a", "#1f4e9c"), strict=False):
            axes.plot(line, color=colour, linewidth=0.9, label=name)
        axes.margins(x=0)
        axes.set(ylim=(0, 258), yticks=_TICKS, xlabel="column", ylabel="luma")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0)


@dataclass(frozen=True, eq=False)
class Bars:
    """Named values on either side of zero. Those beyond 1, such as stops, run off the scale but keep their label."""

    title: str
    values: dict[str, float]
    columns: ClassVar[int] = 1

    def draw(self, axes: "Axes") -> None:
        labels = [f"{name} {value + 0:+.2f}" for name, value in self.values.items()]
        axes.barh(range(len(labels)), list(self.values.values()), color=FAINT)
        for row, label in enumerate(labels):
            axes.text(-0.97, row, label, va="center", size=8)
        axes.axvline(0, color=FAINT)
        axes.set(xlim=(-1, 1), ylim=(len(labels) - 0.4, -0.6), xticks=(-1, 0, 1), yticks=())


Plot = Bars | Photo | Heatmap | Histogram | ToneCurves | Profile


@dataclass(frozen=True)
class Panel:
    """A titled group of plots."""

    title: str
    caption: str
    plots: tuple[Plot, ...]
    histograms: tuple[Histogram, ...] = ()
    """One under each plot. A panel with histograms takes the sheet's whole width."""

    @property
    def columns(self) -> int:
        return sum(plot.columns for plot in self.plots)
