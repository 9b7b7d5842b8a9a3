"""Fixes one file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midtone import limits
from midtone.batch.naming import Output
from midtone.errors import DestinationError, about
from midtone.media import storage
from midtone.media.files import format_of
from midtone.media.picture import Admit
from midtone.models.card import Card
from midtone.models.catalogue import DEFAULT, find_card, load_model
from midtone.photo.correction import Advance
from midtone.photo.file import correct_photo
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.results import Job, Result, Status

if TYPE_CHECKING:
    from midtone.models.interface import Model

OWN_SOURCE = "the result would replace its own source: name another output"


def run(
    job: Job,
    card: Card,
    model: Callable[[], "Model"],
    adjustments: Adjustments,
    options: FileOptions,
    reserve: Admit = lambda pixels: None,
    advance: Advance = lambda share: None,
    count_frame: Callable[[], None] = lambda: None,
) -> Result:
    """`model` is asked for only once the picture is surveyed, so that it can load meanwhile."""
    if storage.same_file(job.source, job.destination):
        raise DestinationError(OWN_SOURCE)
    storage.check_free(job.destination, options.overwrite)
    if job.format.is_clip:
        from midtone.video import clip

        return clip.run(job, model, adjustments, options, reserve, advance, count_frame)

    def admit(pixels: int) -> None:
        options.admit(pixels)
        card.admit(pixels)
        reserve(pixels)

    with storage.open_source(job.source) as source:
        photo = correct_photo(source, job.format, job.target, model, adjustments, admit, advance, job.look)
        with storage.commit(job.destination, options.overwrite, like=job.source.stat()) as destination:
            saved = photo.save(destination, options)
            advance(0)  # the last chance to stop before the result appears
    status = Status.FIXED if photo.changed else Status.UNCHANGED
    return Result(job.source, job.destination, status, saved.notes, controls=photo.controls)


def fix_file(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str] | None = None,
    *,
    model: "str | os.PathLike[str] | Model" = DEFAULT,
    device: str = "auto",
    format: str | None = None,
    quality: int | None = None,
    codec: str | None = None,
    strip: bool = False,
    overwrite: bool = False,
    max_megapixels: float = limits.MAX_MEGAPIXELS,
    **adjustments: Any,
) -> Result:
    """Fix a photo or a clip and save it to `destination`, a file or a folder, or else as `NAME-fixed.EXT` beside it.

    The options are those of `fix` and of the command. Any failure raises a `MidtoneError` and leaves no file behind.
    """
    asked = Adjustments(**adjustments)
    options = FileOptions(format, quality, strip, overwrite, max_megapixels, codec)
    output, path = Output.parse(destination, format, one_source=True), Path(source)
    with about(path):
        found = format_of(path, clips=True)
        job = Job(path, found, *output.destination(path, found))
        return run(job, find_card(model), lambda: load_model(model, device), asked, options)
