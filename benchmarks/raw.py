"""Times `midtone fix` on RAW files beside RawTherapee's default, `rawtherapee-cli -d`, as whole commands."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile
from measure import MIDTONE, compare, print_table, well_exposed

SIZES = {"4": (2464, 1648), "12": (4032, 3024), "24": (6000, 4000)}
XYZ_TO_CAMERA = (7034, -804, -1014, -4420, 12564, 2058, -851, 1994, 5758)  # ten-thousandths, for a typical sensor
SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
OUTPUTS = {"JPEG": ("jpg", ["-j92"]), "16-bit TIFF": ("tif", ["-t", "-b16"])}


def write_dng(path: Path, width: int, height: int) -> Path:
    """The example as a camera would save it: a noisy 14-bit mosaic in lossless JPEG, behind a JPEG preview."""
    pixels = well_exposed(width, height)
    to_camera = np.reshape(XYZ_TO_CAMERA, (3, 3)) / 1e4 @ SRGB_TO_XYZ
    light = cv2.transform(cv2.LUT(pixels, (0.8 * np.linspace(0, 1, 256) ** 2).astype(np.float32)), to_camera)
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    mosaic += np.sqrt(mosaic.clip(0) / 4e4 + 1e-8) * np.random.default_rng(0).standard_normal(mosaic.shape, np.float32)
    tags = [
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Camera"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for value in XYZ_TO_CAMERA for part in (value, 10000)]),
        (50728, "2I", 3, [part for value in to_camera.sum(1) for part in (round(1e4 * value), 10000)]),
        (50778, "H", 1, 21),
    ]
    layout = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50714, "I", 1, 512), (50717, "I", 1, 16383)]
    preview = cv2.resize(pixels, (1600, 1600 * height // width), interpolation=cv2.INTER_AREA)
    with tifffile.TiffWriter(path) as dng:
        plain = {"compression": "jpeg", "metadata": None}
        dng.write(preview, subfiletype=1, subifds=1, rowsperstrip=len(preview), extratags=tags, **plain)
        values = np.rint(512 + 15871 * mosaic).clip(0, 16383).astype(np.uint16)
        lossless = {"lossless": True, "bitspersample": 16}
        dng.write(values, photometric="cfa", tile=(256, 256), compressionargs=lossless, extratags=layout, **plain)
    return path


def rows(sources: dict[str, Path], outputs: list[str], runs: int, folder: Path) -> Iterator[list[str]]:
    for name, source in sources.items():
        for output in outputs:
            extension, options = OUTPUTS[output]
            result = str(folder / f"result.{extension}")
            commands = {
                "RawTherapee": ["rawtherapee-cli", "-q", "-o", result, "-d", *options, "-Y", "-c", str(source)],
                "midtone": [*MIDTONE, "fix", str(source), "-o", result, "--overwrite"],
            }
            yield from compare(f"{name} to {output}", commands, runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="RAW files; by default, DNGs made from the example")
    parser.add_argument("--megapixels", nargs="+", choices=SIZES, default=["4", "24"])
    parser.add_argument("--outputs", nargs="+", choices=OUTPUTS, default=list(OUTPUTS))
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sources = {path.name: path for path in given.files} or {
            f"{size} MP": write_dng(folder / f"{size}.dng", *SIZES[size]) for size in given.megapixels
        }
        print_table(["Job", "Program", "Seconds", "Ratio", "Peak MB"], rows(sources, given.outputs, given.runs, folder))
