"""Runs jobs side by side, so that reading and writing overlap with the model, within a budget of memory."""

import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from midtone.batch.budget import PixelBudget
from midtone.batch.planning import Job
from midtone.batch.worker import Context, Settings, attempt
from midtone.image.threads import cores, once
from midtone.photo.correction import Advance
from midtone.photo.results import Outcome

if TYPE_CHECKING:
    from midtone.models.interface import Model


class _Stopped(BaseException):
    """Unwinds a job, past every handler of ordinary errors, when the batch ends early."""


def run_in_threads(
    jobs: Iterable[Job],
    settings: Settings,
    load: Callable[[], "Model"],
    advance: Advance = lambda share: None,
    count_frame: Callable[[], None] = lambda: None,
    in_processes: str | None = None,
) -> Generator[Outcome[str] | None, None, None]:
    """Yield each job's outcome as it ends. The model is loaded only if a job needs it.

    With a model's name as `in_processes`, each thread has small photos done by a process that loads that model.
    When the generator is interrupted or closed, the running jobs stop at their next tile and leave nothing behind.
    """
    loaded, budget, stopping = once(load), PixelBudget(), threading.Event()
    news: SimpleQueue[Future | None] = SimpleQueue()  # a job that has ended, or None where one needs the model

    own, ending = threading.local(), ExitStack()

    def in_process(job: Job, model: str, context: Context) -> Outcome[str] | None:
        from midtone.batch.processes import WorkerProcess

        if not hasattr(own, "process"):
            own.process = ending.enter_context(closing(WorkerProcess(settings, model)))
        return own.process.attempt(job, context)

    def model() -> "Model":
        news.put(None)
        return loaded()

    def work(job: Job) -> Outcome[str] | None:
        done = 0.0

        def step(share: float) -> None:
            nonlocal done
            if stopping.is_set():
                raise _Stopped
            done += share
            advance(share)

        def reserve(pixels: int) -> None:
            take(pixels)
            step(0)
            news.put(None)  # loading holds the interpreter, and decoding does not, so that starts first

        with budget.share() as take:
            if in_processes and job.small:
                outcome = in_process(job, in_processes, Context(model, take, step))
            else:
                outcome = attempt(job, settings, Context(model, reserve, step, count_frame))
        advance(1 - done)
        return outcome

    # A spare thread reads while the others wait for the pixel pool. A spare process would only crowd the caches.
    waiting, running, threads = iter(jobs), 0, cores() + (not in_processes)
    with ending, ThreadPoolExecutor(threads, "midtone-files") as pool:
        try:
            while True:
                for job in islice(waiting, 2 * threads - running):
                    pool.submit(work, job).add_done_callback(news.put)
                    running += 1
                if not running:
                    return
                with suppress(Empty):
                    if (ended := news.get(timeout=0.1)) is None:  # a signal may not wake an endless wait
                        loaded()  # a model that does not load ends the batch, and is no file's fault
                    else:
                        running -= 1
                        yield ended.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
