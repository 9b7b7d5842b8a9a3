"""Makes inference on a CPU quick, where moving memory costs as much as the arithmetic. Only rounding differs."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context, ContextVar
from functools import cache
from itertools import pairwise
from typing import TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor

Item = TypeVar("Item")

BAND_PIXELS = 1 << 15
SHARED_PIXELS = 1 << 15
"""Under this, handing work to other threads costs more than it saves."""

_creating = threading.Lock()
_plain = ContextVar("plain", default=False)
_in_band = ContextVar("in_band", default=False)


def inferring(x: Tensor) -> bool:
    """Whether `x` is on a CPU, in plain float32, and nothing records what is done to it."""
    recorded = torch.is_grad_enabled() or torch.compiler.is_compiling() or _plain.get()
    return not recorded and x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


@contextmanager
def plainly() -> Iterator[None]:
    """Within this, networks take the path that training takes."""
    token = _plain.set(True)
    try:
        yield
    finally:
        _plain.reset(token)


def interleaved(x: Tensor) -> Tensor:
    """With each pixel's channels side by side, which a 3x3 convolution then reads without a copy."""
    if not inferring(x) or x.stride(1) == 1 or 1 in (x.shape[1], x.shape[2:].numel()):
        return x
    pixels = torch.empty_like(x, memory_format=torch.channels_last)
    for planes, into in zip(x.flatten(2).numpy(), pixels.flatten(2).mT.numpy(), strict=True):
        cv2.transpose(planes, into)  # in a third of PyTorch's time
    return pixels


def empty(*shape: int) -> Tensor:
    """NumPy asks for huge pages, which take a fraction of the time to map."""
    with torch.inference_mode(False):  # so that threads in either mode may fill it
        return torch.from_numpy(np.empty(shape, np.float32))


@cache
def _keep_freed_memory() -> None:
    """glibc unmaps what is freed, unless it has seen a larger block freed; it heeds blocks of up to 32 MiB."""
    np.empty(31 << 20, np.uint8)


def mix(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    """A 1x1 convolution as one matrix product. It reads either layout, and writes whole planes."""
    factors = weight.flatten(1).expand(len(x), -1, -1), x.flatten(2)  # `@` would copy `x` to fold its batch axis
    product = torch.bmm(*factors) if bias is None else torch.baddbmm(bias[:, None], *factors)
    return product.unflatten(2, x.shape[2:])


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """Threads on which PyTorch starts no further ones."""
    ready = threading.Barrier(threads)

    def run_alone(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would otherwise undo the next line later
        torch.set_num_threads(1)
        ready.wait()

    pool = ThreadPoolExecutor(threads, "midtone-bands")
    list(pool.map(run_alone, range(threads)))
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
    if not (inferring(first) and is_large(first)):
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
