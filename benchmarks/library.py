"""Times the library on arrays, beside `swift-lol` in eager PyTorch, and `measure` alone."""

from collections.abc import Iterator
from functools import partial
from itertools import repeat
from pathlib import Path

import cv2
import numpy as np
import torch
from measure import photo, photo_arguments, print_table, time_calls

import midtone

SIZES = ((64, 64), (640, 480), (1920, 1080), (4000, 3000))


@torch.inference_mode()
def eager(module: torch.nn.Module, pixels: np.ndarray) -> np.ndarray:
    result = module(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255)[0]
    return (255 * result).round().clamp(0, 255).byte().permute(1, 2, 0).numpy()


def rows(path: Path | None, runs: int) -> Iterator[list[str]]:
    module, whole, model = midtone.load_module("swift-lol"), photo(path, 4000, 3000), midtone.load_model(device="cpu")
    for width, height in SIZES:
        pixels = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
        fix, stream = partial(midtone.fix, pixels, model=model), midtone.fix_frames(repeat(pixels), model=model)
        calls = [
            partial(eager, module, pixels),
            fix,
            partial(fix, denoise=0),
            partial(next, stream),
            partial(midtone.measure, pixels),
        ]
        count = 1 if width > 2000 else runs * (10 if width < 100 else 1)
        baseline, *ours = (time_calls({"": call}, count)[""] for call in calls)  # PyTorch's threads spin after a call
        yield [f"{width}x{height}", f"{1000 * baseline:.0f}", *(f"{1000 * t:.1f} ({baseline / t:.1f}x)" for t in ours)]


if __name__ == "__main__":
    given = photo_arguments(__doc__, runs=7)
    print_table(
        ["Array", "PyTorch, ms", "fix, ms", "With denoise=0", "fix_frames", "measure"], rows(given.photo, given.runs)
    )
