"""`midtone fix`."""

import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import TYPE_CHECKING

from midtone import limits
from midtone.cli.terminal import counted, progress_bar, say
from midtone.errors import SourceError

if TYPE_CHECKING:
    from midtone.tasks.fix_file import Result
    from midtone.tasks.planning import Plan


def _show(result: "Result") -> None:
    for line in [result.error] if result.error else result.notes:
        say(f"{result.source}: {line}")


def _summary(results: list["Result"], plan: "Plan", seconds: float) -> str:
    counts = Counter(str(result.status) for result in results)
    phrases = {
        "fixed": "fixed",
        "unchanged": "unchanged (no visible change needed, so copied)",
        "skipped": "skipped (the result exists; --overwrite replaces it)",
        "failed": "failed",
    }
    parts = [f"{counts[status]:,} {phrase}" for status, phrase in phrases.items() if counts[status]]
    ignored = {"earlier result": plan.earlier_results, "other file": plan.other_files}
    parts += [f"{counted(count, noun)} passed over" for noun, count in ignored.items() if count]
    where = f": {results[0].destination}" if len(results) == 1 and not counts["failed"] else ""
    return f"{', '.join(parts)} in {seconds:.1f} s{where}"


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="photos, folders, or patterns such as '**/*.jpg'")
    add("-o", "--output", metavar="FILE_OR_DIR", help="by default, NAME-fixed.EXT beside the source")
    add("--strength", type=float, default=1.0, metavar="X", help="from 0 (no change) to 1.5; default 1")
    add("--exposure", type=float, default=0.0, metavar="STOPS", help="on top of the automatic result")
    add("--denoise", type=float, default=1.0, metavar="X", help="from 0 (off, and quickest) to 1; default 1")
    add("--model", default="swift", metavar="NAME_OR_PATH", help="a bundled model, a model folder or a FourLLIE .pth")
    add("--format", metavar="EXT", help="jpg, png, tif, webp, avif, heic, bmp, gif or jxl")
    add("--quality", type=int, metavar="N", help="1 to 100, for lossy formats; by default, no worse than it came")
    add("--strip", action="store_true", help="remove metadata, GPS included; colours stay right")
    add("-r", "--recursive", action="store_true", help="go into sub-folders")
    add("--overwrite", action="store_true", help="replace earlier results, but never a source")
    add("--max-megapixels", type=float, default=limits.MAX_MEGAPIXELS, metavar="N", help="default %(default)g")
    add("--json", action="store_true", help="print the results as JSON")


def run(given: Namespace) -> int:
    began = time.perf_counter()
    from midtone.models.catalogue import locate
    from midtone.tasks.batch import run_batch
    from midtone.tasks.options import Adjustments, FileOptions
    from midtone.tasks.planning import plan_batch

    adjustments = Adjustments(given.strength, given.exposure, given.denoise)
    options = FileOptions(given.format, given.quality, given.strip, given.overwrite, given.max_megapixels)
    locate(given.model)
    plan = plan_batch(given.paths, given.output, given.recursive, options)
    if not plan.jobs and not plan.settled:
        hint = "" if given.recursive else "; --recursive looks in sub-folders"
        raise SourceError(f"no photos in {', '.join(given.paths)}{hint}")
    results: list[Result] = []

    def report(result: "Result") -> None:
        results.append(result)
        _show(result)

    for result in plan.settled:
        report(result)
    if plan.jobs:
        with progress_bar("Fixing", len(plan.jobs)) as advance:
            run_batch(plan.jobs, given.model, adjustments, options, report, advance)
    failed = any(result.error for result in results)
    if len(results) > 1 or not failed:
        say(_summary(results, plan, time.perf_counter() - began))
    if given.json:
        _print_json(results)
    return int(failed)


def _print_json(results: list["Result"]) -> None:
    import json
    from dataclasses import asdict

    from midtone.tasks.fix_file import Status

    summary = {status: sum(result.status is status for result in results) for status in Status}
    rows = [asdict(result) for result in sorted(results, key=lambda result: result.source)]
    print(json.dumps({"summary": summary, "results": rows}, indent=2, default=str))
