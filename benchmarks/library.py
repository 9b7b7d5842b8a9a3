"""Times `midtone.fix` on arrays, beside the same network in eager PyTorch."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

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
    module, whole = midtone.load_module(), photo(path, 4000, 3000)
    for width, height in SIZES:
        pixels = np.ascontiguousarray(whole[:: 3000 // height, :: 4000 // width][:height, :width])
        fix = partial(midtone.fix, pixels)
        baseline, full, quick = (
            time_calls({"": call}, runs)[""] for call in (partial(eager, module, pixels), fix, partial(fix, denoise=0))
        )
        yield [
            f"{width}x{height}",
            *(f"{1000 * each:.0f}" for each in (baseline, full, quick)),
            f"{baseline / full:.1f}",
        ]


if __name__ == "__main__":
    given = photo_arguments(__doc__, runs=3)
    print_table(["Array", "PyTorch, ms", "fix, ms", "With denoise=0, ms", "Speed-up"], rows(given.photo, given.runs))
