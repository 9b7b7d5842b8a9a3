"""Times `midtone fuse` as a whole process, beside enfuse and align_image_stack where they are installed."""

import argparse
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from measure import MIDTONE, compare, photo, print_table


def save_bracket(frames: list[Path], count: int, size: tuple[int, int], shaken: bool, folder: Path) -> list[str]:
    """The frames, or else the example, at this size; spread over `count` exposures, and perhaps shaken."""
    sources = [cv2.resize(cv2.imread(str(path)), size) for path in frames] or [photo(None, *size)]
    sources.sort(key=lambda frame: frame[::16, ::16].mean())
    paths = [str(folder / f"{k}.jpg") for k in range(count)]
    for k, path in enumerate(paths):
        place = k * (len(sources) - 1) / (count - 1)
        gain = 2 ** (place - round(place)) if frames else 8 ** (k / (count - 1))
        frame, away = cv2.convertScaleAbs(sources[round(place)], alpha=gain), 2 * k / (count - 1) - 1
        if shaken and away:
            warp = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), away, 1) + np.array([0, 0, 30 * away])
            frame = cv2.warpAffine(frame, warp, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        cv2.imwrite(path, frame, [cv2.IMWRITE_JPEG_QUALITY, 92])
    return paths


def rows(frames: list[Path], runs: int, folder: Path) -> Iterator[list[str]]:
    result = str(folder / "result.jpg")
    fuse = [*MIDTONE, "fuse", "-o", result, "--overwrite"]
    peers = shutil.which("enfuse") and shutil.which("align_image_stack")
    for label, size in (("3 x 0.3 MP", (640, 480)), ("3 x 12 MP", (4000, 3000))):
        still = save_bracket(frames, 3, size, False, folder)
        commands = {"enfuse": ["enfuse", "-o", result, *still]} if peers else {}
        commands |= {
            "fuse --no-align --no-deghost": [*fuse, *still, "--no-align", "--no-deghost"],
            "fuse": fuse + still,
        }
        yield from compare(label, commands, runs)
    held, prefix = save_bracket(frames, 3, (4000, 3000), True, folder), shlex.quote(str(folder / "aligned"))
    both = f"align_image_stack -a {prefix} {shlex.join(held)} && enfuse -o {shlex.quote(result)} {prefix}*.tif"
    commands = {"align_image_stack, enfuse": ["sh", "-c", both]} if peers else {}
    yield from compare("3 x 12 MP, shaken", commands | {"fuse": fuse + held}, 1)
    yield from compare("9 x 24 MP, shaken", {"fuse": fuse + save_bracket(frames, 9, (6000, 4000), True, folder)}, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", nargs="*", type=Path, help="an aligned bracket; by default the example, re-exposed")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["JPEGs", "Process", "Seconds", "Ratio", "Peak MB"], rows(given.frames, given.runs, Path(scratch)))
