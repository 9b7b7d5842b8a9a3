"""A batch never loses, leaks or silently skips a file, wherever it runs."""

import os
import re
import shutil
from pathlib import Path

import pytest
from batches import has_gps, opened, photo, sidecar
from fsspec.asyn import sync_wrapper

from midtone.batch import resemblance, worker
from midtone.media import storage

POSIX = pytest.mark.skipif(os.name != "posix", reason="needs links")


def test_a_second_card_with_the_same_name_never_costs_the_first_its_result(site):
    site.put("c1/IMG_0001.JPG", photo()), site.put("c2/IMG_0001.JPG", photo("astronaut"))
    site.fix("@c1", "-o", "@out")
    first = site.get("out/IMG_0001.JPG")
    for more in ([], ["--overwrite"]):
        run = site.fix("@c2", "-o", "@out", *more)
        assert (run.status, run.counts, site.get("out/IMG_0001.JPG")) == (1, {"failed": 1}, first)
        assert "IMG_0001.JPG is the result of another source" in run.log
        assert "--overwrite" not in run.log
    assert [row["status"] for row in site.fix("@c2", "@c1", "-o", "@out").results] == ["skipped", "failed"]


@pytest.mark.parametrize("more", [[], ["--strip"]])
def test_two_cards_at_one_mount_point_are_told_apart(site, more):
    site.put("card/IMG_0001.JPG", photo(taken="10:00:00"))
    site.fix("@card", "-o", "@out", *more)
    first = site.get("out/IMG_0001.JPG")
    site.put("card/IMG_0001.JPG", photo("astronaut", taken="11:00:00"))
    run = site.fix("@card", "-o", "@out", "--overwrite", *more)
    assert (run.counts, "another source" in run.log, site.get("out/IMG_0001.JPG")) == ({"failed": 1}, True, first)


@pytest.mark.parametrize("before", [[], ["--strength", "0"]], ids=["fixed", "copied"])
def test_a_result_with_its_place_does_not_pass_for_a_stripped_one(site, before):
    site.put("s/a.jpg", photo(gps=True))
    site.fix("@s", "-o", "@out", *before)
    run = site.fix("@s", "-o", "@out", "--strip", *before)
    assert (run.status, run.counts, "options" in run.log, has_gps(site.get("out/a.jpg"))) == (
        1,
        {"failed": 1},
        True,
        True,
    )
    assert site.fix("@s", "-o", "@out", "--strip", "--overwrite", *before).status == 0
    assert not has_gps(site.get("out/a.jpg"))
    assert site.fix("@s", "-o", "@out", "--strip", *before).counts == {"skipped": 1}


def test_a_plain_copy_does_not_pass_for_a_correction(site):
    site.put("s/a.jpg", photo())
    assert site.fix("@s", "-o", "@out", "--strength", "0").counts == {"unchanged": 1}
    assert site.fix("@s", "-o", "@out", "--strength", "0").counts == {"skipped": 1}
    assert site.fix("@s", "-o", "@out").counts == {"failed": 1}


@pytest.mark.parametrize(
    "option", [["--exposure", "1"], ["--denoise", "0"], ["--quality", "70"], ["--model", "swift-bold"], ["--sequence"]]
)
def test_other_options_are_not_done(folder, option):
    folder.put("a.jpg", photo())
    folder.fix("@a.jpg")
    assert "made with other options" in folder.fix("@a.jpg", *option).log
    assert folder.fix("@a.jpg", *option, "--overwrite").counts == {"fixed": 1}
    assert folder.fix("@a.jpg", *option, "--max-megapixels", "9").counts == {"skipped": 1}


