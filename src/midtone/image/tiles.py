"""Cuts a picture into overlapping tiles, and edits it in place tile by tile on all cores."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from midtone import limits
from midtone.image.ranges import Window
from midtone.image.threads import cores, in_parallel, strips

ALIGNMENT = 8
"""Tiles start at multiples of this, so that a network's coarsest grid falls where it does on the whole picture."""

_STRIP = 1 << 18
_OVERHEAD = 5000  # the cost of starting a tile, in pixels


@dataclass(frozen=True)
class Tile:
    core: Window
    """The pixels that this tile is to produce."""
    padded: Window
    """Those that it reads."""

    @property
    def inner(self) -> Window:
        """`core` inside `padded`."""
        rows, columns = (
            slice(c.start - p.start, c.stop - p.start) for c, p in zip(self.core, self.padded, strict=True)
        )
        return rows, columns


def _spans(side: int, count: int, margin: int) -> list[tuple[slice, slice]]:
    """Cores and padded spans along one axis. The padded ones are equally long, as they are the work."""
    step = (side - 2 * margin) / count
    cuts = [0, *(round((margin + k * step) / ALIGNMENT) * ALIGNMENT for k in range(1, count)), side]
    return [(slice(a, b), slice(max(a - margin, 0), min(b + margin, side))) for a, b in pairwise(cuts)]


def plan(
    height: int, width: int, margin: int | None, workers: int | None = None, room: int | None = None
) -> list[list[Tile]]:
    """The rows of tiles that `workers` finish soonest with `room` pixels each. No `margin` means one tile."""
    workers = workers or cores()
    if margin == 0 and not room:  # strips that stay in the cache
        return [[Tile(*[(rows, slice(0, width))] * 2)] for rows in strips(height, width, _STRIP)]
    down = across = 1
    if margin is not None:
        largest = room or min(max(limits.TILE_PIXELS // workers, limits.MIN_TILE_PIXELS), limits.MAX_TILE_PIXELS)
        most_down, most_across = (max(1, (side - 2 * margin) // (margin + 2 * ALIGNMENT)) for side in (height, width))

        def cost(counts: tuple[int, int]) -> tuple[float, float]:
            tall, wide = ((side - 2 * margin) / n + 2 * margin for side, n in zip((height, width), counts, strict=True))
            return max(tall * wide - largest, 0), -(-counts[0] * counts[1] // workers) * (tall * wide + _OVERHEAD)

        enough = 2 * (height * width // largest + workers)
        counts = [
            (d, a) for d in range(1, min(most_down, enough) + 1) for a in range(1, min(most_across, enough // d) + 1)
        ]
        down, across = min(counts, key=cost)
    columns = _spans(width, across, margin or 0)
    return [[Tile((r[0], c[0]), (r[1], c[1])) for c in columns] for r in _spans(height, down, margin or 0)]


def edit_in_place(
    pixels: np.ndarray, tiles: list[list[Tile]], work: Callable[[Tile], np.ndarray], advance: Callable[[float], None]
) -> None:
    """Replace each tile's core by `work(tile)`, which may read the tile's padded window of `pixels`.

    A result waits until every tile that overlaps it has been read, so the picture is held once, plus a row of tiles.
    """
    ordered = [tile for row in tiles for tile in row]
    if all(tile.core == tile.padded for tile in ordered):

        def edit(tile: Tile) -> None:
            pixels[tile.core] = work(tile)

        for _ in in_parallel(edit, ordered):
            advance(1 / len(ordered))
        return
    waiting: deque[tuple[Tile, np.ndarray]] = deque()
    for tile, result in zip(ordered, in_parallel(work, ordered), strict=True):
        waiting.append((tile, result))
        while waiting and (len(waiting) > len(tiles[0]) + 1 or tile is ordered[-1]):
            done, values = waiting.popleft()
            pixels[done.core] = values
        advance(1 / len(ordered))


def cover(part: Window, height: int, width: int, margin: int) -> list[Tile]:
    """Tiles whose cores are just a part of a picture."""

    def padded(core: slice, side: int) -> slice:
        return slice(max(core.start - margin, 0) // ALIGNMENT * ALIGNMENT, min(core.stop + margin, side))

    def placed(tile: Tile) -> Tile:
        rows, columns = (slice(c.start + p.start, c.stop + p.start) for c, p in zip(tile.core, part, strict=True))
        return Tile((rows, columns), (padded(rows, height), padded(columns, width)))

    return [
        placed(tile) for row in plan(part[0].stop - part[0].start, part[1].stop - part[1].start, margin) for tile in row
    ]
