"""Checks that frames are one bracket, turns them the same way up, and puts them in order of exposure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from midtone import limits
from midtone.errors import SourceError, UsageError
from midtone.image.ranges import Planes
from midtone.image.raster import Raster
from midtone.image.similarity import SAME_SCENE, scene_similarity
from midtone.image.thumbnails import grey_thumbnail_of


@dataclass(frozen=True, eq=False)
class Frame:
    """One exposure of a bracket, with a small grey copy for comparing it with the others."""

    name: str
    """For messages."""
    raster: Raster
    thumbnail: Planes

    @classmethod
    def of(cls, name: str, raster: Raster) -> "Frame":
        """Make the small copy from the raster."""
        return cls(name, raster, grey_thumbnail_of(raster))

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return self.raster.width, self.raster.height

    def turned(self, turns: int) -> "Frame":
        """Rotated anticlockwise by this many quarter turns."""
        raster = replace(self.raster, pixels=np.rot90(self.raster.pixels, turns))
        return Frame(self.name, raster, np.ascontiguousarray(np.rot90(self.thumbnail, turns)))


def check_count(names: Sequence[str]) -> None:
    """Raise unless there are 2 to `limits.MAX_FRAMES` frames."""
    if len(names) < 2:
        what = f"{names[0]} is only one frame" if names else "there are no frames"
        raise UsageError(f"{what}: a bracket has 2 to {limits.MAX_FRAMES}, and fix corrects a single photo")
    if len(names) > limits.MAX_FRAMES:
        raise UsageError(f"a bracket has up to {limits.MAX_FRAMES} frames, not {len(names)}")


def by_exposure(thumbnails: Sequence[Planes]) -> tuple[list[int], int]:
    """The frames' indices, darkest first, and the middle one's. Of two in the middle, the less clipped is chosen."""
    order = sorted(range(len(thumbnails)), key=lambda k: (float(thumbnails[k].mean()), thumbnails[k].tobytes()))
    middle = order[(len(order) - 1) // 2 : len(order) // 2 + 1]
    return order, min(middle, key=lambda k: float(np.mean((2 * thumbnails[k] - 1) ** 8)))


def _check_sizes(frames: Sequence[Frame]) -> None:
    sizes = [sorted(frame.size) for frame in frames]
    usual = frames[sizes.index(max(sizes, key=sizes.count))]
    for frame in frames:
        if sorted(frame.size) != sorted(usual.size):
            raise SourceError(
                "{} is {}x{}, but {} is {}x{}: the frames of a bracket have one size".format(
                    frame.name, *frame.size, usual.name, *usual.size
                )
            )


def _oriented_like(frame: Frame, neighbour: Frame) -> Frame:
    """Rotate `frame` to match its neighbour. A camera that points up or down may tag frames inconsistently."""
    fitting = [turned for turns in range(4) if (turned := frame.turned(turns)).size == neighbour.size]
    similar = (
        each for each in fitting if (scene_similarity(each.thumbnail, neighbour.thumbnail) or 0) >= 2 * SAME_SCENE
    )
    return next(similar, None) or max(
        fitting, key=lambda each: scene_similarity(each.thumbnail, neighbour.thumbnail) or 0
    )


def _check_scene(frames: Sequence[Frame], middle: int) -> None:
    """Raise unless similar pairs connect all frames. A blank frame cannot be compared, and is accepted."""
    scenes, compared = [{k} for k in range(len(frames))], set[int]()
    for first, second in sorted(combinations(range(len(frames)), 2), key=lambda pair: pair[1] - pair[0]):
        if (
            second not in scenes[first]
            and (similar := scene_similarity(frames[first].thumbnail, frames[second].thumbnail)) is not None
        ):
            compared |= {first, second}
            if similar >= SAME_SCENE:
                joined = scenes[first] | scenes[second]
                scenes = [joined if k in joined else scene for k, scene in enumerate(scenes)]
    main = max(scenes, key=lambda scene: (len(scene), middle in scene))
    if unrelated := sorted(compared - main):
        names = ", ".join(frames[k].name for k in unrelated)
        verb = "shows" if len(unrelated) == 1 else "show"
        raise SourceError(f"{names} {verb} another scene than {frames[min(main)].name}: the pictures are unrelated")


def pairs_from_middle(count: int, middle: int) -> list[tuple[int, int]]:
    """Each frame but the middle one, with its neighbour towards the middle, working outwards.

    >>> pairs_from_middle(4, 1)
    [(0, 1), (2, 1), (3, 2)]
    """
    return [(k, k + 1) for k in range(middle - 1, -1, -1)] + [(k, k - 1) for k in range(middle + 1, count)]


def arrange(frames: Sequence[Frame], reference: int | None = None) -> tuple[list[Frame], int]:
    """Check a bracket. Returns it darkest first, oriented like its reference frame, and that frame's index.

    The reference is the middle exposure, unless `reference` is the index of another in `frames`.
    """
    check_count([frame.name for frame in frames])
    _check_sizes(frames)
    order, chosen = by_exposure([frame.thumbnail for frame in frames])
    bracket, middle = [frames[k] for k in order], order.index(chosen if reference is None else reference)
    for own, neighbour in pairs_from_middle(len(bracket), middle):
        bracket[own] = _oriented_like(bracket[own], bracket[neighbour])
    _check_scene(bracket, middle)
    return bracket, middle
