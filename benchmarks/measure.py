"""What the benchmarks share: test photos, timing of calls and of whole processes, and tables."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

import midtone

EXAMPLE = Path(__file__).parents[1] / "examples/cafe.jpg"
MIDTONE = [sys.executable, "-m", "midtone"]

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_WATCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
sys.exit(status != 0)
"""


def photo_parser(description: str, runs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("photo", nargs="?", type=Path, help="a dark photo; by default the example, enlarged")
    parser.add_argument("--runs", type=int, default=runs)
    return parser


def photo_arguments(description: str, runs: int) -> argparse.Namespace:
    return photo_parser(description, runs).parse_args()


def _enlarged(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    grain = np.random.default_rng(0).integers(0, 4, (height, width, 1), np.uint8)
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC).clip(max=252) + grain


def photo(path: Path | None, width: int, height: int) -> np.ndarray:
    """RGB pixels of this size: the photo, tiled or cropped, or else the example enlarged and given some grain."""
    pixels = cv2.imread(os.fspath(path or EXAMPLE), cv2.IMREAD_COLOR_RGB)
    if path is None:
        return _enlarged(pixels, width, height)
    repeats = (-(-height // pixels.shape[0]), -(-width // pixels.shape[1]), 1)
    return np.ascontiguousarray(np.tile(pixels, repeats)[:height, :width])


def well_exposed(width: int, height: int) -> np.ndarray:
    """The example, fixed and enlarged, with some grain."""
    return _enlarged(midtone.fix(cv2.imread(os.fspath(EXAMPLE), cv2.IMREAD_COLOR_RGB), exposure=0.3), width, height)


def time_calls(calls: dict[str, Callable[[], object]], runs: int) -> dict[str, float]:
    """The median seconds of each call. They take turns, after one round to warm up."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(runs + 1):
        for name, call in calls.items():
            began = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - began)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def time_processes(commands: dict[str, list[str]], runs: int) -> dict[str, tuple[float, float]]:
    """The median seconds and the peak megabytes of each command. They take turns, after one round to warm up."""
    found: dict[str, list[list[float]]] = {name: [] for name in commands}
    for _ in range(runs + 1):
        for name, command in commands.items():
            watched = subprocess.run([sys.executable, "-c", _WATCHER, *command], capture_output=True, text=True)
            if watched.returncode:
                sys.exit(f"{name} failed: {watched.stderr}")
            found[name].append([float(value) for value in watched.stdout.split()])
    return {name: (statistics.median(s for s, _ in rows[1:]), max(m for _, m in rows)) for name, rows in found.items()}


def compare(label: str, commands: dict[str, list[str]], runs: int) -> Iterator[list[str]]:
    """A row for each command, with its ratio to the first."""
    results = time_processes(commands, runs)
    baseline, _ = next(iter(results.values()))
    for name, (seconds, megabytes) in results.items():
        yield [label, name, f"{seconds:.2f}", f"{seconds / baseline:.2f}", f"{megabytes:.0f}"]


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
