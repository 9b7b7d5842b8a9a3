"""Does one job. Every executor, the library and the server fix a file through this."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from midtone.batch import guard, provenance
from midtone.batch.guard import Action
from midtone.batch.naming import Output
from midtone.batch.planning import Job
from midtone.batch.provenance import UNMARKED_NOTE, Label, Request
from midtone.batch.recipe import PLAIN, model_name, recipe_of
from midtone.errors import DestinationExistsError, ModelError, cause
from midtone.media import mark, storage
from midtone.media.catalogue import RAW, Format
from midtone.media.files import format_of
from midtone.media.picture import Admit
from midtone.models.card import Card
from midtone.models.catalogue import find_card
from midtone.photo.correction import Advance
from midtone.photo.file import CorrectedPhoto, correct_photo
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.results import Outcome, Status

if TYPE_CHECKING:
    from midtone.models.interface import Model
    from midtone.video.clip import WatchedClip

CORRECTED_NOTE = "midtone has corrected it before, so it got no second automatic correction; --again gives it one"


@dataclass(frozen=True)
class Settings:
    """What all the jobs of a batch share."""

    output: Output
    adjustments: Adjustments
    options: FileOptions
    card: Card
    recipe: bytes
    mild: bool = False
    """It would change no photo that a fix with no options leaves as it is."""
    tag: str = ""
    """Ends each result's name, wherever it goes."""

    @classmethod
    def of(
        cls,
        output: Output,
        adjustments: Adjustments,
        options: FileOptions,
        model: "str | os.PathLike[str] | Model",
        **more: object,
    ) -> "Settings":
        """`more` is whatever else shapes the results."""
        card, more = find_card(model), more | {"model": model_name(model)}
        in_full = replace(adjustments, strength=max(adjustments.strength, 1), denoise=max(adjustments.denoise, 1))
        recipe, mild = recipe_of(adjustments, options, **more), recipe_of(in_full, options, **more) == PLAIN
        return cls(output, adjustments, options, card, recipe, mild)


@dataclass(frozen=True)
class Context:
    """What an executor lends to a job."""

    model: Callable[[], "Model"]
    """Asked for only once a picture is surveyed, so that it can load meanwhile."""
    reserve: Admit = lambda pixels: None
    advance: Advance = lambda share: None
    """May raise, to stop the job."""
    count_frame: Callable[[], None] = lambda: None


def _label(job: Job, settings: Settings, destination: str) -> Label:
    versions = [job.version, *(version or _version(location) for location, version in job.sidecars)]
    known = mark.digest(*map(os.fsencode, [job.source, *versions])) if all(versions) else b""
    return Label(settings.recipe, provenance.route(job.source, settings.output, destination), known)


def _version(location: str) -> str:
    return found.version if guard.on_disk(location) and (found := storage.info(location)) else ""


def _correct(
    file: BinaryIO,
    format: Format,
    target: Format,
    job: Job,
    settings: Settings,
    context: Context,
    sidecars: tuple[bytes, ...],
) -> "CorrectedPhoto | WatchedClip":
    adjustments, options = settings.adjustments, settings.options
    if format.is_clip:
        from midtone.video.clip import watch_clip

        reserve, advance, count_frame = context.reserve, context.advance, context.count_frame
        return watch_clip(file, format, target, context.model, adjustments, options, reserve, advance, count_frame)

    def admit(pixels: int) -> None:
        options.admit(pixels)
        settings.card.admit(pixels)
        context.reserve(pixels)

    return correct_photo(file, format, target, context.model, adjustments, admit, context.advance, job.look, sidecars)


def _fix(job: Job, source: Path, settings: Settings, context: Context) -> Outcome[str]:
    options, format = settings.options, format_of(source, clips=True)
    destination, target = settings.output.destination(job.source, format, job.subfolder, settings.tag)
    guard.check_not_a_source([job.source], destination)
    # A remote file whose extension was wrong goes where the plan did not look for other sources.
    overwrite = options.overwrite and job.destination in (None, destination)
    job = job if destination == job.destination else replace(job, destination=destination, rival=None, occupant=None)
    sidecars = () if options.strip or format.is_clip else guard.read_sidecars(job)
    recipe, timed = guard.with_sidecars(settings.recipe, sidecars), guard.on_disk(job.source, destination)
    label = _label(job, settings, destination)
    request = Request([source], recipe, label.route, options.strip, timed)

    with storage.open_source(source) as file:

        @cache
        def corrected() -> "tuple[CorrectedPhoto | WatchedClip, bool]":
            before = provenance.is_corrected(source)
            own, gently = (job, settings), replace(settings.adjustments, strength=0)
            if before and not options.again:
                own = replace(job, look=None), replace(settings, adjustments=gently)
            return _correct(file, format, target, *own, context, sidecars), before

        def copy_is_right() -> Action | None:
            theirs = Label.of(guard.existing(destination))
            if theirs and theirs.recipe == recipe:
                return Action.SKIP
            if not theirs and settings.mild and (not timed or provenance.has_time_of(source, Path(destination))):
                return Action.PRESUME
            with storage.scratch(destination) as path, path.open("x+b") as trial:
                work = corrected()[0]
                return Action.SKIP if not work.changed and work.save(trial, options).copied else None

        def decide() -> Action:
            return guard.decide(job, request, overwrite, bool(settings.output.file), copy_is_right)

        if (action := decide()) in (Action.CREATE, Action.REPLACE):
            work, before = corrected()
            try:
                with storage.deliver(destination, action is Action.REPLACE, source.stat(), str(label)) as result:
                    if not (saved := work.save(result, options)).copied:
                        mark.write(result, target, request.mark(before or settings.adjustments.strength > 0))
                    context.advance(0)  # the last chance to stop before the result appears
            except DestinationExistsError:
                if (action := decide()) in (Action.CREATE, Action.REPLACE):  # another run got there first
                    raise
            else:
                held_back = before and not options.again and settings.adjustments.strength > 0
                status = Status.FIXED if work.changed or format is RAW else Status.UNCHANGED
                notes = (CORRECTED_NOTE,) * held_back + saved.notes
                return Outcome(job.source, destination, status, notes, controls=work.controls)
    return Outcome(job.source, destination, Status.SKIPPED, (UNMARKED_NOTE,) * (action is Action.PRESUME))


def fix(job: Job, settings: Settings, context: Context) -> Outcome[str] | None:
    """Do a job, or raise. None if its source turns out to be the result of another."""
    job = replace(job, version=job.version or _version(job.source))
    if job.destination and not (settings.options.overwrite or job.originals):
        theirs = Label.of(guard.existing(job.destination))
        if theirs and theirs.versions and theirs == _label(job, settings, job.destination):
            return Outcome(job.source, job.destination, Status.SKIPPED)
    if job.originals and not guard.on_disk(job.source) and (own := guard.existing(job.source)) and own.label:
        return None  # and no need to fetch it
    with storage.fetched(job.source) as source:
        return None if guard.is_earlier_result(job, source) else _fix(job, source, settings, context)


def attempt(job: Job, settings: Settings, context: Context) -> Outcome[str] | None:
    """`fix`, with a failure as its outcome, so that one bad file never stops the rest."""
    try:
        return Outcome(job.source, None, Status.FAILED, error=job.error) if job.error else fix(job, settings, context)
    except ModelError:
        raise
    except Exception as error:
        return Outcome(job.source, job.destination, Status.FAILED, error=cause(error))
