"""The one pool of threads that all pixel work shares, so that concurrent jobs do not oversubscribe the cores."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "midtone-pixels")


if hasattr(os, "register_at_fork"):
    # Threads do not survive a fork, which is how PyTorch's data loaders start their workers.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `work(item)` in order. `work` must not call this function, or the pool would wait for itself."""
    return map(work, items) if len(items) == 1 else _pool().map(work, items)


def strips(height: int, width: int, pixels: int = 1 << 19, multiple: int = 1) -> list[slice]:
    """Cut `height` rows into runs of about `pixels` pixels, each but the last a `multiple` of rows."""
    step = max(1, pixels // (width * multiple)) * multiple
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def ahead(items: Generator[Item, None, None], depth: int) -> Generator[Item, None, None]:
    """Yield the items while a thread of their own makes up to `depth` more. Closing this stops that thread."""
    end = object()
    with closing(items), ThreadPoolExecutor(1, "midtone-ahead") as thread:
        coming: deque[Future] = deque(thread.submit(next, items, end) for _ in range(depth))
        try:
            while (item := coming.popleft().result()) is not end:
                coming.append(thread.submit(next, items, end))
                yield item
        finally:
            thread.shutdown(cancel_futures=True)
