"""Smooths the correction over the photos of a timelapse or a burst, as over the frames of a clip."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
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
from midtone.photo.correction import Advance, Correction
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.video.analysis import Analysis
from midtone.video.timeline import TIMELAPSE, Timeline

_SIDE = 256  # pixels along the longer side of the copy that is metered


def _read_small(options: FileOptions, photo: Path) -> tuple[float | None, Raster] | None:
    """A photo's capture time and a small copy. One that cannot be read is reported when its turn comes, not here."""
    with suppress(MidtoneError, MemoryError), storage.open_source(photo) as file:
        page, _ = glance(file, format_of(photo), options.admit, _SIDE)
        return read_capture(page.metadata.exif).time, thumbnails.shrunk(page.raster, _SIDE)
    return None


def sequence_corrections(
    photos: Sequence[Path], model: Model, adjustments: Adjustments, options: FileOptions, advance: Advance
) -> Iterator[tuple[Path, Correction]]:
    """Each readable photo with its correction, in the order of playing.

    Each folder is a shot: in order of capture if every photo has a time, and else of name.
    """
    folders = defaultdict(list)
    for photo in sorted(photos, key=natural_order):
        folders[photo.parent].append(photo)
    with ThreadPoolExecutor(cores(), "midtone-files") as pool:
        for folder in folders.values():
            shot = []
            for photo, found in zip(folder, pool.map(partial(_read_small, options), folder), strict=True):
                shot += [(photo, *found)] if found else []
                advance(0.5)
            if all(time is not None for _, time, _ in shot):
                shot.sort(key=lambda each: each[1] or 0)
            analysis = Analysis(model, adjustments, TIMELAPSE.interval)
            for number, (_, _, small) in enumerate(shot):
                analysis.add(thumbnails.grey_thumbnail_of(small), partial(replace, small), number / limits.SEQUENCE_FPS)
                advance(0.5)
            if shot:
                timeline = Timeline(analysis, TIMELAPSE)
                yield from ((photo, timeline.correction(number)) for number, (photo, _, _) in enumerate(shot))


def photo_settings(correction: Correction) -> tuple[Look, Adjustments]:
    """What a photo of a sequence is to be fixed with: its look, and the smoothed white balance as fixed controls."""
    asked = correction.adjustments
    if asked.white_balance == "auto":
        neutral, (lowest, highest) = correction.neutral(), limits.SLIDER
        warmth, tint = (
            min(max(each, lowest), highest) for each in (asked.warmth + neutral.warmth, asked.tint + neutral.tint)
        )
        asked = replace(asked, white_balance="keep", warmth=warmth, tint=tint)
    return correction.automatic, asked
