"""`midtone fix`."""

import time
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from midtone import limits
from midtone.cli.terminal import counted, progress_bar, say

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


def fix(
    paths: Annotated[list[str], Argument(help="Photos, folders or patterns such as '**/*.jpg'.", show_default=False)],
    output: Annotated[
        str | None, Option("--output", "-o", help="A file or a folder. By default, NAME-fixed.EXT beside the source.")
    ] = None,
    strength: Annotated[float, Option(help="From 0 (no change) to 1.5.")] = 1.0,
    exposure: Annotated[float, Option(help="Stops on top of the automatic result.")] = 0.0,
    denoise: Annotated[float, Option(help="From 0 (off, and quickest) to 1.")] = 1.0,
    model: Annotated[str, Option(help="A bundled model's name, or a model folder.")] = "swift",
    format: Annotated[str | None, Option(help="jpg, png, tif, webp, avif, heic, bmp, gif or jxl.")] = None,
    quality: Annotated[
        int | None, Option(help="1 to 100, for lossy formats. By default, no worse than it came.")
    ] = None,
    strip: Annotated[bool, Option("--strip", help="Remove metadata, GPS included. Colours stay right.")] = False,
    recursive: Annotated[bool, Option("--recursive", "-r", help="Go into sub-folders.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results. Never a source.")] = False,
    max_megapixels: Annotated[float, Option(help="Refuse larger files.")] = limits.MAX_MEGAPIXELS,
    json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Fix the exposure of photos."""
    began = time.perf_counter()
    from midtone.errors import SourceError
    from midtone.models.catalogue import load_model, locate
    from midtone.tasks.batch import run_batch
    from midtone.tasks.options import Adjustments, FileOptions
    from midtone.tasks.planning import plan_batch

    adjustments = Adjustments(strength, exposure, denoise)
    options = FileOptions(format, quality, strip, overwrite, max_megapixels)
    locate(model)
    plan = plan_batch(paths, output, recursive, options)
    if not plan.jobs and not plan.settled:
        raise SourceError(f"no photos in {', '.join(paths)}{'' if recursive else '; --recursive looks in sub-folders'}")
    results: list[Result] = []

    def report(result: "Result") -> None:
        results.append(result)
        _show(result)

    for result in plan.settled:
        report(result)
    if plan.jobs:
        with progress_bar("Fixing", len(plan.jobs)) as advance:
            run_batch(plan.jobs, lambda: load_model(model), adjustments, options, report, advance)
    failed = any(result.error for result in results)
    if len(results) > 1 or not failed:
        say(_summary(results, plan, time.perf_counter() - began))
    if json:
        _print_json(results)
    raise typer.Exit(int(failed))


def _print_json(results: list["Result"]) -> None:
    import json
    from dataclasses import asdict

    from midtone.tasks.fix_file import Status

    summary = {status: sum(result.status is status for result in results) for status in Status}
    rows = [asdict(result) for result in sorted(results, key=lambda result: result.source)]
    print(json.dumps({"summary": summary, "results": rows}, indent=2, default=str))
