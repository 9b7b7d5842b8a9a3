"""Tells whether two files show one picture, where no mark says so."""

import re
from pathlib import Path

from midtone.errors import MidtoneError
from midtone.image.ranges import Planes
from midtone.image.similarity import scene_similarity
from midtone.image.thumbnails import grey_thumbnail_of
from midtone.media import mark, storage
from midtone.media.files import check_megapixels, format_of, glance

_SAME_PICTURE = 0.75  # between the similarity of a photo and its result, over 0.95, and that of two photos, under 0.3
_EXIF_TIME = re.compile(rb"[12]\d{3}:\d\d:\d\d \d\d:\d\d:\d\d")


def capture_times(path: Path) -> set[bytes]:
    """The times in a file's EXIF, found as text, so that no format needs its decoder."""
    with storage.open_source(path) as file:
        return {time for sample in mark.samples(file) for time in _EXIF_TIME.findall(sample)}


def share_a_time(first: Path, second: Path) -> bool | None:
    """None unless both have a capture time."""
    ours, theirs = capture_times(first), capture_times(second)
    return bool(ours & theirs) if ours and theirs else None


def _thumbnail(path: Path) -> Planes:
    format = format_of(path, clips=True)
    with storage.open_source(path) as file:
        if format.is_clip:
            from midtone.media.video.poster import read_poster

            return grey_thumbnail_of(read_poster(file, format, check_megapixels))
        return grey_thumbnail_of(glance(file, format, check_megapixels, 192)[0].raster)


def look_alike(first: Path, second: Path) -> bool | None:
    """Whether their texture agrees, whatever their exposure. None if they have too little of it to tell."""
    try:
        found = scene_similarity(_thumbnail(first), _thumbnail(second))
    except MidtoneError:
        return False
    return None if found is None else found >= _SAME_PICTURE


def has_metadata(path: Path) -> bool:
    """Whether a file holds anything that `--strip` removes."""
    format = format_of(path, clips=True)
    with storage.open_source(path) as file:
        if format.is_clip:
            from midtone.media.video.reader import open_clip
            from midtone.media.video.writer import private_parts

            with open_clip(file, format) as clip:
                return bool(private_parts(clip))
        metadata = glance(file, format, check_megapixels, 192)[0].metadata
        return bool(metadata.exif or metadata.xmp or metadata.iptc or metadata.text)
