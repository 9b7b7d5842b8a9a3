"""Times the papers' networks with and without their fast layers: python benchmarks/papers.py [--help].

Each is timed in a process of its own, because the state of the allocator changes the time by a fifth.
"""

import argparse
import pkgutil
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from measure import photo, print_table


def measure(name: str, size: tuple[int, int], runs: int, baseline: str | None) -> tuple[float, float, float]:
    """The seconds of the first call, the median seconds of the others, and the process's peak gigabytes."""
    import torch

    import midtone
    from midtone.networks.fast.inference import for_cpu_inference

    module = midtone.load_module(name)
    if baseline is None:
        module = for_cpu_inference(module)
    elif baseline != "plain":
        module = pkgutil.resolve_name(baseline)(name)
    image = torch.from_numpy(photo(None, *size)).permute(2, 0, 1)[None].contiguous() / 255
    seconds = []
    with torch.inference_mode():
        for _ in range(runs + 1):
            began = time.perf_counter()
            module(image)
            seconds.append(time.perf_counter() - began)
    return seconds[0], statistics.median(seconds[1:] or seconds), resource.getrusage(0).ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["hdfformer", "fourllie"])
    parser.add_argument("--sizes", nargs="+", default=["600x400", "1920x1080"])
    parser.add_argument("--runs", type=int, default=5, help="after the first call")
    explained = "'plain' (the network as written), or MODULE:FUNCTION from a model's name to another network"
    parser.add_argument("--baseline", default="plain", help=explained)
    given = parser.parse_args()

    def row(name: str, size: str) -> list[str]:
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
            arguments = name, tuple(map(int, size.split("x"))), given.runs
            theirs, ours = (processes.submit(measure, *arguments, which).result() for which in (given.baseline, None))
        return [name, size, *(f"{a:.2f} / {b:.2f} = {a / b:.1f}" for a, b in zip(theirs, ours, strict=True))]

    header = ["Baseline / ours", "Size", "First call, s", "Later calls, s", "Peak GB"]
    print_table(header, (row(name, size) for name in given.models for size in given.sizes))


if __name__ == "__main__":
    main()
