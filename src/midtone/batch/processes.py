"""Lends a thread a process of its own. A small photo is mostly Python's work, which threads cannot share out."""

import logging
import multiprocessing
import os
import signal
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection

import cv2

from midtone.batch.planning import Job
from midtone.batch.worker import Context, Settings, attempt
from midtone.errors import ModelError
from midtone.models.catalogue import load_model
from midtone.photo.results import Outcome, Status


class _Dismissed(BaseException):
    """Unwinds a job whose batch has ended."""


def _serve(batch: Connection, settings: Settings, model: str) -> None:
    """Do jobs until the batch says None or is gone. Signals are the batch's to handle, so that no draft is left."""
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    os.environ["MIDTONE_THREADS"] = "1"
    cv2.setNumThreads(1)
    warnings.simplefilter("ignore")
    logging.disable()  # decoders log what their errors already say

    def reserve(pixels: int) -> None:
        with suppress(EOFError, OSError):
            batch.send(pixels)
            if batch.recv():
                return
        raise _Dismissed

    def advance(share: float) -> None:
        if batch.poll():
            raise _Dismissed

    context = Context(lambda: load_model(model, "cpu"), reserve, advance)
    with suppress(_Dismissed, EOFError, OSError):
        while job := batch.recv():
            try:
                batch.send(attempt(job, settings, context))
            except ModelError as error:
                batch.send(error)
    os._exit(0)  # taking the interpreter apart would only keep the batch waiting


class WorkerProcess:
    """Does one thread's jobs. It starts with the first, and again after a job that has killed it."""

    def __init__(self, settings: Settings, model: str) -> None:
        self._arguments = settings, model
        self._running: tuple[multiprocessing.process.BaseProcess, Connection] | None = None

    def _connection(self) -> Connection:
        if self._running is None:
            spawning = multiprocessing.get_context("spawn")  # a fork would copy locks that other threads hold
            ours, theirs = spawning.Pipe()
            with theirs:
                (process := spawning.Process(target=_serve, args=(theirs, *self._arguments))).start()
            self._running = process, ours
        return self._running[1]

    def attempt(self, job: Job, context: Context) -> Outcome[str] | None:
        """As `worker.attempt`. The job waits for `context`'s memory, and ends with `close` if that raises."""
        try:
            (worker := self._connection()).send(job)
            while True:
                while not worker.poll(0.1):
                    context.advance(0)
                if not isinstance(answer := worker.recv(), int):
                    break
                context.reserve(answer)
                worker.send(True)
        except (EOFError, OSError):
            self.close()
            return Outcome(job.source, job.destination, Status.FAILED, error="the process that worked on it died")
        if isinstance(answer, ModelError):
            raise answer
        return answer

    def close(self) -> None:
        """End the process, once it has cleaned up after any job that is under way."""
        if self._running:
            (process, connection), self._running = self._running, None
            with connection, suppress(OSError):
                connection.send(None)
            process.join()
