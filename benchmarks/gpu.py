"""Times a 4K frame on a GPU, beside the same network in eager float32. Run it with and without MIDTONE_COMPILE=1."""

from collections.abc import Callable, Iterator
from itertools import repeat
from pathlib import Path

import torch
from measure import photo, photo_arguments, print_table, time_calls

import midtone


@torch.no_grad()
def rows(path: Path | None, runs: int) -> Iterator[list[str]]:
    pixels, module = photo(path, 3840, 2160), midtone.load_module().cuda()
    tensor, stream = torch.tensor(pixels).cuda().permute(2, 0, 1), midtone.fix_frames(repeat(pixels), device="cuda")
    calls: dict[str, Callable[[], object]] = {
        "The module": lambda: module(tensor[None] / 255),
        "fix, tensor to tensor": lambda: midtone.fix(tensor),
        "fix, array to array": lambda: midtone.fix(pixels, device="cuda"),
        "fix_frames, array to array": lambda: next(stream),
    }
    for name, call in calls.items():
        torch.cuda.reset_peak_memory_stats()
        [seconds] = time_calls({name: lambda call=call: (call(), torch.cuda.synchronize())}, runs).values()
        yield [name, f"{1000 * seconds:.1f}", f"{torch.cuda.max_memory_allocated() / 2**30:.2f}"]


if __name__ == "__main__":
    given = photo_arguments(__doc__, runs=30)
    print_table(["Call", "ms", "Peak GiB"], rows(given.photo, given.runs))
