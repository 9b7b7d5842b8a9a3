"""One batch test runs at every site: in a local folder, in a bucket, and in a folder through Ray."""

import json
import os
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import fsspec
import pytest
from clusters import RAY, ray_cluster, s3_server, until


@pytest.fixture(scope="package")
def environment():
    with (
        tempfile.TemporaryDirectory() as folder,
        s3_server(folder) if shutil.which("weed") else nullcontext({}) as found,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in (found | RAY).items():
            patch.setenv(name, value)
        yield found | RAY


@pytest.fixture(scope="package")
def s3(environment):
    if "AWS_ENDPOINT_URL" not in environment:
        pytest.skip("SeaweedFS is not installed")
    fsspec.get_filesystem_class("s3").clear_instance_cache()  # one from before knows another server
    system = fsspec.filesystem("s3", use_listings_cache=False)
    until(lambda: not system.mkdir("card"))
    return system


@pytest.fixture(scope="package")
def cluster(environment):
    with tempfile.TemporaryDirectory() as folder, ray_cluster(Path(folder), environment) as found:  # short socket paths
        yield found


@pytest.fixture(scope="module")
def connection(cluster):
    """One for a whole module, because each new one starts new workers, which takes seconds."""
    from midtone.batch import cluster as executor

    with executor.connected(cluster[0]), pytest.MonkeyPatch.context() as patch:
        patch.setattr(executor, "connected", nullcontext)
        yield cluster[0]


class Run(NamedTuple):
    status: int
    counts: dict
    log: str
    results: list


class Site:
    """Files by their names under a root. In the arguments of `fix`, `@name` stands for one."""

    def __init__(self, command, system, root, *options):
        self.command, self.system, self.root, self.options = command, system, root, options

    def put(self, name, content):
        if "://" not in self.root:
            Path(self.root, name).parent.mkdir(parents=True, exist_ok=True)
        self.system.pipe_file(f"{self.root}/{name}", content)
        return content

    def get(self, name):
        return self.system.cat_file(f"{self.root}/{name}")

    def names(self, folder=""):
        start = f"{self.root}/{folder}".removeprefix("s3://").rstrip("/")
        return sorted(name[len(start) + 1 :] for name in self.system.find(f"{self.root}/{folder}"))

    def fix(self, *arguments):
        arguments = [f"{self.root}/{each[1:]}" if each.startswith("@") else each for each in map(str, arguments)]
        status, output, log = self.command("fix", *arguments, *self.options, "--json")
        found = json.loads(output or '{"summary": {}, "results": []}')
        return Run(status, {name: count for name, count in found["summary"].items() if count}, log, found["results"])


@pytest.fixture
def folder(command, tmp_path):
    return Site(command, fsspec.filesystem("file"), tmp_path.as_posix())


@pytest.fixture
def bucket(command, s3):
    return Site(command, s3, f"s3://card/{os.urandom(4).hex()}")


@pytest.fixture
def ray_folder(command, connection, tmp_path):
    return Site(command, fsspec.filesystem("file"), tmp_path.as_posix(), "--ray", connection)


@pytest.fixture(params=["folder", "bucket", "ray_folder"])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["folder", "ray_folder"])
def disk(request):
    return request.getfixturevalue(request.param)
