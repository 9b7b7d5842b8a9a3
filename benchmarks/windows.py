"""HDFformer's table 6, the cost of one block against its window size: python benchmarks/windows.py [--help]."""

import argparse
import math
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import msgspec
import torch
from measure import print_table
from torch.utils.flop_counter import FlopCounterMode

from midtone.networks.hdfformer_blocks import TUNED, HDFBlock


def _fft_flops(real_shape: torch.Size, axes: list[int]) -> int:
    """The usual 2.5 N log2 N of a real transform, which PyTorch's counter leaves out."""
    return round(2.5 * math.prod(real_shape) * math.log2(math.prod(real_shape[axis] for axis in axes)))


_FFTS = {
    torch.ops.aten._fft_r2c: lambda shape, axes, *_, out_shape: _fft_flops(shape, axes),
    torch.ops.aten._fft_c2r: lambda shape, axes, *_, out_shape: _fft_flops(out_shape, axes),
}


def measure(attention: str, window: int, side: int, width: int, runs: int) -> list[str]:
    """Both blocks are the plain modules, with no fast layer swapped in."""
    feed_forward = "plain" if attention == "swin" else "frequency"
    settings = msgspec.structs.replace(TUNED, attention=attention, window=window, feed_forward=feed_forward)
    block, x = HDFBlock(width, settings).requires_grad_(False), torch.randn(1, width, side, side)
    before, seconds = resource.getrusage(0).ru_maxrss, []
    for _ in range(runs):
        began = time.perf_counter()
        block(x)
        seconds.append(time.perf_counter() - began)
    gigabytes = (resource.getrusage(0).ru_maxrss - before) / 1e6
    with FlopCounterMode(display=False, custom_mapping=_FFTS) as counter:
        block(x)
    return [f"{counter.get_total_flops() / 1e9:.1f}", f"{statistics.median(seconds):.2f}", f"{gigabytes:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, nargs="+", default=[8, 32, 64, 128, 512])
    parser.add_argument("--side", type=int, default=512)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--gigabytes", type=float, default=8, help="skip what would need more")
    given = parser.parse_args()

    def cells(attention: str, window: int) -> list[str]:
        needed = 2 * 4 * max(1, given.width // 16) * (given.side * window) ** 2 / 1e9  # the scores and their softmax
        if attention == "swin" and needed > given.gigabytes:
            return ["not run", "not run", f"needs {needed:.0f}"]
        with ProcessPoolExecutor(1, get_context("fork")) as process:  # a peak of its own
            return process.submit(measure, attention, window, given.side, given.width, given.runs).result()

    header = ["Window", *(f"{block} {unit}" for block in ("Swin", "HDF") for unit in ("GFLOP", "s", "GB"))]
    print_table(header, ([f"{n}x{n}", *cells("swin", n), *cells("frequency", n)] for n in given.windows))


if __name__ == "__main__":
    main()