@pytest.mark.parametrize("output", [[], ["-o", "@out"]], ids=["beside", "folder"])
def test_an_edited_source_fails_and_is_redone_under_overwrite(site, output):
    site.put("s/a.jpg", photo())
    site.fix("@s", *output)
    edited = site.put("s/a.jpg", photo("astronaut"))
    run = site.fix("@s", *output)
    assert (run.counts, "an earlier version of this source; --overwrite" in run.log) == ({"failed": 1}, True)
    assert site.fix("@s", *output, "--overwrite").counts == {"fixed": 1}
    assert opened(site.get("out/a.jpg" if output else "s/a-fixed.jpg")).size == opened(edited).size


@pytest.mark.parametrize("path", ["@s", "@s/*.JPG", "@s/IMG.JPG"])
def test_a_sidecar_reaches_the_result_and_a_new_one_outdates_it(site, path):
    site.put("s/IMG.JPG", photo()), site.put("s/IMG.xmp", sidecar(1)), site.put("s/IMG.JPG.XMP", sidecar(3))
    assert [site.fix(path, "-o", "@out/").counts for _ in range(2)] == [{"fixed": 1}, {"skipped": 1}]
    assert re.search(rb'Rating(="|>)3', site.get("out/IMG.JPG"))
    site.put("s/IMG.JPG.XMP", sidecar(5))
    assert "another sidecar" in site.fix(path, "-o", "@out/").log


