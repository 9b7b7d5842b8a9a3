"""Does a stream of errands on this machine."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from midtone.batch.spread.errands import Errand, do
from midtone.image.threads import cores
from midtone.models.interface import Model
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.results import Outcome


def run_here(
    errands: Iterable[Errand], model: Model, adjustments: Adjustments, options: FileOptions
) -> Iterator[Outcome[str] | None]:
    workers, running = min(cores() + 2, 12), set[Future]()  # some are always waiting for the store
    with ThreadPoolExecutor(workers, "midtone-files") as pool:
        for errand in errands:
            running.add(pool.submit(do, errand, model, adjustments, options))
            if len(running) >= workers:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        yield from (future.result() for future in running)
