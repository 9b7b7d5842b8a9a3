"""Runs jobs on a Ray cluster. A worker that dies costs only the jobs that it had under way."""

import atexit
import hashlib
import logging
import os
import shutil
import socket
import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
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

from midtone.batch.planning import Job
from midtone.batch.recipe import model_files
from midtone.batch.worker import Context, Settings, attempt
from midtone.errors import MidtoneError, ModelError, UsageError
from midtone.models.catalogue import BUNDLED, load_model
from midtone.photo.results import Outcome, Status

_CHUNK = 8  # jobs in one task
_TRIES = 3  # for a file by itself, before it counts as the cause of its worker's end


@dataclass(frozen=True)
class _Setup:
    version: str
    model: str
    """A bundled name, or a digest and then a file's name."""
    files: dict[str, bytes]
    device: str
    settings: Settings


@cache
def _folder(digest: str) -> Path:
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="midtone-model-"), ignore_errors=True)
    return Path(folder)


def _work(setup: _Setup, chunk: Sequence[Job]) -> list[Outcome[str] | None]:
    """In a worker, which Ray keeps, and with it the model."""
    if (own := version("midtone")) != setup.version:
        raise ModelError(f"a worker has midtone {own}, and this is {setup.version}")
    os.environ.setdefault("MIDTONE_THREADS", "1")  # it was given one core
    model: str | Path = setup.model
    if setup.files:
        digest, _, name = setup.model.partition("/")
        for file, content in setup.files.items() if not any(_folder(digest).iterdir()) else ():
            (_folder(digest) / file).write_bytes(content)
        model = _folder(digest) / name
    loaded = load_model(model, setup.device)
    return [attempt(job, setup.settings, Context(lambda: loaded)) for job in chunk]


def _packed(model: Path) -> tuple[str, dict[str, bytes]]:
    """The user's own model travels with the setup."""
    if model.parent == BUNDLED:
        return model.name, {}
    files = {path.name: path.read_bytes() for path in model_files(model)}
    return f"{hashlib.sha256(b''.join(files.values())).hexdigest()}/{model.name * model.is_file()}", files


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Be a driver of the cluster at `address` while the block runs."""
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
    try:
        yield
    finally:
        ray.shutdown()


def run_on_cluster(
    address: str, jobs: Iterable[Job], settings: Settings, model: Path, device: str
) -> Generator[Outcome[str] | None, None, None]:
    """Only a few chunks for each of the cluster's cores are listed ahead. With `cuda`, four workers share a GPU."""
    with connected(address):
        on_gpu = device not in ("auto", "cpu")
        setup = ray.put(_Setup(version("midtone"), *_packed(model), "cuda" if on_gpu else "cpu", settings))
        task = ray.remote(num_cpus=1, num_gpus=0.25 * on_gpu, max_retries=0, max_calls=0)(_work)
        yield from _dispatch(iter(jobs), lambda chunk: task.remote(setup, chunk))


def _dispatch(jobs: Iterator[Job], start: Any) -> Iterator[Outcome[str] | None]:
    running: dict[Any, tuple[list[Job], int]] = {}
    again: deque[tuple[list[Job], int]] = deque()
    started = 0
    while True:
        cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)  # an autoscaler adds machines while tasks wait
        while len(running) < 2 * cores + 1:
            # Chunks start small, so that a short batch reaches every core too.
            chunk, tries = (
                again.popleft() if again else (list(islice(jobs, min(1 + started // (4 * cores), _CHUNK))), 0)
            )
            if not chunk:
                break
            running[start(chunk)], started = (chunk, tries), started + 1
        if not running:
            return
        for done in ray.wait(list(running), num_returns=max(cores // 8, 1) if len(running) > cores else 1)[0]:
            chunk, tries = running.pop(done)
            try:
                yield from ray.get(done)
            except RayTaskError as error:
                raise ModelError(f"a worker cannot run it: {error.cause}") from error
            except RayError:
                if tries < _TRIES:
                    again.extend(([job], tries + 1) for job in chunk)
                else:
                    yield Outcome(
                        chunk[0].source, None, Status.FAILED, error="its worker died each time that it was tried"
                    )
