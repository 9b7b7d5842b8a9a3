"""Fixes one file on this machine."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from midtone import limits
from midtone.batch import worker
from midtone.batch.naming import Output
from midtone.batch.planning import Job, named_sidecars
from midtone.batch.worker import Context, Settings
from midtone.errors import DestinationExistsError, about
from midtone.models.catalogue import DEFAULT, load_model
from midtone.photo.file_options import FileOptions
from midtone.photo.options import AdjustmentOptions, Adjustments
from midtone.photo.reference import read_reference
from midtone.photo.results import Result, Status

if TYPE_CHECKING:
    from midtone.models.interface import Model


def run(source: Path, settings: Settings, context: Context) -> Result:
    """Unlike a batch, this raises where the result is there already."""
    outcome = worker.fix(Job(str(source), named=True, sidecars=named_sidecars(str(source))), settings, context)
    assert outcome
    assert outcome.destination
    if outcome.status is Status.SKIPPED:
        raise DestinationExistsError(f"{outcome.destination} exists already; --overwrite replaces it")
    return Result(source, Path(outcome.destination), outcome.status, outcome.notes, controls=outcome.controls)


def fix_file(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str] | None = None,
    *,
    model: "str | os.PathLike[str] | Model" = DEFAULT,
    device: str = "auto",
    like: Any = None,
    resize: int | None = None,
    format: str | None = None,
    quality: int | None = None,
    codec: str | None = None,
    strip: bool = False,
    overwrite: bool = False,
    again: bool = False,
    max_megapixels: float = limits.MAX_MEGAPIXELS,
    **adjustments: Unpack[AdjustmentOptions],
) -> Result:
    """Fix a photo or a clip and save it to `destination`, a file or a folder, or else as `NAME-fixed.EXT` beside it.

    The options are those of `fix` and of the command. Any failure raises a `MidtoneError` and leaves no file behind.
    """
    options = FileOptions(format, quality, strip, overwrite, max_megapixels, codec, again, resize)
    output, asked = Output.parse(destination, format, one_source=True), Adjustments(**adjustments)
    reference = None if like is None else read_reference(like, load_model(model, device), asked, options)
    settings = Settings.of(output, asked, options, model, reference)
    with about(path := Path(source)):
        return run(path, settings, Context(lambda: load_model(model, device)))
