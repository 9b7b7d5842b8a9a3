"""What `fix` and `fuse` share: the options for files, and the report of what became of each."""

import json
import os
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from midtone import limits
from midtone.cli.terminal import counted, say
from midtone.errors import SourceError
from midtone.photo.results import Outcome, Status

if TYPE_CHECKING:
    from midtone.photo.file_options import FileOptions

_PHRASES = {
    Status.UNCHANGED: "unchanged (no visible change needed)",
    Status.PLANNED: "to fuse",
    Status.SKIPPED: "skipped (done already; --overwrite does it again)",
}


def describe_files(parser: ArgumentParser) -> None:
    """Add the options for files."""
    add = parser.add_argument
    add(
        "--format",
        metavar="EXT",
        help="jpg, png, tif, webp, avif, heic, bmp, gif or jxl; for clips mp4, mov, mkv, webm or avi",
    )
    add("--quality", type=int, metavar="N", help="1 to 100, for lossy formats; by default, no worse than it came")
    add("--strip", action="store_true", help="remove metadata, GPS included; colours stay right")
    add("-r", "--recursive", action="store_true", help="go into sub-folders")
    add("--overwrite", action="store_true", help="replace a source's own earlier result, but no other photo")
    add("--max-megapixels", type=float, default=limits.MAX_MEGAPIXELS, metavar="N", help="default %(default)g")
    add("--device", default="auto", metavar="NAME", help="cpu, cuda or cuda:N; auto, the default, means the CPU")
    add("--json", action="store_true", help="print the results as JSON")


def file_options(given: Namespace) -> "FileOptions":
    """Those that `describe_files` added."""
    from midtone.photo.file_options import FileOptions

    return FileOptions(given.format, given.quality, given.strip, given.overwrite, given.max_megapixels)


def _passed_over(kinds: Mapping[str, int], extensions: Mapping[str, int]) -> list[str]:
    named = ", ".join(
        f"{count:,} {name or 'without an extension'}" for name, count in Counter(extensions).most_common()
    )
    return [
        f"{counted(count, kind)} passed over" + f" ({named})" * (kind == "other file")
        for kind, count in kinds.items()
        if count
    ]


def nothing_found(given: Namespace, passed_over: Mapping[str, int], extensions: Mapping[str, int]) -> SourceError:
    """The error for paths that hold no photo."""
    hints = _passed_over(passed_over, extensions) + ["--recursive looks in sub-folders"] * (not given.recursive)
    return SourceError("; ".join([f"no photos in {', '.join(given.paths)}", *hints]))


class Report:
    """Tells what became of each file. The rows of the JSON wait on disk to be sorted, so none is held in memory."""

    phrases = _PHRASES

    def __init__(self, done: Sequence[Status], as_json: bool) -> None:
        """`done` are the command's ways of succeeding."""
        self.counts = Counter(dict.fromkeys([*done, Status.SKIPPED, Status.FAILED], 0))
        self._began, self._skip_notes, self._rows = time.perf_counter(), Counter[str](), None
        self._last: object = None
        if as_json:
            import sqlite3

            self._rows = sqlite3.connect("")
            self._rows.executescript(
                "PRAGMA cache_size = -512; CREATE TABLE rows (source, row); CREATE INDEX i ON rows (source)"
            )

    def close(self) -> None:
        """Delete the rows."""
        if self._rows:
            self._rows.close()

    def add(self, result: Outcome) -> None:
        """Count a result, and print its error or its notes."""
        self.counts[result.status] += 1
        self._last = result.destination
        if self._rows:
            row = json.dumps(asdict(result), default=str)
            self._rows.execute("INSERT INTO rows VALUES (?, ?)", (os.fsencode(result.source), row))
        if result.status is Status.SKIPPED:
            self._skip_notes.update(result.notes)
            return
        for line in [result.error] if result.error else result.notes:
            say(f"{result.source}: {line}")

    def print_rows(self, totals: dict[str, Any], rows: Iterable[str]) -> None:
        """Print one JSON object, of the totals and of the results, each of which comes as JSON."""
        print(json.dumps(totals, default=str)[:-1] + ', "results": [')
        for number, row in enumerate(rows):
            print("," if number else " ", row)
        print("]}")

    def finish(self, passed_over: Mapping[str, int], extensions: Mapping[str, int], **more: Any) -> int:
        """Print the summary and the JSON, which also gets `more`, and return the exit status."""
        counts, failed = self.counts, self.counts[Status.FAILED] > 0
        if self._rows:
            kinds = {kind: count for kind, count in passed_over.items() if count}
            rows = (row for (row,) in self._rows.execute("SELECT row FROM rows ORDER BY source"))
            self.print_rows({"summary": counts, "passed_over": kinds, **more}, rows)
        for note, count in self._skip_notes.items():
            say(f"{counted(count, 'skipped file')}: {note}")
        parts = [f"{counts[status]:,} {self.phrases.get(status, status)}" for status in Status if counts[status]]
        parts += _passed_over(passed_over, extensions)
        if not (failed and counts.total() == len(parts) == 1):  # one failure has had its line
            where = f": {self._last}" if counts.total() == 1 and not failed else ""
            say(f"{', '.join(parts)} in {time.perf_counter() - self._began:.1f} s{where}")
        return int(failed)
