"""Fixes one file on this machine."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from midtone import limits
from midtone.batch import worker
from midtone.batch.naming import Output
from midtone.batch.planning import Job, named_sidecars
from midtone.batch.worker import Context, Settings
from midtone.errors import DestinationExistsError, about
from midtone.models.catalogue import DEFAULT, load_model
from midtone.photo.file_options import FileOptions
from midtone.photo.options import AdjustmentOptions, Adjustments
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
    options = FileOptions(format, quality, strip, overwrite, max_megapixels, codec, again)
    settings = Settings.of(
        Output.parse(destination, format, one_source=True), Adjustments(**adjustments), options, model
    )
    with about(path := Path(source)):
        return run(path, settings, Context(lambda: load_model(model, device)))
