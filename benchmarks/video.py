"""Times `midtone fix` on 1080p and 4K clips as a whole process, beside a plain re-encode with the same settings."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from measure import MIDTONE, compare, photo, photo_arguments, print_table, well_exposed

REENCODE = """
import sys, av
with av.open(sys.argv[1]) as source, av.open(sys.argv[2], "w") as result:
    decoder = source.streams.video[0].codec_context
    decoder.thread_type = "AUTO"
    size = {"width": decoder.width, "height": decoder.height}
    stream = result.add_stream("libx264", 30, {"crf": "18", "preset": "medium"}, **size)
    stream.codec_context.thread_type = "AUTO"
    for frame in source.decode(video=0):
        frame.pict_type = 0
        result.mux(stream.encode(frame))
    result.mux(stream.encode())
"""


def save_clip(scene: np.ndarray, frames: int, grain: float, path: Path) -> None:
    """A slow pan with fresh grain in each frame, at a phone's bit rate."""
    noise = np.random.default_rng(0).normal(0, grain, (700, 1100, 3)).astype(np.float32)
    noise = cv2.resize(noise, None, fx=2, fy=2)
    with av.open(path, "w") as output:
        stream = output.add_stream("libx264", 30, {"preset": "veryfast"}, width=1920, height=1080, bit_rate=16_000_000)
        for k in range(frames):
            left, shift = abs(2 * k % 400 - 200), 97 * k % 280
            pixels = cv2.add(
                scene[:1080, left : left + 1920], noise[shift : shift + 1080, 279 - shift :][:, :1920], dtype=cv2.CV_8U
            )
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        output.mux(stream.encode())


def save_4k_clip(scene: np.ndarray, frames: int, path: Path) -> None:
    """A still shot with fresh grain, long enough to fill the encoder's look-ahead. It is there for its memory."""
    pixels = cv2.resize(scene, (3840, 2160))
    noise = np.random.default_rng(0).integers(0, 5, (2160 + frames, 3840, 3), np.uint8)
    with av.open(path, "w") as output:
        stream = output.add_stream("libx264", 30, {"preset": "ultrafast"}, width=3840, height=2160, bit_rate=50_000_000)
        for k in range(frames):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.add(pixels, noise[k : k + 2160]), "rgb24")))
        output.mux(stream.encode())


def rows(path: Path | None, runs: int, folder: Path) -> Iterator[list[str]]:
    source, result = folder / "source.mp4", str(folder / "result.mp4")
    dark = cv2.resize(photo(path, 4000, 3000), (2120, 1080), interpolation=cv2.INTER_AREA)
    good = well_exposed(2120, 1080)
    fix = [*MIDTONE, "fix", str(source), "-o", result, "--overwrite"]
    commands = {"re-encode": [sys.executable, "-c", REENCODE, str(source), result], "midtone fix": fix}
    for label, scene, frames, grain in (
        ("dark, noisy", dark, 120, 2.5),
        ("dark, clean", dark, 120, 0),
        ("well exposed", good, 120, 1),
    ):
        save_clip(scene, frames, grain, source)
        yield from compare(f"{label}, {frames} frames", commands, runs)
    save_4k_clip(dark, 60, source)
    yield from compare("dark, 4K, 60 frames", commands, runs)


if __name__ == "__main__":
    given = photo_arguments(__doc__, runs=1)
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Clip", "Process", "Seconds", "Ratio", "Peak MB"], rows(given.photo, given.runs, Path(scratch)))
