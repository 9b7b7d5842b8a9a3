"""Times each format at 12 MP: midtone's own read and write, and a whole fix, beside Pillow's or OpenCV's defaults."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
from measure import photo, photo_arguments, print_table, time_calls
from PIL import Image

import midtone

NAMES = ["a.jpg", "a.png", "16-bit.png", "a.tif", "16-bit.tif", "a.webp", "a.avif", "a.heic", "a.bmp", "a.gif", "a.jxl"]
NAMES += ["gain-map.jpg", "gain-map.heic"]


def plain_write(pixels: np.ndarray, path: Path) -> None:
    if path.suffix == ".jxl":
        path.write_bytes(imagecodecs.jpegxl_encode(pixels, 95))
    elif path.stem == "16-bit":  # which Pillow would cut to 8
        cv2.imwrite(str(path), pixels)
    else:
        Image.fromarray(pixels).save(path)


def write_with_gain_map(pixels: np.ndarray, path: Path) -> None:
    """An Ultra HDR JPEG as libultrahdr makes it, or that converted to HEIC."""
    light = np.dstack([2 * (pixels / np.float32(255)) ** 2.2, np.ones(pixels.shape[:2])]).astype(np.float16)
    (jpeg := path.with_name("ultra.jpg")).write_bytes(imagecodecs.ultrahdr_encode(light, 95, scale=4))
    midtone.fix_file(jpeg, path, strength=0)


def plain_copy(source: Path, destination: Path) -> None:
    if source.suffix == ".jxl":
        pixels = imagecodecs.jpegxl_decode(source.read_bytes())
    else:
        pixels = (
            cv2.imread(str(source), -1) if source.stem == "16-bit" else np.asarray(Image.open(source).convert("RGB"))
        )
    plain_write(pixels, destination)


def rows(path: Path | None, runs: int, folder: Path) -> Iterator[list[str]]:
    pixels = photo(path, 4000, 3000)
    deep = pixels.astype(np.uint16) << 8 | np.random.default_rng(0).integers(0, 256, pixels.shape, np.uint16)
    (folder / "out").mkdir()
    for name in NAMES:
        source, result = folder / name, folder / "out" / name
        write = write_with_gain_map if source.stem == "gain-map" else plain_write
        write(deep if source.stem == "16-bit" else pixels, source)
        fix = partial(midtone.fix_file, source, result, overwrite=True)
        calls = {"plain": partial(plain_copy, source, result), "own": partial(fix, strength=0, strip=True), "fix": fix}
        plain, own, whole = time_calls(calls, runs).values()
        yield [
            name.removeprefix("a.").replace(".", " "),
            f"{plain:.2f}",
            f"{own:.2f}",
            f"{own / plain:.2f}",
            f"{whole:.2f}",
        ]


if __name__ == "__main__":
    given = photo_arguments(__doc__, runs=1)
    pillow_heif.register_heif_opener()
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Format", "Plain read and write, s", "midtone's, s", "Ratio", "Whole fix, s"]
        print_table(header, rows(given.photo, given.runs, Path(scratch)))
