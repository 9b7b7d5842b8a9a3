"""Draws FourLLIE's figure 1(b): a t-SNE of dark photos, their references, and three recombinations of their spectra.

    pip install ".[plots]" scikit-learn
    python examples/fourllie_tsne.py LOL-v1 -o tsne.png

The paper does not say what it embeds. Here each picture is its own 16x16 thumbnail.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from midtone.errors import MidtoneError, SourceError
from midtone.image.ranges import Planes, to_planes
from midtone.media import storage
from midtone.research.datasets.layouts import Pair, find
from midtone.research.datasets.reading import read_rgb
from midtone.research.inspection.spectra import matching_factor, scale_amplitude, swap_amplitudes

GROUPS = {
    "low light": ("#27408b", "o"),
    "normal light": ("#e07b1a", "o"),
    "low amplitude, normal phase": ("#3fb0d8", "x"),
    "normal amplitude, low phase": ("#c9302c", "x"),
    "enlarged low amplitude, low phase": ("#2f9e57", "+"),
}
WORKING_SIZE, THUMBNAIL = (256, 256), (16, 16)


def read(path: Path) -> Planes:
    return to_planes(cv2.resize(read_rgb(path), WORKING_SIZE, interpolation=cv2.INTER_AREA))


def features(pair: Pair) -> np.ndarray:
    """One row for each of `GROUPS`."""
    low, normal = read(pair.source), read(pair.reference)
    low_phase, normal_phase = swap_amplitudes(low, normal)
    pictures = low, normal, normal_phase, low_phase, scale_amplitude(low, matching_factor(low, normal))
    thumbnails = [[cv2.resize(plane, THUMBNAIL, interpolation=cv2.INTER_AREA) for plane in each] for each in pictures]
    return np.reshape(thumbnails, (len(GROUPS), -1))


def embed(pairs: Sequence[Pair]) -> np.ndarray:
    """Points (group, pair, 2)."""
    rows = np.stack([features(pair) for pair in pairs], axis=1).reshape(len(GROUPS) * len(pairs), -1)
    points = TSNE(perplexity=min(30, len(pairs)), random_state=0).fit_transform(rows)
    return points.reshape(len(GROUPS), len(pairs), 2)


def draw(points: np.ndarray) -> Figure:
    figure = Figure((8, 7), dpi=130, layout="constrained")
    axes = figure.add_subplot(xticks=(), yticks=(), title=f"t-SNE of {points.shape[1]} pairs")
    for (name, (colour, marker)), group in zip(GROUPS.items(), points, strict=True):
        axes.scatter(*group.T, s=26, color=colour, marker=marker, alpha=0.75, linewidths=1, label=name)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(description="Draw FourLLIE's t-SNE figure for a set of pairs.")
    parser.add_argument("data", type=Path, metavar="DATA", help="paired folders, such as low/ and high/")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="PICTURE")
    parser.add_argument("--pairs", type=int, default=100, metavar="N", help="the most to use; default 100")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier figure")
    given = parser.parse_args(arguments)
    if (format := given.output.suffix[1:].lower()) not in FigureCanvasBase.get_supported_filetypes():
        parser.error("the figure's name must end in a picture format, such as .png or .pdf")
    if given.pairs < 2:
        parser.error("--pairs must be at least 2")
    try:
        storage.check_free(given.output, given.overwrite)
        if len(pairs := find(given.data, "train").pairs) < 2:
            raise SourceError(f"{given.data}: it must hold at least two photos with their references")
        chosen = np.linspace(0, len(pairs) - 1, min(given.pairs, len(pairs))).round().astype(int)
        figure = draw(embed([pairs[index] for index in chosen]))
        with storage.commit(given.output, given.overwrite) as file:
            figure.savefig(file, format=format)
    except MidtoneError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
