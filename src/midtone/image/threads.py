"""The one pool of threads that all pixel work shares, so that concurrent jobs do not oversubscribe the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """How many cores this process may use."""
    if (asked := os.environ.get("MIDTONE_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


# glibc returns freed memory to the system, and faults it in again for the next strip, until it has once seen a block
# this large freed (mallopt(3), M_MMAP_THRESHOLD). The block is never touched.
bytes(31 << 20)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "midtone-pixels")


if hasattr(os, "register_at_fork"):
    # Threads do not survive a fork, which is how PyTorch's data loaders start their workers.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `work(item)` in order. `work` must not call this function, or the pool would wait for itself."""
    return map(work, items) if len(items) == 1 or cores() == 1 else _pool().map(work, items)


def once(work: Callable[[], Result]) -> Callable[[], Result]:
    """Wrap `work` so that it runs once: the first call computes the result, and the others wait for it."""
    doing, results = threading.Lock(), list[Result]()

    def result() -> Result:
        with doing:
            if not results:
                results.append(work())
        return results[0]

    return result


def in_background(work: Callable[..., Result], *arguments: object) -> Callable[[], Result]:
    """Start `work` in the background. Calling the returned function gives its result, and runs it if no thread has
    yet.
    """
    result = once(partial(work, *arguments))
    if cores() > 1:
        _pool().submit(result)
    return result


def strips(height: int, width: int, pixels: int = 1 << 19, multiple: int = 1) -> list[slice]:
    """Cut `height` rows into runs of about `pixels` pixels, each but the last a `multiple` of rows.

    >>> strips(5, 100, pixels=300)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    step = max(1, pixels // (width * multiple)) * multiple
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def prefetch(items: Generator[Item, None, None], depth: int) -> Generator[Item, None, None]:
    """Prefetch: yield the items while a thread makes up to `depth` more. Closing the generator stops that thread."""
    end = object()
    with closing(items), ThreadPoolExecutor(1, "midtone-prefetch") as thread:
        coming: deque[Future] = deque(thread.submit(next, items, end) for _ in range(depth))
        try:
            while (item := coming.popleft().result()) is not end:
                coming.append(thread.submit(next, items, end))
                yield item
        finally:
            thread.shutdown(cancel_futures=True)
