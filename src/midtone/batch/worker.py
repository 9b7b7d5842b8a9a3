"""Does one job. Every executor, the library and the server fix a file through this."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from midtone.batch import guard, provenance
from midtone.batch.guard import Action
from midtone.batch.naming import Output
from midtone.batch.planning import Job
from midtone.batch.provenance import UNMARKED_NOTE, Label, Request
from midtone.batch.recipe import PLAIN, model_name, recipe_of
from midtone.errors import DestinationError, DestinationExistsError, ModelError, cause
from midtone.media import mark, storage
from midtone.media.catalogue import RAW, Format
from midtone.media.files import format_of
from midtone.media.picture import Admit
from midtone.models.card import Card
from midtone.models.catalogue import find_card
from midtone.photo.correction import Advance
from midtone.photo.file import CorrectedPhoto, correct_photo, recodes
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.results import Forecast, Outcome, Status

if TYPE_CHECKING:
    from midtone.models.interface import Model
    from midtone.swift.matching import Shot
    from midtone.video.clip import MeasuredClip

CORRECTED_NOTE = "midtone has corrected it before, so it got no second automatic correction; --again gives it one"
UNMATCHED_NOTE = "--like matches photos, so this clip got its own correction"

_Decide = Callable[[Callable[[], bool]], Action]
"""Settles what to do about a destination. It may ask whether the result would be a plain copy of its source."""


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
    like: "Shot | None" = None
    """The photo whose result the others are to match."""
    dry_run: bool = False

    @classmethod
    def of(
        cls,
        output: Output,
        adjustments: Adjustments,
        options: FileOptions,
        model: "str | os.PathLike[str] | Model",
        like: "Shot | None" = None,
        **more: object,
    ) -> "Settings":
        """`more` is whatever else shapes the results."""
        card, more = find_card(model), more | {"model": model_name(model), "like": like and like.name}
        in_full = replace(adjustments, strength=max(adjustments.strength, 1), denoise=max(adjustments.denoise, 1))
        recipe, mild = recipe_of(adjustments, options, **more), recipe_of(in_full, options, **more) == PLAIN
        return cls(output, adjustments, options, card, recipe, mild, like=like)


@dataclass(frozen=True)
class Context:
    """What an executor lends to a job."""

    model: Callable[[], "Model"]
    """Asked for only once a picture is analysed, so that it can load meanwhile."""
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


def _admit(settings: Settings, context: Context, pixels: int) -> None:
    settings.options.admit(pixels)
    settings.card.admit(pixels)
    context.reserve(pixels)


def _once_only(job: Job, settings: Settings, before: bool, format: Format) -> tuple[Job, Settings, tuple[str, ...]]:
    """A file that was corrected `before` gets no second automatic correction. It can still be matched to another."""
    notes = (UNMATCHED_NOTE,) * bool(settings.like and format.is_clip)
    if not before or settings.options.again:
        return job, settings, notes
    held_back = settings.adjustments.strength > 0 and (format.is_clip or not settings.like)
    gently = replace(settings, adjustments=replace(settings.adjustments, strength=0))
    return replace(job, look=None, adjustments=None), gently, (CORRECTED_NOTE,) if held_back else notes


def _correct(
    file: BinaryIO,
    format: Format,
    target: Format,
    job: Job,
    settings: Settings,
    context: Context,
    sidecars: tuple[bytes, ...],
) -> "CorrectedPhoto | MeasuredClip":
    adjustments, options = job.adjustments or settings.adjustments, settings.options
    if format.is_clip:
        from midtone.video.clip import measure_clip

        progress = context.reserve, context.advance, context.count_frame
        return measure_clip(file, format, target, context.model, adjustments, options, *progress, sidecars)
    how = context.model, adjustments, partial(_admit, settings, context), context.advance, job.look
    return correct_photo(file, format, target, *how, sidecars, settings.like, options.resize)


def _forecast(
    job: Job, source: Path, formats: tuple[Format, Format], settings: Settings, context: Context, decide: _Decide
) -> Forecast:
    """A file that would be skipped or refused is analysed too, so that options can be tried on a finished shoot."""
    from midtone.photo.forecast import predict

    own, settings, notes = _once_only(job, settings, provenance.is_corrected(source), formats[0])
    like, admit = None if formats[0].is_clip else settings.like, partial(_admit, settings, context)
    with storage.open_source(source) as file:
        how = context.model, settings.adjustments, admit, own.look, like, settings.options.resize
        found = predict(file, formats[0], formats[1], *how)
    changed, error = found.changed or formats[0] is RAW, None
    try:
        writes = decide(lambda: not (changed or recodes(*formats, settings.options))) in (Action.CREATE, Action.REPLACE)
        status = Status.SKIPPED if not writes else Status.PLANNED if changed else Status.UNCHANGED
    except DestinationError as refusal:
        status, error = Status.FAILED, cause(refusal)
    notes += found.notes
    return Forecast(job.source, job.destination, status, notes, error, found.controls, changed, found.clipping)


def _fix(job: Job, source: Path, settings: Settings, context: Context) -> Outcome[str]:
    options, format = settings.options, format_of(source, clips=True)
    destination, target = settings.output.destination(job.source, format, job.subfolder, settings.tag)
    guard.check_not_a_source([job.source], destination)
    # A remote file whose extension was wrong goes where the plan did not look for other sources.
    overwrite = options.overwrite and job.destination in (None, destination)
    job = job if destination == job.destination else replace(job, destination=destination, rival=None, occupant=None)
    sidecars = () if options.strip else guard.read_sidecars(job)
    recipe, timed = guard.with_sidecars(settings.recipe, sidecars), guard.on_disk(job.source, destination)
    label = _label(job, settings, destination)
    request = Request([source], recipe, label.route, options.strip, timed)

    def decide(would_copy: Callable[[], bool]) -> Action:
        def copy_is_right() -> Action | None:
            theirs = Label.of(guard.existing(destination))
            if theirs and theirs.recipe == recipe:
                return Action.SKIP
            if not theirs and settings.mild and (not timed or provenance.has_time_of(source, Path(destination))):
                return Action.PRESUME
            return Action.SKIP if would_copy() else None

        return guard.decide(job, request, overwrite, bool(settings.output.file), copy_is_right)

    if settings.dry_run:
        return _forecast(job, source, (format, target), settings, context, decide)
    with storage.open_source(source) as file:

        @cache
        def corrected() -> "tuple[CorrectedPhoto | MeasuredClip, bool, tuple[str, ...]]":
            own, allowed, notes = _once_only(job, settings, before := provenance.is_corrected(source), format)
            return _correct(file, format, target, own, allowed, context, sidecars), before, notes

        def would_copy() -> bool:
            with storage.scratch(destination) as path, path.open("x+b") as trial:
                work = corrected()[0]
                return not work.changed and work.save(trial, options).copied

        if (action := decide(would_copy)) in (Action.CREATE, Action.REPLACE):
            work, before, notes = corrected()
            automatic = before or settings.adjustments.strength > 0 or bool(settings.like)
            try:
                with storage.deliver(destination, action is Action.REPLACE, source.stat(), str(label)) as result:
                    if not (saved := work.save(result, options)).copied:
                        mark.write(result, target, request.mark(automatic))
                    context.advance(0)  # the last chance to stop before the result appears
            except DestinationExistsError:
                if (action := decide(would_copy)) in (Action.CREATE, Action.REPLACE):  # another run got there first
                    raise
            else:
                status = Status.FIXED if work.changed or format is RAW else Status.UNCHANGED
                return Outcome(job.source, destination, status, notes + saved.notes, controls=work.controls)
    return Outcome(job.source, destination, Status.SKIPPED, (UNMARKED_NOTE,) * (action is Action.PRESUME))


def fix(job: Job, settings: Settings, context: Context) -> Outcome[str] | None:
    """Do a job, or raise. None if its source turns out to be the result of another."""
    job = replace(job, version=job.version or _version(job.source))
    if job.destination and not (settings.options.overwrite or job.originals or settings.dry_run):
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
