"""Bounds how many decoded pixels the jobs that run side by side hold together."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from midtone import limits


class PixelBudget:
    """A semaphore over pixels, which lets one job past however many it needs."""

    def __init__(self) -> None:
        self._held, self._changed = 0, threading.Condition()

    @contextmanager
    def share(self) -> Iterator[Callable[[int], None]]:
        """Yield the function that waits for room for a job's pixels, which stay taken until the block ends."""
        own = 0

        def take(pixels: int) -> None:
            nonlocal own
            with self._changed:
                self._changed.wait_for(lambda: self._held == own or self._held + pixels <= limits.BATCH_PIXELS)
                self._held, own = self._held + pixels, own + pixels

        try:
            yield take
        finally:
            with self._changed:
                self._held -= own
                self._changed.notify_all()
