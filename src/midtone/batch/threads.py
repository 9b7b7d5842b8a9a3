"""Runs jobs side by side, so that reading and writing overlap with the model, within a budget of memory."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING

from midtone.batch.budget import PixelBudget
from midtone.batch.fix_file import run
from midtone.errors import DestinationExistsError, cause
from midtone.image.threads import cores, once
from midtone.models.catalogue import find_card, load_model
from midtone.photo.correction import Advance
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.results import Job, Result, Status

if TYPE_CHECKING:
    from midtone.models.interface import Model


class _Stopped(BaseException):
    """Unwinds a job, past every handler of ordinary errors, when the batch ends early."""


def run_batch(
    jobs: list[Job],
    model: "str | os.PathLike[str] | Model",
    adjustments: Adjustments,
    options: FileOptions,
    report: Callable[[Result], None],
    advance: Advance,
    count_frame: Callable[[], None] = lambda: None,
    device: str = "cpu",
) -> None:
    """Report each result as it ends. One bad file never stops the rest.

    On an interruption the running jobs stop at their next tile, and leave nothing behind.
    """
    card = find_card(model)
    loaded, decoding = once(lambda: load_model(model, device)), threading.Event()
    budget, stopping, reporting = PixelBudget(), threading.Event(), threading.Lock()

    def attempt(job: Job) -> None:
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
            decoding.set()

        with budget.share() as take:
            result = _settle(job, lambda: run(job, card, loaded, adjustments, options, reserve, step, count_frame))
        decoding.set()
        loaded()  # a model that does not load ends the batch, and is no file's fault
        with reporting:
            report(result)
        advance(1 - done)

    with ThreadPoolExecutor(cores() + 1, "midtone-files") as pool:
        try:
            attempts = [pool.submit(attempt, job) for job in jobs]
            decoding.wait(1)  # loading holds the interpreter, and decoding does not, so that starts first
            loaded()
            for future in attempts:
                while not future.done():
                    wait([future], 0.1)  # a signal may not wake an endless wait, and a clip can take hours
                future.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def _settle(job: Job, work: Callable[[], Result]) -> Result:
    try:
        return work()
    except DestinationExistsError:
        return Result(job.source, job.destination, Status.SKIPPED)
    except Exception as error:
        return Result(job.source, job.destination, Status.FAILED, error=cause(error))
