"""Runs the server's work off its event loop, a little at a time, and turns away what it has no room for."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from fastapi import HTTPException

Answer = TypeVar("Answer")


class Lane:
    def __init__(self, workers: int, depth: int) -> None:
        """`depth` requests may be under way or waiting."""
        self.depth, self.taken = depth, 0
        self._pool, self._stopping = ThreadPoolExecutor(workers, "midtone-web"), threading.Event()

    @contextmanager
    def place(self) -> Iterator[None]:
        """Only for the event loop's thread."""
        if self.taken >= self.depth:
            raise HTTPException(503, f"the queue of {self.depth} is full: try again", {"Retry-After": "2"})
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    async def run(self, work: Callable[[], Answer]) -> Answer:
        return await asyncio.wrap_future(self._pool.submit(work))

    def check(self, share: float = 0) -> None:
        """Long work calls this as it goes, and so ends when the server does."""
        if self._stopping.is_set():
            raise HTTPException(503, "the server is stopping")

    def stop(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        self.stop()
        self._pool.shutdown(cancel_futures=True)
