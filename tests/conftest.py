import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest
from hypothesis import HealthCheck, settings

from midtone.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `midtone` in the test's folder; returns the status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main.run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


class Server(NamedTuple):
    process: subprocess.Popen
    link: str
    client: httpx.Client
    scratch: Path

    def files(self):
        return [path for path in self.scratch.glob("midtone-serve-*/**/*") if path.is_file()]


@pytest.fixture(scope="session")
def serve(tmp_path_factory):
    @contextmanager
    def start(*options):
        scratch = tmp_path_factory.mktemp("server")
        command = [sys.executable, "-m", "midtone", "serve", "--no-browser", "--port", "0", *options]
        with subprocess.Popen(command, stderr=-1, text=True, env=os.environ | {"TMPDIR": str(scratch)}) as process:
            try:
                link = re.search(r"http://\S+", process.stderr.readline())[0]
                with httpx.Client(base_url=link.partition("?")[0], timeout=60, trust_env=False) as client:
                    yield Server(process, link, client, scratch)
            finally:
                process.terminate()

    return start


@pytest.fixture(scope="session")
def server(serve):
    with serve() as running:
        yield running
