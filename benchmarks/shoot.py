"""Times --like, --dry-run and --resize beside a plain fix, on folders of small and of large dark JPEGs."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
from measure import photo, photo_parser, print_table, time_calls
from PIL import Image

from midtone.cli import main

SIZES = {"0.3 MP": (640, 480, 10), "12 MP": (4000, 3000, 2)}  # the width, the height and the number of photos


def fix(*arguments: object) -> None:
    """The command in this process, so that Python's start does not count."""
    with redirect_stdout(io.StringIO()), redirect_stderr(log := io.StringIO()):
        assert main.run(["fix", "--overwrite", *map(str, arguments)]) == 0, log.getvalue()


def rows(label: str, pixels: np.ndarray, count: int, runs: int, folder: Path) -> Iterator[list[str]]:
    height, width, _ = pixels.shape
    (card := folder / "card").mkdir()
    Image.fromarray(pixels).save(same := folder / "same.jpg", quality=92)
    Image.fromarray(pixels[height // 4 :, width // 3 :]).save(closer := folder / "closer.jpg", quality=92)
    Image.fromarray(pixels[::-1]).save(other := folder / "other.jpg", quality=92)
    for k in range(count):
        shutil.copy(same, card / f"{k}.jpg")
    jobs = {
        "fix": [],
        "--dry-run": ["--dry-run"],
        "--resize to a half": ["--resize", round(0.512 * width)],
        "--resize to a quarter": ["--resize", width // 4],
        "--like, the same view": ["--like", same],
        "--like, a closer view": ["--like", closer],
        "--like, no overlap": ["--like", other],
    }
    calls = {name: partial(fix, card, "-o", folder / str(k), *jobs[name]) for k, name in enumerate(jobs)}
    seconds = time_calls(calls, runs)
    for name, taken in seconds.items():
        yield [label, name, f"{1000 * taken / count:.0f}", f"{taken / seconds['fix']:.2f}"]


if __name__ == "__main__":
    given = photo_parser(__doc__, runs=5).parse_args()
    table = []
    for label, (width, height, count) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            table += rows(label, photo(given.photo, width, height), count, given.runs, Path(folder))
    print_table(["Photo", "Job", "ms a photo", "Ratio to a fix"], table)
