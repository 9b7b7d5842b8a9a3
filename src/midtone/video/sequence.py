"""Gives the photos of a timelapse or a burst one steady look, as the frames of one shot."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from midtone import limits
from midtone.errors import MidtoneError
from midtone.image import thumbnails
from midtone.image.raster import Raster
from midtone.image.threads import cores
from midtone.media import storage
from midtone.media.files import format_of, glance
from midtone.media.metadata.capture import read_capture
from midtone.media.ordering import natural_order
from midtone.models.interface import Look, Model
from midtone.photo.correction import Advance
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.video.steadier import Steadier

_SECONDS = 1 / 24  # between two photos, as a timelapse is played


def _glance(photo: Path, options: FileOptions, least: int) -> tuple[float | None, Raster] | None:
    """A photo that cannot be read is passed over here, and reported when its turn comes."""
    with suppress(MidtoneError, MemoryError), storage.open_source(photo) as file:
        page, _ = glance(file, format_of(photo), options.admit, least)
        return read_capture(page.metadata.exif).time, page.raster
    return None


def steady_looks(
    photos: Sequence[Path], model: Model, adjustments: Adjustments, options: FileOptions, advance: Advance
) -> dict[Path, Look]:
    """Each folder is a shot: in order of capture if every photo has a time, and else of name."""
    shots, looks = defaultdict(list), {}
    for photo in sorted(photos, key=natural_order):
        shots[photo.parent].append(photo)

    def reduced(photo: Path) -> tuple[float | None, Raster] | None:
        if seen := _glance(photo, options, 256):
            return seen[0], thumbnails.shrunk(seen[1], 256)
        return None

    with ThreadPoolExecutor(cores(), "midtone-files") as pool:
        for shot in shots.values():
            seen = []
            for photo, found in zip(shot, pool.map(reduced, shot), strict=True):
                seen += [(photo, *found)] if found else []
                advance(1)
            if all(time is not None for _, time, _ in seen):
                seen.sort(key=lambda each: each[1] or 0)
            steadier = Steadier(model, adjustments, limits.SEQUENCE_FLICKER, always=True)
            for photo, _, raster in seen:
                looks[photo] = steadier.next(
                    thumbnails.glimpse_of(raster), partial(replace, raster), _SECONDS
                ).automatic
    return looks
