import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from io import BytesIO

import psutil
from clusters import RAY, free_ports, until
from scenes import dark, gap, good, save, shown

import midtone
from midtone.models.catalogue import BUNDLED


def start(environment, *arguments, cwd=None):
    command = [sys.executable, "-m", "midtone", "fix", "--json", *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | environment | RAY, stdout=-1, stderr=-1, text=True, cwd=cwd)


def finish(process):
    out, log = process.communicate(timeout=240)
    assert out, log
    return {status: count for status, count in json.loads(out)["summary"].items() if count}, log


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
        save(tmp_path / "in/b.png", good() * 0),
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
