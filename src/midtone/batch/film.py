"""Plans and delivers the one film that `--sequence` makes of all its photos."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

from midtone import limits
from midtone.batch import guard, provenance
from midtone.batch.guard import Action
from midtone.batch.naming import extension_of
from midtone.batch.planning import Job
from midtone.batch.worker import Settings
from midtone.errors import MidtoneError, SourceError, UsageError, cause
from midtone.media import mark, storage
from midtone.media.catalogue import ANY_BY_EXTENSION, writable
from midtone.media.files import format_of
from midtone.photo.correction import Advance
from midtone.photo.results import Outcome, Status

if TYPE_CHECKING:
    from midtone.models.interface import Model


def names_a_clip(output: str | None) -> bool:
    """Whether `-o` is the name of a clip, and not of a folder."""
    named = ANY_BY_EXTENSION.get(extension_of(output).lower()) if output else None
    return bool(output and named and named.is_clip and not (output.endswith(("/", os.sep)) or os.path.isdir(output)))


def _request(photos: list[Path], settings: Settings, destination: str, fps: float) -> provenance.Request:
    """A film may have more photos than can be open at once. Three are its sources, and the rest count as options."""
    versions = (f"{photo.name} {(status := photo.stat()).st_size} {status.st_mtime_ns}" for photo in photos)
    recipe = mark.digest(settings.recipe, repr(float(fps)).encode(), *map(os.fsencode, versions))
    sources = [photos[0], photos[len(photos) // 2], photos[-1]]
    route = provenance.route(str(photos[0]), settings.output, destination)
    return provenance.Request(sources, recipe, route, timed=guard.on_disk(destination))


def make_film(
    jobs: Iterable[Job],
    settings: Settings,
    model: "Model",
    fps: float,
    report: Callable[[Outcome], None],
    advance: Advance,
) -> None:
    """Write the film that `settings.output` names, of the jobs' photos. It is reported, and so is each bad photo.

    `advance` is told two steps for each photo: one as it is measured, and one as it is encoded.
    """
    from midtone.video.film import write_film
    from midtone.video.sequence import sequence_corrections

    destination, options, photos = settings.output.file, settings.options, list[Path]()
    assert destination
    if not limits.FPS[0] <= fps <= limits.FPS[1]:
        raise UsageError(f"fps must be from {limits.FPS[0]:g} to {limits.FPS[1]:g}, not {fps:g}")

    def done(photo: Path, error: MidtoneError | None) -> None:
        advance(1)
        if error:
            report(Outcome(str(photo), None, Status.FAILED, error=cause(error)))

    for job in jobs:
        if job.error:
            done(Path(job.source), SourceError(job.error))
        elif not (format_of(path := Path(job.source), clips=True).is_clip or guard.is_earlier_result(job, path)):
            photos.append(path)
    if not photos:
        raise UsageError(f"--sequence makes {destination} of photos, and there are none")
    guard.check_not_a_source([str(photo) for photo in photos], destination)
    request, source = (
        _request(photos, settings, destination, fps),
        os.path.commonpath(list(map(os.path.abspath, photos))),
    )
    action = guard.decide(Job(source, destination), request, options.overwrite, named=True)
    if action not in (Action.CREATE, Action.REPLACE):
        return report(Outcome(source, destination, Status.SKIPPED))
    corrections = dict(sequence_corrections(photos, model, settings.adjustments, options, advance))
    for photo in (photo for photo in photos if photo not in corrections):
        done(photo, SourceError("it cannot be read, and was left out of the film"))
    each = [controls for correction in corrections.values() if (controls := correction.look.controls)]
    target = writable(extension_of(destination))[0]
    with storage.deliver(destination, action is Action.REPLACE, photos[0].stat()) as file:
        notes = write_film(list(corrections.items()), file, target, model, options, fps, done)
        mark.write(file, target, request.mark(settings.adjustments.strength > 0))
    controls = {name: median(found[name] for found in each) for name in each[0]} if each else None
    return report(Outcome(source, destination, Status.FIXED, notes, controls=controls))
