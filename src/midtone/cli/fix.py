"""`midtone fix`."""

import time
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from midtone import limits
from midtone.cli.adjustments import adjustments_of, describe_adjustments
from midtone.cli.results import describe_files, file_options, print_json, show, summary
from midtone.cli.terminal import FrameRate, progress_bar, say
from midtone.errors import SourceError, UsageError
from midtone.photo.results import Job, Result, Status

if TYPE_CHECKING:
    from midtone.batch.planning import Plan
    from midtone.photo.file_options import FileOptions
    from midtone.photo.options import Adjustments


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="photos, clips, folders, patterns such as '**/*.jpg', or s3://...")
    add("-o", "--output", metavar="FILE_OR_DIR", help="by default, NAME-fixed.EXT beside the source")
    describe_adjustments(parser)
    add("--model", default="swift", metavar="NAME_OR_PATH", help="a bundled model, a model folder or a FourLLIE .pth")
    add("--sequence", action="store_true", help="give each folder's photos one steady look, as for a timelapse")
    add("--codec", metavar="NAME", help=f"for clips: {', '.join(limits.CODECS)}; by default, the source's")
    add("--ray", metavar="ADDRESS", help="spread the batch over a running Ray cluster; needs the ray extra")
    describe_files(parser)


def _steadied(plan: "Plan", model: str, device: str, adjustments: "Adjustments", options: "FileOptions") -> list[Job]:
    """The photos that are done count too, so a run that goes on gives the rest the looks that they would have had."""
    from midtone.models.catalogue import load_model
    from midtone.video.sequence import steady_looks

    if not (loaded := load_model(model, device)).local:
        raise UsageError(f"{loaded.card.name} corrects each photo by itself: --sequence needs a swift model")
    photos = [job for job in (*plan.jobs, *plan.done) if not job.format.is_clip]
    with progress_bar("Looking", len(photos)) as advance:
        looks = steady_looks(photos, loaded, adjustments, options, advance)
    return [replace(job, look=looks.get(job.source)) for job in plan.jobs]


def run(given: Namespace) -> int:
    began = time.perf_counter()
    from midtone.batch.planning import plan_batch
    from midtone.batch.threads import run_batch
    from midtone.media.storage import is_remote
    from midtone.models.catalogue import find_card
    from midtone.models.devices import choose_device

    adjustments = adjustments_of(given)
    options = replace(file_options(given), codec=given.codec and given.codec.lower().replace("h265", "hevc"))
    card = find_card(given.model)
    if given.ray or any(map(is_remote, [*given.paths, given.output or ""])):
        from midtone.cli.spread import run_spread

        return run_spread(given, adjustments, options)
    choose_device(given.device, worth_starting=False)
    plan = plan_batch(given.paths, given.output, given.recursive, options)
    if not plan.jobs and not plan.settled:
        hint = "" if given.recursive else "; --recursive looks in sub-folders"
        raise SourceError(f"no photos in {', '.join(given.paths)}{hint}")
    results: list[Result] = []

    def report(result: Result) -> None:
        results.append(result)
        show(result)

    for result in plan.settled:
        report(result)
    if plan.jobs:
        long = len(plan.jobs) >= limits.GPU_BATCH or any(job.format.is_clip for job in plan.jobs)
        device = choose_device(given.device, worth_starting=long or card.network != "swift")
        jobs = _steadied(plan, given.model, device, adjustments, options) if given.sequence else plan.jobs
        rate = FrameRate()
        with progress_bar("Fixing", len(jobs), rate) as advance:
            run_batch(jobs, given.model, adjustments, options, report, advance, rate.count, device)
    failed = any(result.error for result in results)
    if len(results) > 1 or not failed:
        ignored = {"earlier result": plan.earlier_results, "other file": plan.other_files}
        say(summary(results, ignored, time.perf_counter() - began))
    if given.json:
        print_json(results, [Status.FIXED, Status.UNCHANGED])
    return int(failed)
