"""A long batch of small photos runs in processes, to the same effect as in threads."""

import multiprocessing
from contextlib import closing

from batches import photo

from midtone import limits
from midtone.batch.naming import Output
from midtone.batch.planning import Job
from midtone.batch.processes import WorkerProcess
from midtone.batch.worker import Context, Settings
from midtone.cli import fix
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments


def test_processes_give_the_results_of_threads(folder, monkeypatch):
    for name in ("coffee", "astronaut", "chelsea"):
        folder.put(f"in/{name}.jpg", photo(name))
    folder.put("in/cut.jpg", photo()[:900])
    threads = folder.fix("@in", "-o", "@out", "--exposure", "0.5")
    expected = list(map(folder.get, names := folder.names()))
    monkeypatch.setenv("MIDTONE_THREADS", "2"), monkeypatch.setattr(fix, "_PROCESS_BATCH", 1)
    monkeypatch.setattr(limits, "BATCH_PIXELS", 10), monkeypatch.setattr("midtone.batch.threads.attempt", None)
    processes = folder.fix("@in", "-o", "@out", "--exposure", "0.5", "--overwrite")
    assert (processes.results, processes.counts) == (threads.results, {"fixed": 3, "failed": 1})
    assert (folder.names(), list(map(folder.get, names)), multiprocessing.active_children()) == (names, expected, [])


def test_a_process_that_dies_costs_only_its_file(folder):
    def kill(pixels):
        for child in multiprocessing.active_children():
            child.kill(), child.join()

    folder.put("a.jpg", photo())
    with closing(WorkerProcess(Settings.of(Output(), Adjustments(), FileOptions(), "swift"), "swift")) as process:
        assert "died" in process.attempt(Job("a.jpg"), Context(None, kill)).error
        assert process.attempt(Job("a.jpg"), Context(None)).status == "fixed"
