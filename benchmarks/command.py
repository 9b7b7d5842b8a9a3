"""Times `midtone fix` as a whole process, beside a plain copy of the same JPEG and beside ImageMagick."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import MIDTONE, compare, photo, photo_arguments, print_table
from PIL import Image

PLAIN_COPY = "import sys, cv2; cv2.imwrite(sys.argv[2], cv2.imread(sys.argv[1]))"
SIZES = {"0.3 MP": (640, 480), "12 MP": (4000, 3000), "108 MP": (12000, 9000)}


def rows(path: Path | None, runs: int, folder: Path) -> Iterator[list[str]]:
    source, result = str(folder / "source.jpg"), str(folder / "result.jpg")
    for size, (width, height) in SIZES.items():
        Image.fromarray(photo(path, width, height)).save(source, quality=92)
        fix = [*MIDTONE, "fix", source, "-o", result, "--overwrite"]
        commands = {"plain copy": [sys.executable, "-c", PLAIN_COPY, source, result], "midtone fix": fix}
        if size == "12 MP":
            commands["midtone fix --denoise 0"] = [*fix, "--denoise", "0"]
            if shutil.which("convert"):
                commands["convert -auto-gamma"] = ["convert", source, "-auto-gamma", result]
        yield from compare(size, commands, 1 if size == "108 MP" else runs)
    yield from compare(
        "", {"import numpy": [sys.executable, "-c", "import numpy"], "midtone --help": [*MIDTONE, "--help"]}, runs
    )


if __name__ == "__main__":
    given = photo_arguments(__doc__, runs=5)
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["JPEG", "Process", "Seconds", "Ratio", "Peak MB"], rows(given.photo, given.runs, Path(scratch)))
