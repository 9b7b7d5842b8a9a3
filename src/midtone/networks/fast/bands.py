"""Cuts work into pieces that fit a CPU's caches, where moving memory costs as much as the arithmetic."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, ContextVar
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

Item = TypeVar("Item")

BAND_PIXELS = 1 << 15
"""A band's features then fit in a core's cache."""
CACHED_VALUES = 1 << 18
"""The same budget, for work that is cut up by channel or by row of a spectrum."""
SHARED_PIXELS = 1 << 15
"""Under this, handing work to other threads costs more than it saves."""

_creating = threading.Lock()
_in_band = ContextVar("in_band", default=False)


def empty(*shape: int) -> Tensor:
    """An uninitialised float32 tensor from NumPy, whose huge pages take a fraction of the time to map."""
    with torch.inference_mode(False):  # so that threads in either mode may fill it
        return torch.from_numpy(np.empty(shape, np.float32))


@cache
def _keep_freed_memory() -> None:
    """Free one large block, which raises glibc's mmap threshold (32 MiB at most) so that bands reuse their memory."""
    np.empty(31 << 20, np.uint8)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """Threads on which PyTorch starts no further ones."""
    ready = threading.Barrier(threads)

    def single_threaded(_: int) -> None:
        torch.get_num_threads()  # initialises this thread's pool now, which would later reset the count
        torch.set_num_threads(1)
        ready.wait()

    pool = ThreadPoolExecutor(threads, "midtone-bands")
    list(pool.map(single_threaded, range(threads)))
    torch.set_num_threads(threads)  # the last call anywhere is also the default of new threads
    return pool


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def for_each(work: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Give each of PyTorch's threads whole items. Sharing every operation instead moves the data between caches."""
    if (threads := torch.get_num_threads()) == 1 or len(items) == 1:
        for item in items:
            work(item)
        return
    with _creating:
        pool = _pool(threads)
    list(pool.map(torch.inference_mode()(work), items))


def is_large(x: Tensor) -> bool:
    """Whether (B, C, H, W) is worth cutting up, and is not a band already."""
    return x[0, 0].numel() >= SHARED_PIXELS and not _in_band.get()


def spans(length: int, longest: int, multiple: int = 1) -> list[slice]:
    """Cut a length into even spans of about `longest` at most, equally many for each thread."""
    threads, units = torch.get_num_threads(), -(-length // multiple)
    count = min(units, -(-length // (max(1, longest) * threads)) * threads)
    cuts = [min(length, units * k // count * multiple) for k in range(count + 1)]
    return [slice(*pair) for pair in pairwise(cuts)]


def in_bands(work: Callable[..., Tensor], *inputs: Tensor, margin: int = 0, multiple: int = 1) -> Tensor:
    """`work(*inputs)`, computed in bands of rows so that its temporaries stay in the cache.

    `work` reads at most `margin` rows beyond those that it writes. Bands start at a `multiple` of rows, which divides
    `margin`. Both count rows of the first input; the other inputs and the result may be scaled by a whole factor.
    """
    first = inputs[0]
    if not is_large(first):
        return work(*inputs)
    height, width = first.shape[2:]
    if len(bands := spans(height, max(BAND_PIXELS // width, 28 * margin), multiple)) == 1:
        return work(*inputs)
    _keep_freed_memory()
    whole: list[Tensor] = []

    def fill(rows: slice) -> None:
        top, bottom = max(rows.start - margin, 0), min(rows.stop + margin, height)
        _in_band.set(True)
        band = work(*(x[:, :, top * x.shape[2] // height : bottom * x.shape[2] // height] for x in inputs))
        tall, skipped, start, stop = (n * band.shape[2] // (bottom - top) for n in (height, top, rows.start, rows.stop))
        with _creating:
            if not whole:
                whole.append(_empty_like(band, tall))
        whole[0][:, :, start:stop] = band[:, :, start - skipped : stop - skipped]

    for_each(lambda rows: Context().run(fill, rows), bands)
    return whole[0]


def _empty_like(band: Tensor, height: int) -> Tensor:
    batch, channels, _, width = band.shape
    if band.stride(1) > 1:
        return empty(batch, channels, height, width)
    return empty(batch, height, width, channels).permute(0, 3, 1, 2)


def by_planes(work: Callable[..., Tensor], result: Tensor, *inputs: Tensor) -> Tensor:
    """Fill `result` (B, C, H, W) with `work(*inputs)`, a few channels at a time."""
    groups = spans(result.shape[1], CACHED_VALUES // result[:, 0].numel())
    for_each(lambda group: result[:, group].copy_(work(*(x[:, group] for x in inputs))), groups)
    return result
