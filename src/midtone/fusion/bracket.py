"""Checks that frames are one bracket, turns them the same way up, and puts them in order of exposure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from midtone import limits
from midtone.errors import SourceError, UsageError
from midtone.image.ranges import Planes
from midtone.image.raster import Raster
from midtone.image.similarity import SAME_SCENE, likeness
from midtone.image.thumbnails import glimpse_of


@dataclass(frozen=True, eq=False)
class Shot:
    name: str
    """For messages."""
    raster: Raster
    glimpse: Planes

    @classmethod
    def of(cls, name: str, raster: Raster) -> "Shot":
        return cls(name, raster, glimpse_of(raster))

    @property
    def size(self) -> tuple[int, int]:
        return self.raster.width, self.raster.height

    def turned(self, turns: int) -> "Shot":
        raster = replace(self.raster, pixels=np.rot90(self.raster.pixels, turns))
        return Shot(self.name, raster, np.ascontiguousarray(np.rot90(self.glimpse, turns)))


def check_count(names: Sequence[str]) -> None:
    if len(names) < 2:
        what = f"{names[0]} is only one frame" if names else "there are no frames"
        raise UsageError(f"{what}: a bracket has 2 to {limits.MAX_FRAMES}, and fix corrects a single photo")
    if len(names) > limits.MAX_FRAMES:
        raise UsageError(f"a bracket has up to {limits.MAX_FRAMES} frames, not {len(names)}")


def by_exposure(glimpses: Sequence[Planes]) -> tuple[list[int], int]:
    """The frames' numbers, darkest first, and the middle one's. Of two in the middle, it is the one less clipped."""
    order = sorted(range(len(glimpses)), key=lambda k: (float(glimpses[k].mean()), glimpses[k].tobytes()))
    middle = order[(len(order) - 1) // 2 : len(order) // 2 + 1]
    return order, min(middle, key=lambda k: float(np.mean((2 * glimpses[k] - 1) ** 8)))


def _check_sizes(shots: Sequence[Shot]) -> None:
    sizes = [sorted(shot.size) for shot in shots]
    usual = shots[sizes.index(max(sizes, key=sizes.count))]
    for shot in shots:
        if sorted(shot.size) != sorted(usual.size):
            raise SourceError(
                "{} is {}x{}, but {} is {}x{}: the frames of a bracket have one size".format(
                    shot.name, *shot.size, usual.name, *usual.size
                )
            )


def _like(shot: Shot, neighbour: Shot) -> Shot:
    """A camera that points up or down may tag each frame with another orientation, though it never turned."""
    fitting = [turned for turns in range(4) if (turned := shot.turned(turns)).size == neighbour.size]
    alike = (each for each in fitting if (likeness(each.glimpse, neighbour.glimpse) or 0) >= 2 * SAME_SCENE)
    return next(alike, None) or max(fitting, key=lambda each: likeness(each.glimpse, neighbour.glimpse) or 0)


def _check_scene(shots: Sequence[Shot], middle: int) -> None:
    """Each frame must be linked to the others by a chain of likenesses. A blank frame links nothing, but may be in."""
    scenes, judged = [{k} for k in range(len(shots))], set[int]()
    for first, second in sorted(combinations(range(len(shots)), 2), key=lambda pair: pair[1] - pair[0]):
        if second not in scenes[first] and (alike := likeness(shots[first].glimpse, shots[second].glimpse)) is not None:
            judged |= {first, second}
            if alike >= SAME_SCENE:
                joined = scenes[first] | scenes[second]
                scenes = [joined if k in joined else scene for k, scene in enumerate(scenes)]
    main = max(scenes, key=lambda scene: (len(scene), middle in scene))
    if strangers := sorted(judged - main):
        names = ", ".join(shots[k].name for k in strangers)
        verb = "shows" if len(strangers) == 1 else "show"
        raise SourceError(f"{names} {verb} another scene than {shots[min(main)].name}: the pictures are unrelated")


def outward(count: int, middle: int) -> list[tuple[int, int]]:
    """Each frame but the middle one, with its neighbour towards the middle, which comes before it."""
    return [(k, k + 1) for k in range(middle - 1, -1, -1)] + [(k, k - 1) for k in range(middle + 1, count)]


def arrange(shots: Sequence[Shot]) -> tuple[list[Shot], int]:
    """The bracket, darkest first, and the place of its middle exposure, which keeps its way up."""
    check_count([shot.name for shot in shots])
    _check_sizes(shots)
    order, chosen = by_exposure([shot.glimpse for shot in shots])
    bracket, middle = [shots[k] for k in order], order.index(chosen)
    for own, neighbour in outward(len(bracket), middle):
        bracket[own] = _like(bracket[own], bracket[neighbour])
    _check_scene(bracket, middle)
    return bracket, middle
