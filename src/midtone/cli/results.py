"""What `fix` and `fuse` share: the options for files, and the report of what became of each."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from midtone import limits
from midtone.cli.terminal import counted, say
from midtone.photo.results import Outcome, Result, Status

if TYPE_CHECKING:
    from midtone.photo.file_options import FileOptions

_PHRASES = {
    Status.UNCHANGED: "unchanged (no visible change needed, so copied)",
    Status.PLANNED: "to fuse",
    Status.SKIPPED: "skipped (the result exists; --overwrite replaces it)",
}


def describe_files(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--format",
        metavar="EXT",
        help="jpg, png, tif, webp, avif, heic, bmp, gif or jxl; for clips mp4, mov, mkv, webm or avi",
    )
    add("--quality", type=int, metavar="N", help="1 to 100, for lossy formats; by default, no worse than it came")
    add("--strip", action="store_true", help="remove metadata, GPS included; colours stay right")
    add("-r", "--recursive", action="store_true", help="go into sub-folders")
    add("--overwrite", action="store_true", help="replace earlier results, but never a source")
    add("--max-megapixels", type=float, default=limits.MAX_MEGAPIXELS, metavar="N", help="default %(default)g")
    add("--device", default="auto", metavar="NAME", help="cpu, cuda or cuda:N; auto takes a GPU for a long job")
    add("--json", action="store_true", help="print the results as JSON")


def file_options(given: Namespace) -> "FileOptions":
    from midtone.photo.file_options import FileOptions

    return FileOptions(given.format, given.quality, given.strip, given.overwrite, given.max_megapixels)


def show(result: Outcome) -> None:
    for line in [result.error] if result.error else result.notes:
        say(f"{result.source}: {line}")


def tally(counts: Counter[Status], ignored: Mapping[str, int], seconds: float) -> str:
    parts = [f"{counts[status]:,} {_PHRASES.get(status, status)}" for status in Status if counts[status]]
    parts += [f"{counted(count, noun)} passed over" for noun, count in ignored.items() if count]
    return f"{', '.join(parts)} in {seconds:.1f} s"


def summary(results: Sequence[Result], ignored: Mapping[str, int], seconds: float) -> str:
    where = f": {results[0].destination}" if len(results) == 1 and not results[0].error else ""
    return tally(Counter(result.status for result in results), ignored, seconds) + where


def totals(counts: Counter[Status], done: Sequence[Status]) -> dict[Status, int]:
    """`done` are the command's ways of succeeding."""
    return {status: counts[status] for status in (*done, Status.SKIPPED, Status.FAILED)}


def print_json(results: Sequence[Result], done: Sequence[Status], **more: Any) -> None:
    counts = totals(Counter(result.status for result in results), done)
    rows = [asdict(result) for result in sorted(results, key=lambda result: result.source)]
    print(json.dumps({"summary": counts, "results": rows, **more}, indent=2, default=str))
