"""A bounded queue that runs the server's work on threads, off its event loop."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from fastapi import HTTPException

Result = TypeVar("Result")


class WorkQueue:
    """Runs `workers` jobs at a time. `taken` counts the requests that hold a slot."""

    def __init__(self, workers: int, depth: int) -> None:
        """`depth` requests may be under way or waiting."""
        self.depth, self.taken = depth, 0
        self._pool, self._stopping = ThreadPoolExecutor(workers, "midtone-web"), threading.Event()

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Hold a slot for one request, or raise a 503 if there is none. Call it only on the event loop's thread."""
        if self.taken >= self.depth:
            raise HTTPException(503, f"the queue of {self.depth} is full: try again", {"Retry-After": "2"})
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    async def run(self, work: Callable[[], Result]) -> Result:
        """Run `work` on a worker thread, and wait for its result."""
        return await asyncio.wrap_future(self._pool.submit(work))

    def check(self, share: float = 0) -> None:
        """Raise if the server is stopping. Long jobs call this as they go."""
        if self._stopping.is_set():
            raise HTTPException(503, "the server is stopping")

    def stop(self) -> None:
        """Make `check` raise from now on."""
        self._stopping.set()

    def close(self) -> None:
        """Cancel the waiting jobs, and wait for the running ones to end."""
        self.stop()
        self._pool.shutdown(cancel_futures=True)
