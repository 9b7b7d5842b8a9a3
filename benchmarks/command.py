"""Times `midtone fix` as a whole process, beside a plain copy of the same JPEG and beside any other tools."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import MIDTONE, compare, photo, photo_parser, print_table, well_exposed
from PIL import Image

PLAIN_COPY = "import sys, cv2; cv2.imwrite(sys.argv[2], cv2.imread(sys.argv[1]))"
AUTO_GAMMA = "convert {source} -auto-gamma {result}"
SIZES = {"0.3 MP": (640, 480), "12 MP": (4000, 3000), "108 MP": (12000, 9000)}


def rows(path: Path | None, peers: list[str], runs: int, folder: Path) -> Iterator[list[str]]:
    source, result = str(folder / "source.jpg"), str(folder / "result.jpg")
    fix = [*MIDTONE, "fix", source, "-o", result, "--overwrite"]
    usual = {"plain copy": [sys.executable, "-c", PLAIN_COPY, source, result], "midtone fix": fix}
    others = {
        peer: [word.replace("{source}", source).replace("{result}", result) for word in shlex.split(peer)]
        for peer in peers
    }

    def timed(label: str, pixels: np.ndarray, commands: dict[str, list[str]], runs: int) -> Iterator[list[str]]:
        Image.fromarray(pixels).save(source, quality=92)
        return compare(label, commands, runs)

    yield from timed("dark, 0.3 MP", photo(path, *SIZES["0.3 MP"]), usual | others, runs)
    dark = photo(path, *SIZES["12 MP"])
    yield from timed("dark, 12 MP", dark, usual | {"midtone fix --denoise 0": [*fix, "--denoise", "0"]} | others, runs)
    yield from timed("good, 12 MP", well_exposed(*SIZES["12 MP"]), usual, runs)
    yield from timed("dark, 108 MP", photo(path, *SIZES["108 MP"]), usual, 1)
    yield from compare(
        "", {"import numpy": [sys.executable, "-c", "import numpy"], "midtone --help": [*MIDTONE, "--help"]}, runs
    )


if __name__ == "__main__":
    parser = photo_parser(__doc__, runs=7)
    parser.add_argument(
        "--peer", action="append", metavar="TEMPLATE", help=f"a command such as '{AUTO_GAMMA}'; repeatable"
    )
    given = parser.parse_args()
    peers = given.peer or [AUTO_GAMMA] * bool(shutil.which("convert"))
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["JPEG", "Process", "Seconds", "Ratio", "Peak MB"], rows(given.photo, peers, given.runs, Path(scratch))
        )
