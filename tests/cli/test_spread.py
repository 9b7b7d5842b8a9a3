import json
import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import nullcontext, suppress
from io import BytesIO
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import fsspec
import psutil
import pytest
from clusters import RAY, free_ports, ray_cluster, s3_server, until
from scenes import dark, gap, good, save, shown

import midtone
from midtone.batch.spread.errands import errands
from midtone.media import places
from midtone.models.catalogue import BUNDLED

needs_s3 = pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")


@pytest.fixture(scope="module")
def environment():
    with (
        tempfile.TemporaryDirectory() as folder,
        s3_server(folder) if shutil.which("weed") else nullcontext({}) as found,
    ):
        yield found


@pytest.fixture(scope="module")
def s3(environment):
    keys = {"key": environment["AWS_ACCESS_KEY_ID"], "secret": environment["AWS_SECRET_ACCESS_KEY"]}
    system = fsspec.filesystem("s3", endpoint_url=environment["AWS_ENDPOINT_URL"], use_listings_cache=False, **keys)
    until(lambda: not system.mkdir("card"))
    return system


@pytest.fixture(scope="module")
def cluster(environment):
    with (
        tempfile.TemporaryDirectory() as folder,
        ray_cluster(Path(folder), environment) as found,
    ):  # its sockets' paths are short
        yield found


def start(environment, *arguments, cwd=None):
    command = [sys.executable, "-m", "midtone", "fix", "--json", *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | environment | RAY, stdout=-1, stderr=-1, text=True, cwd=cwd)


def finish(process):
    out, log = process.communicate(timeout=240)
    assert out, log
    return {status: count for status, count in json.loads(out)["summary"].items() if count}, log


@needs_s3
def test_a_worker_is_killed_and_every_result_still_appears_once_and_whole(environment, s3, cluster, tmp_path):
    (address, head), wanted = cluster, {}
    for k in range(60):
        source = save(tmp_path / f"{k}.jpg", dark()[:, k:])
        s3.pipe(f"card/in/{k % 3}/é #{k}.jpg", source.read_bytes())
        wanted[f"card/out/{k % 3}/é #{k}.jpg"] = shown(midtone.fix_file(source).destination)
    arguments = "s3://card/in", "-r", "-o", "s3://card/out/", "--ray", address
    process = start(environment, *arguments)

    def kill_a_busy_worker():
        for each in head.children(recursive=True):
            with suppress(psutil.Error):
                if "ray::_work" in "".join(each.cmdline()):
                    return each.kill() or True
        return False

    until(lambda: s3.find("card/out") or process.poll() is not None)
    until(kill_a_busy_worker, 10)
    counts, log = finish(process)
    assert (sum(counts.values()), "failed" in counts) == (60, False), log
    assert s3.find("card/out") == sorted(wanted)
    assert all(gap(shown(BytesIO(s3.cat_file(name))), pixels).mean() < 0.5 for name, pixels in wanted.items())
    written = s3.find("card/out", detail=True)
    assert finish(start(environment, *arguments))[0] == {"skipped": 60}
    assert s3.find("card/out", detail=True) == written


def test_a_shared_folder_is_spread_with_the_users_own_model(environment, cluster, tmp_path):
    source = save(tmp_path / "in/a.jpg")
    (
        save(tmp_path / "in/b.png", good()),
        (tmp_path / "in/c.jpg").write_text("no"),
        (tmp_path / "in/d.txt").write_text("no"),
    )
    model = shutil.copytree(BUNDLED / "swift", tmp_path / "mine")
    counts, log = finish(start(environment, "in", "--ray", cluster[0], "--model", model, cwd=tmp_path))
    assert (counts, "c.jpg: it is not a picture" in log, "1 other file" in log) == (
        {"fixed": 1, "unchanged": 1, "failed": 1},
        True,
        True,
    )
    assert gap(shown(tmp_path / "in/a-fixed.jpg"), shown(midtone.fix_file(source, tmp_path).destination)).mean() < 0.5


def test_a_cluster_that_is_not_there_gets_a_clear_error(tmp_path):
    process = start({}, save(tmp_path / "a.jpg"), "--ray", f"127.0.0.1:{free_ports(1)[0]}")
    assert (process.communicate()[1][:39], process.returncode) == ("midtone: no Ray cluster can be used at ", 1)


@needs_s3
def test_a_bucket_is_fixed_without_a_cluster_too(environment, s3, tmp_path):
    for name in ("a.jpg", "a.png"):
        s3.put_file(str(save(tmp_path / name)), f"card/few/{name}")
    assert finish(start(environment, "s3://card/few", "--format", "webp"))[0] == {"fixed": 1, "failed": 1}
    counts, log = finish(start(environment, "s3://card/few/*.*", "-o", tmp_path / "here"))
    assert (counts, "1 earlier result" in log, sorted(os.listdir(tmp_path / "here"))) == (
        {"fixed": 2},
        True,
        ["a.jpg", "a.png"],
    )
    assert "cannot list s3://none" in start(environment, "s3://none").communicate()[1]


def test_any_fsspec_location_serves_and_no_source_is_replaced(command, tmp_path):
    memory = fsspec.filesystem("memory")
    memory.pipe("/shoot/sub/a.jpg", data := save(tmp_path / "a.jpg").read_bytes())
    for wanted in ("1 fixed", "1 skipped"):
        assert wanted in command("fix", "memory://shoot", "-r", "-o", "memory://shoot/out")[2]
    assert "its own source" in command("fix", "memory://shoot/sub", "-o", "memory://shoot/sub", "--overwrite")[2]
    assert command("fix", "a.jpg", "-o", "memory://shoot/b.png")[0] == 0
    assert memory.find("/shoot") == ["/shoot/b.png", "/shoot/out/sub/a.jpg", "/shoot/sub/a.jpg"]
    assert memory.cat_file("/shoot/sub/a.jpg") == data


def test_a_million_objects_are_listed_a_page_at_a_time(monkeypatch):
    pages = []

    def page(action, ContinuationToken=0, **query):
        pages.append(ContinuationToken)
        keys = [{"Key": f"in/{ContinuationToken + k}.jpg"} for k in range(1000)]
        return {"Contents": keys, "IsTruncated": len(pages) < 1000, "NextContinuationToken": ContinuationToken + 1000}

    bucket = SimpleNamespace(call_s3=page, isfile=lambda path: False)
    monkeypatch.setattr(places, "_remote", lambda location: (bucket, "card/in"))
    listed = errands(["s3://card/in"], None, True, lambda: None)
    tracemalloc.start()
    [last] = islice(listed, 20_499, 20_500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (last.source, len(pages), peak < 3e6) == ("s3://card/in/20499.jpg", 21, True)
