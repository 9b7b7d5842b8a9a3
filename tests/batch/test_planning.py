import ntpath
import os
import tracemalloc
from collections import Counter
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import fsspec
import pytest
from batches import photo
from hypothesis import given
from hypothesis import strategies as st

from midtone.batch.naming import Output
from midtone.batch.planning import Plan
from midtone.batch.sources import expand
from midtone.media import storage
from midtone.media.catalogue import JPEG


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_planning_a_folder_takes_no_more_memory_for_more_files(tmp_path):
    def planned(count):
        (folder := tmp_path / str(count)).mkdir()
        for k in range(count):
            (folder / f"{k}.jpg").write_bytes(b"\xff\xd8\xff")
        with closing(Plan([str(folder)], Output(), False, True)) as plan:
            return sum(1 for _ in plan)

    planned(1)
    (few, little), (many, more) = peak_of(lambda: planned(200)), peak_of(lambda: planned(1500))
    assert (few, many, more - little < 50_000) == (200, 1500, True)


def test_the_first_of_a_million_objects_starts_before_the_rest_are_listed(monkeypatch):
    pages = []

    def page(action, ContinuationToken=0, **query):
        pages.append(ContinuationToken)
        keys = [{"Key": f"{ContinuationToken + k:07}.jpg"} for k in range(1000)]
        return {"Contents": keys, "IsTruncated": len(pages) < 1000, "NextContinuationToken": ContinuationToken + 1000}

    monkeypatch.setattr(storage, "_remote", lambda location: (SimpleNamespace(call_s3=page), "card"))
    with closing(Plan(["s3://card"], Output(), True, False)) as plan:
        [job] = islice(plan, 1499, 1500)
    assert (job.source, job.destination, len(pages)) == ("s3://card/0001499.jpg", "s3://card/0001499-fixed.jpg", 12)


NAMES = st.sampled_from(["a", "b", "ab"])


@given(
    st.sets(st.tuples(st.lists(NAMES, max_size=3).map(tuple), NAMES), max_size=8),
    st.lists(st.sampled_from(["a", "*", "**", "?b", "[ab]"]), max_size=3),
)
def test_a_pattern_matches_what_pathlibs_does(files, folders):
    with TemporaryDirectory() as root:
        for above, name in files:
            Path(root, *above).mkdir(parents=True, exist_ok=True)
            Path(root, *above, f"{name}.jpg").touch()
        pattern = "/".join([*folders, "a*.jpg"])
        found = [
            source.location for _, source in expand([f"{root}/{pattern}"], False, None, Counter()) if not source.error
        ]
        assert sorted(found) == sorted(set(map(str, Path(root).glob(pattern))))


def test_a_result_of_a_photo_at_the_root_of_a_drive_stays_there(monkeypatch):
    monkeypatch.setattr(storage, "os", SimpleNamespace(path=ntpath, curdir="."))
    assert Output().destination("E:\\a.jpg", JPEG)[0] == "E:\\a-fixed.jpg"
    assert storage.join(*storage.split("E:\\a.jpg")) == "E:\\a.jpg"


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_link_to_a_folder_is_counted_and_not_followed(folder):
    folder.put("in/a.jpg", photo())
    os.symlink(".", "in/loop")
    for paths in (["@in", "-r"], ["@in/**/*.jpg"]):
        run = folder.fix(*paths, "-o", "@out")
        assert (len(run.results), "1 linked folder passed over" in run.log) == (1, True)


def test_any_fsspec_location_serves_and_no_source_is_replaced(command, tmp_path):
    memory = fsspec.filesystem("memory")
    memory.pipe("/shoot/sub/a.jpg", data := photo())
    Path("a.jpg").write_bytes(data)
    for wanted in ("1 fixed", "1 skipped"):
        assert wanted in command("fix", "memory://shoot", "-r", "-o", "memory://shoot/out")[2]
    assert "its own source" in command("fix", "memory://shoot/sub", "-o", "memory://shoot/sub", "--overwrite")[2]
    assert "its own source" in command("fix", "a.jpg", "-o", f"file://{tmp_path}", "--overwrite")[2]
    assert command("fix", "a.jpg", "-o", "memory://shoot/b.png")[0] == 0
    assert memory.find("/shoot") == ["/shoot/b.png", "/shoot/out/sub/a.jpg", "/shoot/sub/a.jpg"]
    assert memory.cat_file("/shoot/sub/a.jpg") == data
