"""Swift's second step: relight each pixel from a small grid of curves."""

import torch
from torch import Tensor

CURVE = 17
"""Channels of the grid: for each colour a log gain and four Bézier offsets, then two slopes of the gain."""


def centres(count: int, side: int, like: Tensor) -> Tensor:
    """The positions (B, count) of the first `count` pixels, in 0..1 of a side."""
    return ((torch.arange(count, device=like.device) + 0.5) / side).expand(len(like), -1)


def interpolation(positions: Tensor, cells: int) -> Tensor:
    """Linear weights (B, 1, N, cells) for positions (B, N) in 0..1."""
    place = (positions * cells - 0.5).clamp(0, cells - 1)
    return (1 - (place[:, None, :, None] - torch.arange(cells, device=positions.device)).abs()).clamp(min=0)


def sample_grids(grids: list[Tensor], rows: Tensor, columns: Tensor) -> list[Tensor]:
    """Interpolate square grids (B, C, G, G) bilinearly at rows (B, H) and columns (B, W)."""
    down, across = (interpolation(positions, grids[0].shape[-1]) for positions in (rows, columns))
    across = across.transpose(2, 3)
    return [down @ grid @ across for grid in grids]


def relight(image: Tensor, curves: Tensor, matrix: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Gain with a soft shoulder, a cubic contrast curve, then the colour matrix. Zero curves change nothing.

    `image` must lie in 0..1, outside which the shoulder has a pole. `rows` and `columns` place it in the picture.
    """
    log_gain, p0, p1, p2, p3, slopes = curves.split(3, dim=1)
    # The Bézier offsets become powers of z on the grid, where that is free, which halves the work for each pixel.
    powers = [p0, 1 + 3 * (p1 - p0), 3 * (p0 - 2 * p1 + p2), p3 - p0 + 3 * (p1 - p2)]
    log_gain, knee, slope, *powers = sample_grids([log_gain, slopes[:, :1], slopes[:, 1:], *powers], rows, columns)
    # A gain that falls with the brightest channel lifts shadows, and keeps lit subjects and their hue.
    red, green, blue = image.split(1, dim=1)
    peak = red.maximum(green).maximum(blue)
    lifted = (log_gain + (knee / (peak + 0.25) + slope) * peak).exp() * image
    z = lifted / (1 - image + lifted)
    curved = powers[0] + z * (powers[1] + z * (powers[2] + z * powers[3]))
    return (matrix @ curved.flatten(2)).view(image.shape)