def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(folder):
    content = bytearray(folder.put("a.bmp", photo("coffee", "BMP") + bytes(500_000)))
    folder.fix("@a.bmp")
    before, content[100_000] = os.stat("a.bmp"), 1
    folder.put("a.bmp", bytes(content))
    os.utime("a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert folder.fix("@a.bmp").counts == {"failed": 1}


def test_a_result_that_the_user_has_edited_counts_as_done_and_is_never_replaced(site):
    site.put("s/a.jpg", photo())
    site.fix("@s", "-o", "@out")
    edited = site.put("out/a.jpg", site.get("out/a.jpg").replace(b"\xff\xdb", b"\xff\xfe\0\6mine\xff\xdb", 1))
    assert site.fix("@s", "-o", "@out").counts == {"skipped": 1}
    assert "has been edited" in site.fix("@s", "-o", "@out", "--overwrite").log
    assert site.get("out/a.jpg") == edited


@pytest.mark.parametrize("paths", [["@bike.jpg", "@bike-fixed.jpg"], ["@"]], ids=["named", "folder"])
def test_the_users_own_photo_is_not_taken_for_a_result_by_its_name(site, paths):
    site.put("bike.jpg", photo())
    own = site.put("bike-fixed.jpg", photo("astronaut"))
    run = site.fix(*paths, "--overwrite")
    assert (run.status, run.counts, site.get("bike-fixed.jpg")) == (1, {"fixed": 1, "failed": 1}, own)
    assert site.names() == ["bike-fixed-fixed.jpg", "bike-fixed.jpg", "bike.jpg"]


@pytest.mark.parametrize("scene", ["astronaut", "coffee"], ids=["another photo", "their own edit"])
def test_the_users_own_photo_survives_where_it_is_no_source(site, scene):
    site.put("bike.jpg", photo())
    own = site.put("bike-fixed.jpg", photo(scene, stops=0))
    if "://" not in site.root:
        os.utime("bike.jpg", (1e9, 1e9))
    assert (site.fix("@bike.jpg", "--overwrite").counts, site.get("bike-fixed.jpg")) == ({"failed": 1}, own)


def test_results_beside_their_sources_are_passed_over_and_redone(site):
    site.put("a.jpg", photo()), site.put("b.png", photo("astronaut", "PNG"))
    site.fix("@")
    run = site.fix("@")
    assert (run.counts, "2 earlier results passed over" in run.log) == ({"skipped": 2}, True)
    assert site.fix(*(f"@{name}" for name in site.names()), "--overwrite", "--exposure", "1").counts == {"fixed": 2}
    assert site.names() == ["a-fixed.jpg", "a.jpg", "b-fixed.png", "b.png"]


@POSIX
@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("ours", [False, True], ids=["originals", "results"])
def test_no_source_is_replaced_under_another_name(disk, tmp_path, link, ours):
    disk.put("in/a.jpg", photo()), disk.put("in/b.jpg", photo("astronaut"))
    disk.fix("@in", "-o", "@out") if ours else shutil.copytree("in", "out")
    kept = [disk.get("out/a.jpg"), disk.get("out/b.jpg")]
    for name, other in ("ab", "ba"):
        os.remove(f"in/{name}.jpg"), link(tmp_path / f"out/{other}.jpg", f"in/{name}.jpg")
    run = disk.fix("@in", "-o", "@out", "--overwrite")
    assert (run.counts, [disk.get("out/a.jpg"), disk.get("out/b.jpg")]) == ({"failed": 2}, kept)
    assert "another source under the name" in run.log


def test_no_source_is_replaced_by_one_that_is_listed_before_it(site):
    site.put("a/x.jpg", photo())
    kept = site.put("b/x.jpg", photo("astronaut"))
    assert (site.fix("@a", "@b", "-o", "@b", "--overwrite").counts, site.get("b/x.jpg")) == ({"failed": 2}, kept)


def test_of_two_sources_with_one_destination_the_second_always_fails(site):
    site.put("a/x.jpg", photo()), site.put("b/x.jpg", photo("astronaut"))
    for done in ("fixed", "skipped"):
        run = site.fix("@a", "@b", "@a/x.jpg", "-o", "@out")
        assert ([row["status"] for row in run.results], "already the result of" in run.log) == ([done, "failed"], True)


@pytest.mark.parametrize("paths", [["@Pictures", "-r"], ["@Pictures/**/*.jpg"]], ids=["folder", "pattern"])
def test_other_programs_libraries_are_passed_over_and_counted(site, paths):
    libraries = ["Photos Library.photoslibrary/originals/0", "LR/Cat Previews.lrdata", "Tool.APP/Contents", "@eaDir"]
    names = sorted(["a.jpg", *(f"{library}/{name}.jpg" for library in libraries for name in "xy")])
    for name in names:
        site.put(f"Pictures/{name}", photo())
    run = site.fix(*paths)
    assert (site.names("Pictures"), "4 other program's folders" in run.log) == (sorted([*names, "a-fixed.jpg"]), True)


def test_a_library_is_entered_only_if_it_is_the_one_path(folder):
    folder.put("a.jpg", photo()), folder.put("Old.photoslibrary/x.jpg", photo())
    assert folder.fix("@a.jpg", "@Old.photoslibrary", "-o", "@out").counts == {"fixed": 1}
    assert folder.fix("@Old.photoslibrary", "-o", "@out").results[0]["destination"].endswith("x.jpg")


def test_a_missing_file_fails_by_name(site):
    site.put("a.jpg", photo())
    run = site.fix("@a.jpg", "@gone.jpg", "-o", "@out")
    assert (run.status, run.counts) == (1, {"fixed": 1, "failed": 1})
    assert "gone.jpg: " in run.log
    assert "no such file" in run.log.lower()


@pytest.fixture
def refuse(bucket, monkeypatch):
    """Have the store answer 403 for a name, as s3fs translates it."""

    def start(name):
        async def refusing(self, method, *arguments, **options):
            if f"s3://card/{options.get('Key')}" == f"{bucket.root}/{name}":
                raise PermissionError("Forbidden")
            return await call(self, method, *arguments, **options)

        call = (kind := type(bucket.system))._call_s3
        monkeypatch.setattr(kind, "_call_s3", refusing), monkeypatch.setattr(kind, "call_s3", sync_wrapper(refusing))

    return start


def test_a_folder_is_listed_where_only_what_is_in_it_may_be_read(bucket, refuse):
    bucket.put("in/a.jpg", photo()), refuse("in")
    assert bucket.fix("@in", "-o", "@out").counts == {"fixed": 1}


@pytest.mark.parametrize("paths", [["@a.jpg", "@secret.jpg"], ["@"]], ids=["named", "listed"])
def test_an_object_that_is_refused_fails_by_name(bucket, refuse, paths):
    bucket.put("a.jpg", photo()), bucket.put("secret.jpg", photo()), refuse("secret.jpg")
    run = bucket.fix(*paths, "-o", "@out")
    assert (run.status, run.counts) == (1, {"fixed": 1, "failed": 1})
    assert ("secret.jpg: it cannot be" in run.log, "Forbidden" in run.log) == (True, True)


@pytest.mark.parametrize("path", ["@Trip [2024]/", "@Trip [2024]/*.jpg", "@Trip [2024]/a [1].jpg", "@T*/[ab]*"])
def test_brackets_in_a_name_that_exists_are_no_pattern(site, path):
    site.put("Trip [2024]/a [1].jpg", photo())
    assert site.fix(path, "-o", "@out/").counts == {"fixed": 1}


def test_files_are_chosen_by_content_and_the_others_are_named_by_extension(site):
    for name in ("notes.txt", "b.TXT", "c.psd", "README", "a.aae", ".DS_Store"):
        site.put(f"in/{name}", b"no photo")
    site.put("in/scan", photo()), site.put("in/wrong.png", photo()), site.put("in/broken.jpg", b"no photo")
    run = site.fix("@in", "-o", "@out")
    assert (run.counts, site.names("out")) == ({"fixed": 2, "failed": 1}, ["scan.jpg", "wrong.jpg"])
    assert all(part in run.log for part in ("4 other files passed over (2 .txt", "1 .psd", "1 without an extension"))
    assert site.fix("@in", "-o", "@out").counts == {"skipped": 2, "failed": 1}


@pytest.mark.parametrize("paths", [["@**/*.jpg"], ["@*", "-r"], ["@", "-r"]])
def test_a_batch_does_not_enter_its_own_output_folder(site, paths):
    site.put("day/a.jpg", photo())
    assert [site.fix(*paths, "-o", "@out").counts for _ in range(2)] == [{"fixed": 1}, {"skipped": 1}]
    assert site.names() == ["day/a.jpg", "out/day/a.jpg"]


def test_results_in_a_bucket_have_their_content_type(bucket):
    bucket.put("in/a.JPG", photo()), bucket.put("in/b.webp", photo(format="WEBP"))
    bucket.fix("@in", "-o", "@out")
    types = [bucket.system.info(f"{bucket.root}/out/{name}")["ContentType"] for name in ("a.JPG", "b.webp")]
    assert types == ["image/jpeg", "image/webp"]


@pytest.fixture
def forbid_decoding(monkeypatch):
    def forbid():
        for module, name in ((worker, "_correct"), (resemblance, "_thumbnail"), (resemblance, "glance")):
            monkeypatch.setattr(module, name, lambda *arguments: pytest.fail("a file was decoded"))

    return forbid


def finished(site, *output):
    """A corrected photo, and a frame of one grey, which needs no correction."""
    site.put("in/a.jpg", photo()), site.put("in/black.png", photo(format="PNG", stops=-99))
    assert site.fix("@in", *output).counts == {"fixed": 1, "unchanged": 1}


@pytest.mark.parametrize("output", [[], ["-o", "@out"]], ids=["beside", "folder"])
@pytest.mark.parametrize("copied", [False, True], ids=["in place", "copied"])
def test_a_second_run_decodes_nothing(folder, forbid_decoding, monkeypatch, output, copied):
    finished(folder, *output)
    if copied:  # to a disk that keeps times but no attributes, from sources that are then moved
        for path in [path for path in Path().rglob("*") if path.is_file()]:
            content, time = path.read_bytes(), path.stat().st_mtime_ns
            path.unlink(), path.write_bytes(content), os.utime(path, ns=(time, time))
        os.utime("in/a.jpg", (1e9, 1e9))
        os.rename("in", "moved")
    forbid_decoding()
    assert folder.fix("@moved" if copied else "@in", *output).counts == {"skipped": 2}


@pytest.mark.parametrize("output", [[], ["-o", "@out"], ["-o", "here"]], ids=["beside", "bucket", "disk"])
def test_a_second_run_over_a_bucket_fetches_nothing(bucket, monkeypatch, output):
    finished(bucket, *output)
    if "here" in output and not storage.info("here/a.jpg").label:
        pytest.skip("this disk keeps no extended attributes")
    monkeypatch.setattr(storage, "fetched", lambda *arguments: pytest.fail("a file was fetched"))
    assert bucket.fix("@in", *output).counts == {"skipped": 2}


def test_a_second_run_on_a_cluster_skips_everything(ray_folder):
    finished(ray_folder, "-o", "@out")
    written = [path.stat().st_ino for path in sorted(Path("out").iterdir())]
    assert ray_folder.fix("@in", "-o", "@out").counts == {"skipped": 2}
    assert [path.stat().st_ino for path in sorted(Path("out").iterdir())] == written


def unmarked(site, source, result, content):
    """A result as version 0.1.0 wrote it: with no mark, and on a disk with its source's time."""
    site.put(result, content)
    if "://" not in site.root:
        os.utime(result, ns=(0, os.stat(source).st_mtime_ns))
    return content


@pytest.mark.parametrize(
    ("output", "results"),
    [([], ["in/a-fixed.jpg", "in/b-fixed.jpg"]), (["-o", "@out"], ["out/a.jpg", "out/b.jpg"])],
    ids=["beside", "folder"],
)
def test_a_batch_whose_results_bear_no_mark_resumes(site, output, results):
    site.put("in/b.xmp", sidecar(5))
    site.put("in/a.jpg", photo()), site.put("in/c.jpg", photo("chelsea"))
    copy = site.put("in/b.jpg", photo("astronaut"))  # which that version left as it was
    old = [unmarked(site, "in/a.jpg", results[0], photo(stops=0)), unmarked(site, "in/b.jpg", results[1], copy)]
    run = site.fix("@in", *output, "--strength", "0.8")
    assert (run.status, run.counts, "2 skipped files: its result bears no mark" in run.log) == (
        0,
        {"fixed": 1, "skipped": 2},
        True,
    )
    assert (len(site.names()), list(map(site.get, results))) == (7, old)


def test_a_result_without_a_mark_is_still_checked_for_its_source_and_its_place(site):
    site.put("c1/a.jpg", photo(gps=True)), site.put("c2/a.jpg", photo("astronaut"))
    old = unmarked(site, "c1/a.jpg", "out/a.jpg", photo(stops=0, gps=True))
    if "://" not in site.root:
        shutil.copystat("c1/a.jpg", "c2/a.jpg")
    assert site.fix("@c2", "-o", "@out", "--overwrite").counts == {"failed": 1}
    run = site.fix("@c1", "-o", "@out", "--strip")
    assert (run.counts, "still has its metadata" in run.log, site.get("out/a.jpg")) == ({"failed": 1}, True, old)
    assert site.fix("@c1", "-o", "@out", "--strip", "--overwrite").counts == {"fixed": 1}


def test_a_cameras_result_without_a_mark_is_known_without_decoding(folder, forbid_decoding):
    folder.put("a.jpg", photo(taken="10:00:00"))
    unmarked(folder, "a.jpg", "a-fixed.jpg", photo(taken="10:00:00", stops=0))
    forbid_decoding()
    assert folder.fix("@").counts == {"skipped": 1}


def test_a_sequence_resumes_with_the_looks_that_it_would_have_had(folder):
    for k in range(4):
        folder.put(f"{k}.jpg", photo(stops=-3.5 + k / 4))
    folder.fix("@", "--sequence")
    last = folder.get("2-fixed.jpg")
    os.remove("2-fixed.jpg")
    assert (folder.fix("@", "--sequence").counts, folder.get("2-fixed.jpg")) == ({"fixed": 1, "skipped": 3}, last)
