"""Does a stream of errands on a Ray cluster. A worker that dies costs only the errands that it had under way."""

import atexit
import hashlib
import logging
import os
import shutil
import socket
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import ray
from ray.exceptions import RayError, RayTaskError

from midtone.batch.spread.errands import Errand, do
from midtone.errors import MidtoneError, ModelError, UsageError
from midtone.models.card import CARD, WEIGHTS
from midtone.models.catalogue import BUNDLED, load_model
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.results import Outcome, Status

_PARCEL = 8  # errands in one task
_TRIES = 3  # for a file by itself, before it counts as the cause of its worker's end


@dataclass(frozen=True)
class _Orders:
    version: str
    model: str
    """A bundled name, or a digest and then a file's name."""
    files: dict[str, bytes]
    device: str
    adjustments: Adjustments
    options: FileOptions


@cache
def _folder(digest: str) -> Path:
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="midtone-model-"), ignore_errors=True)
    return Path(folder)


def _work(orders: _Orders, parcel: Sequence[Errand]) -> list[Outcome[str] | None]:
    """In a worker, which Ray keeps, and with it the model."""
    if (own := version("midtone")) != orders.version:
        raise ModelError(f"a worker has midtone {own}, and this is {orders.version}")
    os.environ.setdefault("MIDTONE_THREADS", "1")  # it was given one core
    model: str | Path = orders.model
    if orders.files:
        digest, _, name = orders.model.partition("/")
        for file, content in orders.files.items() if not any(_folder(digest).iterdir()) else ():
            (_folder(digest) / file).write_bytes(content)
        model = _folder(digest) / name
    loaded = load_model(model, orders.device)
    return [do(errand, loaded, orders.adjustments, orders.options) for errand in parcel]


def _packed(model: Path) -> tuple[str, dict[str, bytes]]:
    """The user's own model travels with the orders."""
    if model.parent == BUNDLED:
        return model.name, {}
    paths = [model] if model.is_file() else [model / CARD, *model.glob(WEIGHTS), *model.glob("*.onnx")]
    files = {path.name: path.read_bytes() for path in sorted(paths)}
    return f"{hashlib.sha256(b''.join(files.values())).hexdigest()}/{model.name * model.is_file()}", files


def _connect(address: str) -> None:
    try:
        if address != "auto":  # Ray itself would go on trying for many minutes
            where = urlsplit(address if "://" in address else f"//{address}")
            if not (where.hostname and where.port):
                raise UsageError(f"--ray takes auto, HOST:PORT or ray://HOST:PORT, not {address}")
            socket.create_connection((where.hostname, where.port), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except UsageError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise MidtoneError(f"no Ray cluster can be used at {address}: {str(error).splitlines()[0]}") from error


def run_on_cluster(
    address: str, errands: Iterable[Errand], model: Path, device: str, adjustments: Adjustments, options: FileOptions
) -> Iterator[Outcome[str] | None]:
    """Only a few parcels for each of the cluster's cores are listed ahead. With `cuda`, four workers share a GPU."""
    _connect(address)
    try:
        on_gpu = bool(ray.cluster_resources().get("GPU")) if device == "auto" else device != "cpu"
        orders = ray.put(
            _Orders(version("midtone"), *_packed(model), "cuda" if on_gpu else "cpu", adjustments, options)
        )
        task = ray.remote(num_cpus=1, num_gpus=0.25 * on_gpu, max_retries=0, max_calls=0)(_work)
        yield from _dispatch(iter(errands), lambda parcel: task.remote(orders, parcel))
    finally:
        ray.shutdown()


def _dispatch(errands: Iterator[Errand], start: Any) -> Iterator[Outcome[str] | None]:
    running: dict[Any, tuple[list[Errand], int]] = {}
    again: deque[tuple[list[Errand], int]] = deque()
    started = 0
    while True:
        cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)  # an autoscaler adds machines while tasks wait
        while len(running) < 2 * cores + 1:
            # Parcels start small, so that a short batch reaches every core too.
            parcel, tries = (
                again.popleft() if again else (list(islice(errands, min(1 + started // (4 * cores), _PARCEL))), 0)
            )
            if not parcel:
                break
            running[start(parcel)], started = (parcel, tries), started + 1
        if not running:
            return
        for done in ray.wait(list(running), num_returns=max(cores // 8, 1) if len(running) > cores else 1)[0]:
            parcel, tries = running.pop(done)
            try:
                yield from ray.get(done)
            except RayTaskError as error:
                raise ModelError(f"a worker cannot run it: {error.cause}") from error
            except RayError:
                if tries < _TRIES:
                    again.extend(([errand], tries + 1) for errand in parcel)
                else:
                    yield Outcome(
                        parcel[0].source, None, Status.FAILED, error="its worker died each time that it was tried"
                    )
