"""Times a batch of small photos in one command, beside the same work through the library, and perhaps on Ray."""

import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
from measure import MIDTONE, photo, photo_parser, print_table

import midtone
from midtone.image.threads import cores


def through_the_library(sources: list[Path], folder: Path) -> None:
    for source in sources:
        fixed = midtone.fix(cv2.imread(str(source), cv2.IMREAD_COLOR_RGB))
        cv2.imwrite(str(folder / source.name), cv2.cvtColor(fixed, cv2.COLOR_RGB2BGR))


def rows(path: Path | None, count: int, ray: str | None, folder: Path) -> Iterator[list[str]]:
    scene, sources = cv2.resize(photo(path, 4000, 3000)[..., ::-1], (800, 600), interpolation=cv2.INTER_AREA), []
    (folder / "in").mkdir()
    for k in range(count):
        sources.append(folder / f"in/{k}.jpg")
        cv2.imwrite(str(sources[-1]), scene[k % 120 :, 7 * k % 160 :][:480, :640])
    through_the_library(sources[:1], folder)
    began = time.perf_counter()
    through_the_library(sources, folder)
    yield ["imread, midtone.fix, imwrite", f"{(baseline := time.perf_counter() - began):.1f}", "1.00", ""]
    for label, options in {"midtone fix": [], **({"midtone fix --ray": ["--ray", ray]} if ray else {})}.items():
        began, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([*MIDTONE, "fix", folder / "in", "-o", folder / f"out{len(options)}", *options], check=True)
        seconds, busy = time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        yield [
            label,
            f"{seconds:.1f}",
            f"{seconds / baseline:.2f}",
            "" if options else f"{busy / seconds / cores():.0%}",
        ]


if __name__ == "__main__":
    parser = photo_parser(__doc__, runs=1000)
    parser.add_argument("--ray", metavar="ADDRESS", help="a cluster that shares this machine's temporary folder")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Way", "Seconds", "Ratio", "Cores busy"], rows(given.photo, given.runs, given.ray, Path(scratch)))
