"""Finds the brackets among the photos of a shoot, from their capture times, their exposures and their content."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from midtone import limits
from midtone.fusion.bracket import by_exposure
from midtone.image.ranges import Planes
from midtone.image.similarity import SAME_SCENE, scene_similarity, stops_apart
from midtone.image.thumbnails import grey_thumbnail_of
from midtone.media import storage
from midtone.media.catalogue import RAW, Format
from midtone.media.files import format_of, glance
from midtone.media.metadata.capture import Capture, read_capture
from midtone.media.ordering import natural_order
from midtone.media.picture import Admit

_MAX_PAUSE = 60.0  # seconds between two frames of a bracket, at most, besides their exposure times
_MIN_STEP, _MIN_RANGE = 0.22, 0.5  # in stops, between neighbours and overall; steps of a third of a stop pass
_OPEN_RUNS = 40  # how far back, by name, a photo without a time looks for its scene


@dataclass(frozen=True, eq=False)
class Photo:
    """What grouping needs to know of a file, without its full-size pixels."""

    path: Path
    format: Format
    pixels: int
    capture: Capture
    thumbnail: Planes

    @classmethod
    def read(cls, path: Path, admit: Admit) -> "Photo":
        """Read the file's capture settings, and a small grey copy."""
        format = format_of(path)
        with storage.open_source(path) as file:
            page, pixels = glance(file, format, admit, 256)
        return cls(path, format, pixels, read_capture(page.metadata.exif), grey_thumbnail_of(page.raster))


def in_order(photos: Sequence[Photo]) -> tuple[list[Photo], Photo]:
    """Darkest first, and the middle exposure."""
    order, middle = by_exposure([photo.thumbnail for photo in photos])
    return [photos[k] for k in order], photos[middle]


def _sequence(photo: Photo) -> tuple[float, list[str | int]]:
    return photo.capture.time or 0, natural_order(photo.path)


def _pause(earlier: Photo, later: Photo) -> float:
    """Idle seconds between two photos. Cameras stamp either end of an exposure, and may add a dark frame after it."""
    busy = 2 * max(earlier.capture.shutter, later.capture.shutter)
    return max((later.capture.time or 0) - (earlier.capture.time or 0) - busy, 0)


def _continues(run: Sequence[Photo], photo: Photo) -> bool:
    if _pause(run[-1], photo) > _MAX_PAUSE:
        return False
    nearest = min(run[-limits.MAX_FRAMES :], key=lambda other: abs(other.thumbnail.mean() - photo.thumbnail.mean()))
    if (alike := scene_similarity(nearest.thumbnail, photo.thumbnail)) is None:
        return photo.capture.time is not None and _pause(run[-1], photo) < 3
    turns = range(1, 4) if photo.capture.time is not None else ()  # see `bracket._oriented_like`
    others = (
        scene_similarity(nearest.thumbnail, np.ascontiguousarray(np.rot90(photo.thumbnail, k))) or 0 for k in turns
    )
    return alike >= 1.5 * SAME_SCENE or any(each >= 2 * SAME_SCENE for each in others)


def _runs(photos: Iterable[Photo]) -> list[list[Photo]]:
    """Photos of one scene, taken one after the other."""
    runs: list[list[Photo]] = []
    for photo in sorted(photos, key=_sequence):
        recent = runs[-1 if photo.capture.time is not None else -_OPEN_RUNS :]
        if run := next((run for run in reversed(recent) if _continues(run, photo)), None):
            run.append(photo)
        else:
            runs.append([photo])
    return runs


def _exposures(run: Sequence[Photo]) -> list[np.ndarray]:
    """Exposures in stops, as measured and as the camera was set. A bracket varies both, and a passing cloud only
    one.
    """
    order, measured = by_exposure([photo.thumbnail for photo in run])[0], np.zeros(len(run))
    for darker, brighter in pairwise(order):
        measured[brighter] = measured[darker] + stops_apart(run[darker].thumbnail, run[brighter].thumbnail)
    settings = [photo.capture.stops for photo in run]
    return [measured] if None in settings else [measured, np.array(settings)]


def _bracket_score(exposures: Sequence[np.ndarray], pauses: Sequence[float]) -> float:
    """How much these photos look like one whole bracket: many, evenly stepped, and taken without a pause."""
    gaps = [np.diff(np.sort(stops)) for stops in exposures]
    if gaps[-1].min() < _MIN_STEP or gaps[0].min() < 0.1 or gaps[-1].sum() < _MIN_RANGE:
        return -1
    *usual, longest = sorted(pauses)
    pause_penalty = max(longest / (2 * usual[-1] + 2) - 1, 0) if usual else 0
    count = len(pauses) + 1
    return count**2 / (1 + 2 * gaps[-1].std() / gaps[-1].mean()) / (1 + pause_penalty) - 0.01 * sum(pauses)


def _split(run: Sequence[Photo]) -> Iterator[Sequence[Photo]]:
    """Cut a run where that leaves the best brackets, by dynamic programming."""
    exposures, pauses = _exposures(run), [_pause(*pair) for pair in pairwise(run)]
    best = [(0.0, 0)]
    for stop in range(1, len(run) + 1):
        options = [(best[stop - 1][0], stop - 1)]
        for start in range(max(stop - limits.MAX_FRAMES, 0), stop - 1):
            score = _bracket_score([stops[start:stop] for stops in exposures], pauses[start : stop - 1])
            options.append((best[start][0] + score, start))
        best.append(max(options))
    stop = len(run)
    while stop:
        yield run[best[stop][1] : stop]
        stop = best[stop][1]


def group(photos: Iterable[Photo]) -> tuple[list[Sequence[Photo]], list[Photo]]:
    """The brackets, and the photos that belong to none. A camera that saves RAW and JPEG gives a bracket of each."""
    kinds = defaultdict(list)
    for each in photos:
        kind = each.path.parent, each.pixels, each.capture.camera, each.capture.time is None, each.format is RAW
        kinds[kind].append(each)
    parts = [part for alike in kinds.values() for run in _runs(alike) for part in _split(run)]
    parts.sort(key=lambda part: (part[0].path.parent, _sequence(part[0])))
    return [part for part in parts if len(part) > 1], [part[0] for part in parts if len(part) == 1]
