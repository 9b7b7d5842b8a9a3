"""Fixes one file."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from midtone import limits
from midtone.batch.naming import Output
from midtone.errors import DestinationError, about
from midtone.media import storage
from midtone.media.files import format_of, read_picture, write_picture
from midtone.media.fitting import check_size, fit
from midtone.media.picture import Admit, Picture
from midtone.models.card import Card
from midtone.models.catalogue import DEFAULT, find_card, load_model
from midtone.photo.correction import Advance
from midtone.photo.options import Adjustments, FileOptions
from midtone.photo.rendering import correct
from midtone.photo.results import Job, Result, Status

if TYPE_CHECKING:
    from midtone.models.interface import Model

OWN_SOURCE = "the result would replace its own source: name another output"


def _correct_pages(
    picture: Picture, model: Callable[[], "Model"], adjustments: Adjustments, advance: Advance, job: Job
) -> bool:
    rasters = [page.raster for page in picture.pages]
    together = picture.one_scene and len({raster.pixels.shape for raster in rasters}) == 1
    scenes = [rasters] if together else [[raster] for raster in rasters]
    changed = [
        correct(scene, model, adjustments, lambda share: advance(share / len(scenes)), job.look) for scene in scenes
    ]
    return any(changed)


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
        picture = read_picture(source, job.format, admit)
        check_size(picture, job.target)
        changed = _correct_pages(picture, model, adjustments, advance, job)
        requantised = options.quality is not None and "lossy" in job.target.holds
        with storage.commit(job.destination, options.overwrite, like=job.source.stat()) as destination:
            if changed or job.target is not job.format or options.strip or requantised:
                picture = fit(picture, job.format, job.target, options.strip)
                write_picture(picture, destination, job.target, options.quality)
                notes = picture.notes
            else:
                source.seek(0)
                shutil.copyfileobj(source, destination)
                notes = ()
            advance(0)  # the last chance to stop before the result appears
    return Result(job.source, job.destination, Status.FIXED if changed else Status.UNCHANGED, notes)


def fix_file(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str] | None = None,
    *,
    strength: float = 1.0,
    exposure: float = 0.0,
    denoise: float = 1.0,
    model: "str | os.PathLike[str] | Model" = DEFAULT,
    device: str = "auto",
    format: str | None = None,
    quality: int | None = None,
    codec: str | None = None,
    strip: bool = False,
    overwrite: bool = False,
    max_megapixels: float = limits.MAX_MEGAPIXELS,
) -> Result:
    """Fix a photo or a clip and save it to `destination`, a file or a folder, or else as `NAME-fixed.EXT` beside it.

    The options are those of `fix` and of the command. Any failure raises a `MidtoneError` and leaves no file behind.
    """
    adjustments = Adjustments(strength, exposure, denoise)
    options = FileOptions(format, quality, strip, overwrite, max_megapixels, codec)
    output, path = Output.parse(destination, format, one_source=True), Path(source)
    with about(path):
        found = format_of(path, clips=True)
        job = Job(path, found, *output.destination(path, found))
        return run(job, find_card(model), lambda: load_model(model, device), adjustments, options)
