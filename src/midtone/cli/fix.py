"""`midtone fix`."""

import time
from argparse import ArgumentParser, Namespace

from midtone.cli.results import describe_files, file_options, print_json, show, summary
from midtone.cli.terminal import progress_bar, say
from midtone.errors import SourceError
from midtone.tasks.results import Result, Status


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="photos, folders, or patterns such as '**/*.jpg'")
    add("-o", "--output", metavar="FILE_OR_DIR", help="by default, NAME-fixed.EXT beside the source")
    add("--strength", type=float, default=1.0, metavar="X", help="from 0 (no change) to 1.5; default 1")
    add("--exposure", type=float, default=0.0, metavar="STOPS", help="on top of the automatic result")
    add("--denoise", type=float, default=1.0, metavar="X", help="from 0 (off, and quickest) to 1; default 1")
    add("--model", default="swift", metavar="NAME_OR_PATH", help="a bundled model, a model folder or a FourLLIE .pth")
    describe_files(parser)


def run(given: Namespace) -> int:
    began = time.perf_counter()
    from midtone.models.catalogue import locate
    from midtone.tasks.batch import run_batch
    from midtone.tasks.options import Adjustments
    from midtone.tasks.planning import plan_batch

    adjustments = Adjustments(given.strength, given.exposure, given.denoise)
    options = file_options(given)
    locate(given.model)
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
        with progress_bar("Fixing", len(plan.jobs)) as advance:
            run_batch(plan.jobs, given.model, adjustments, options, report, advance)
    failed = any(result.error for result in results)
    if len(results) > 1 or not failed:
        ignored = {"earlier result": plan.earlier_results, "other file": plan.other_files}
        say(summary(results, ignored, time.perf_counter() - began))
    if given.json:
        print_json(results, [Status.FIXED, Status.UNCHANGED])
    return int(failed)
