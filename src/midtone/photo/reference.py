"""Reads the photo whose result the others of a shoot are to match."""

import os
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from midtone.errors import SourceError, about
from midtone.image.raster import Raster
from midtone.media import mark, storage
from midtone.media.files import format_of, read_picture
from midtone.media.metadata.capture import Capture, read_capture
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.rendering import prepare

if TYPE_CHECKING:
    from midtone.models.interface import Model
    from midtone.swift.matching import Shot

_SIDE = 500  # pixels, about as many as the analysis of any photo looks at


def _shot(raster: Raster, capture: Capture, model: "Model", adjustments: Adjustments) -> "Shot":
    if not ((decision := prepare([raster], model, adjustments)) and decision.statistics[0].signal):
        raise SourceError("it is all black, white or transparent")
    return decision.correction.shot(capture)


@lru_cache(maxsize=2)
def _from_file(
    location: str, version: object, model: "Model", adjustments: Adjustments, options: FileOptions
) -> "Shot":
    with storage.fetched(location) as path, storage.open_source(path) as file:
        format = format_of(path)
        if not options.again and mark.is_corrected(file, format):
            adjustments = replace(adjustments, strength=0)
        file.seek(0)
        page = read_picture(file, format, options.admit, _SIDE).pages[0]
    return _shot(page.raster, read_capture(page.metadata.exif), model, adjustments)


def read_reference(like: Any, model: "Model", adjustments: Adjustments, options: FileOptions | None = None) -> "Shot":
    """The result of a photo at this strength and white balance. One that midtone has corrected is its own result.

    `like` is a path, a remote location, or a picture that `fix` takes. The last two files are remembered.
    """
    if isinstance(like, str | os.PathLike):
        with about(f"the photo to match, {(location := os.fspath(like))}"):
            known = storage.info(location)
            version = known and known.version and (os.getcwd(), known.version)
            return _from_file(location, version or object(), model, adjustments, options or FileOptions())
    from midtone.photo.pictures import capture_of, raster_of

    with about("the picture to match"):
        return _shot(raster_of(like, "like", model), capture_of(like), model, adjustments)
