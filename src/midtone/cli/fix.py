"""`midtone fix`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import closing, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from midtone import extras, limits
from midtone.cli.adjustments import adjustments_of, describe_adjustments
from midtone.cli.forecast import ForecastReport
from midtone.cli.results import Report, describe_files, file_options, nothing_found
from midtone.cli.terminal import FrameRate, progress_bar
from midtone.errors import UsageError
from midtone.photo.results import Status

if TYPE_CHECKING:
    from midtone.batch.planning import Job, Plan
    from midtone.batch.worker import Settings
    from midtone.models.interface import Model
    from midtone.photo.file_options import FileOptions
    from midtone.swift.matching import Shot

_PROCESS_BATCH = 200  # small photos, from which processes win back the time that they take to start


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="photos, clips, folders, patterns such as '**/*.jpg', or s3://...")
    add("-o", "--output", metavar="FILE_OR_DIR", help="by default, NAME-fixed.EXT beside the source")
    describe_adjustments(parser)
    add("--model", default="swift", metavar="NAME_OR_PATH", help="a bundled model, a model folder or a FourLLIE .pth")
    add("--like", metavar="PHOTO", help="set each photo's controls so that it matches this photo's result")
    add("--resize", type=int, metavar="LONG_SIDE", help="reduce until the longer side has this many pixels")
    add("--dry-run", action="store_true", help="write nothing; report each photo's controls and clipping")
    add("--sequence", action="store_true", help="give each folder's photos one steady look, as for a timelapse")
    add("--fps", type=float, metavar="N", help="with --sequence and -o film.mp4, the photos a second; by default 24")
    add("--codec", metavar="NAME", help=f"for clips: {', '.join(limits.CODECS)}; by default, the source's")
    add("--again", action="store_true", help="correct a file although midtone has corrected it before")
    add("--ray", metavar="ADDRESS", help="spread the batch over a running Ray cluster; needs the ray extra")
    describe_files(parser)


def _reference(given: Namespace, options: "FileOptions") -> "Shot | None":
    """Read once, here. What the workers get of it is small, so it need not lie where they can reach it."""
    if given.like is None:
        return None
    from midtone.models.catalogue import load_model
    from midtone.photo.reference import read_reference

    model = load_model(given.model, "cpu" if given.ray else given.device)
    return read_reference(given.like, model, adjustments_of(given), options)


def _check_steady(model: "Model") -> None:
    if model.unsteady:
        raise UsageError(f"{model.unsteady}: --sequence needs a swift model")


def _film(given: Namespace, plan: "Plan", settings: "Settings", report: Report) -> None:
    from midtone.batch.film import make_film
    from midtone.models.catalogue import load_model

    _check_steady(model := load_model(given.model, given.device))
    fps = limits.SEQUENCE_FPS if given.fps is None else given.fps
    with progress_bar("Filming", 2 * plan.photos) as advance:
        make_film(plan.candidates(), settings, model, fps, report.add, advance)


def _steadied(plan: "Plan", model: "Model", settings: "Settings") -> list["Job"]:
    """The photos that are done count too, so a run that goes on gives the rest the looks that they would have had."""
    from midtone.batch.guard import is_earlier_result
    from midtone.video.sequence import photo_settings, sequence_corrections

    _check_steady(model)
    jobs = list(plan)
    photos = [Path(job.source) for job in jobs if not (job.error or is_earlier_result(job, Path(job.source)))]
    with progress_bar("Looking", len(photos)) as advance:
        corrections = sequence_corrections(photos, model, settings.adjustments, settings.options, advance)
        found = {photo: photo_settings(correction) for photo, correction in corrections}
    chosen = (found.get(Path(job.source), (None, None)) for job in jobs)
    return [replace(job, look=look, adjustments=own) for job, (look, own) in zip(jobs, chosen, strict=True)]


def _execute(given: Namespace, plan: "Plan", settings: "Settings", report: Report) -> None:
    from midtone.batch.planning import EARLIER_RESULT
    from midtone.batch.threads import run_in_threads
    from midtone.image.threads import cores
    from midtone.models.catalogue import load_model, locate
    from midtone.models.devices import choose_device

    def load() -> "Model":
        return load_model(given.model, given.device)

    jobs: Iterable[Job] = _steadied(plan, load(), settings) if given.sequence else plan
    rate, label = FrameRate("files" if given.ray else "frames"), "Analysing" if given.dry_run else "Fixing"
    # Ray prints its own news on standard output.
    with redirect_stdout(sys.stderr), progress_bar(label, len(plan) if plan.is_listed else None, rate) as advance:
        if given.ray:
            from midtone.batch.cluster import run_on_cluster

            outcomes = run_on_cluster(given.ray, jobs, settings, locate(given.model), given.device)
        else:
            many = plan.small >= _PROCESS_BATCH and cores() > 1 and not given.sequence
            # Each process loads the model, so it must be a light one.
            light = many and settings.card.max_megapixels is None and choose_device(given.device) == "cpu"
            outcomes = run_in_threads(jobs, settings, load, advance, rate.count, given.model if light else None)
        with closing(outcomes):
            for outcome in outcomes:
                report.add(outcome) if outcome else plan.passed_over.update([EARLIER_RESULT])
                if given.ray:
                    rate.count()
                    advance(1)


def run(given: Namespace) -> int:
    """Run the command, and return its exit status."""
    report = ForecastReport(given.json) if given.dry_run else Report([Status.FIXED, Status.UNCHANGED], given.json)
    from midtone.batch.film import names_a_clip
    from midtone.batch.naming import Output
    from midtone.batch.planning import Plan
    from midtone.batch.sources import is_one_file
    from midtone.batch.worker import Settings
    from midtone.media.storage import is_remote
    from midtone.models.devices import choose_device

    paths, destination = given.paths, given.output
    if given.sequence and (given.ray or any(map(is_remote, paths))):
        raise UsageError("--sequence needs all of a shot's photos here: it takes no --ray or remote source")
    if given.sequence and given.like is not None:
        raise UsageError("--sequence and --like each set the photos' controls: choose one")
    if given.ray:  # a worker has another working folder
        extras.require("ray", "--ray")
        paths = [path if is_remote(path) else os.path.join(os.getcwd(), path) for path in paths]
        destination = destination and (
            destination if is_remote(destination) else os.path.join(os.getcwd(), destination)
        )
    else:
        choose_device(given.device)
    codec = given.codec and given.codec.lower().replace("h265", "hevc")
    options = replace(file_options(given), codec=codec, again=given.again, resize=given.resize)
    film = given.sequence and names_a_clip(destination)
    if given.fps is not None and not film:
        raise UsageError("--fps is the frame rate of a film: it needs --sequence and -o film.mp4")
    if film and given.dry_run:
        raise UsageError("--dry-run reports on each photo: leave out -o, which names a film")
    output = Output.parse(destination, options.format, film or (destination is not None and is_one_file(paths)))
    asked = adjustments_of(given)
    settings = Settings.of(output, asked, options, given.model, _reference(given, options), sequence=given.sequence)
    settings = replace(settings, dry_run=given.dry_run)
    with (
        closing(report),
        closing(Plan(paths, Output() if film else output, given.recursive, options.overwrite)) as plan,
    ):
        if plan.is_listed and not len(plan):
            raise nothing_found(given, plan.passed_over, plan.extensions)
        (_film if film else _execute)(given, plan, settings, report)
        return report.finish(plan.passed_over, plan.extensions)
