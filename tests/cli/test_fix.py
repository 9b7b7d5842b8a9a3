import errno
import json
import os
import signal
import struct
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np
import pytest
from batches import sidecar
from PIL import Image
from scenes import dark, save, shown

import midtone
from midtone import extras, limits
from midtone.media import storage
from midtone.media.formats import jpeg, png_chunks

POSIX = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def files(folder="."):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_the_result_appears_beside_its_source_with_its_time(command):
    os.utime(save(Path("a.jpg")), (1e9, 1e9))
    status, output, error = command("fix", "a.jpg")
    assert (status, output, files()) == (0, "", ["a-fixed.jpg", "a.jpg"])
    assert "1 fixed" in error
    assert shown("a-fixed.jpg").mean() > 1.5 * dark().mean()
    assert Path("a-fixed.jpg").stat().st_mtime == 1e9


@POSIX
def test_a_private_photo_gives_a_private_result(command):
    save(Path("a.jpg")).chmod(0o600)
    command("fix", "a.jpg")
    assert Path("a-fixed.jpg").stat().st_mode & 0o077 == 0


def test_an_output_folder_keeps_names_and_sub_folders(command):
    save(Path("in/a.jpg")), save(Path("in/day/b.png"))
    command("fix", "in", "-o", "flat")
    command("fix", "in", "-o", "deep", "--recursive")
    command("fix", "in/**/*.png", "-o", "matched")
    assert (files("flat"), files("deep"), files("matched")) == (["a.jpg"], ["a.jpg", "day/b.png"], ["day/b.png"])


@pytest.mark.parametrize(
    "arguments",
    [["."], ["*.jpg"], [".", "-r", "-o", "out"], ["**/*.jpg", "-o", "out"], ["SHELL"], ["SHELL", "-o", "out"]],
)
def test_a_second_run_does_only_what_is_missing(command, arguments):
    def run():
        expanded = [name for each in arguments for name in (files() if each == "SHELL" else [each])]
        status, output, error = command("fix", *expanded, "--json")
        assert status == 0
        return json.loads(output)["summary"], error

    save(Path("a.jpg")), save(Path("b.jpg"))
    run()
    save(Path("c.jpg"))
    summary, error = run()
    assert summary == {"fixed": 1, "unchanged": 0, "skipped": 2, "failed": 0}
    assert "--overwrite" in error
    assert len(files()) == 6


def test_a_photo_whose_own_name_ends_in_fixed_is_fixed(command):
    save(Path("bike-fixed.jpg"))
    command("fix", ".")
    assert files() == ["bike-fixed-fixed.jpg", "bike-fixed.jpg"]


def test_nothing_is_replaced_without_overwrite(command):
    save(Path("a.jpg")), Path("b.jpg").write_bytes(b"mine")
    command("fix", "a.jpg", "-o", "b.jpg")
    with pytest.raises(midtone.MidtoneError, match="exists"):
        midtone.fix_file("a.jpg", "b.jpg")
    assert Path("b.jpg").read_bytes() == b"mine"
    command("fix", "a.jpg", "-o", "b.jpg", "--overwrite")
    assert shown("b.jpg").shape == dark().shape


@pytest.mark.parametrize("links", [True, False])
def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path, monkeypatch, links):
    def no_links(*paths):
        raise PermissionError

    if not links:
        monkeypatch.setattr(os, "link", no_links)
    with pytest.raises(midtone.MidtoneError, match="exists"), storage.commit(tmp_path / "a"):
        (tmp_path / "a").write_bytes(b"theirs")
    with storage.commit(tmp_path / "b") as file:
        file.write(b"ours")
    assert [(path.name, path.read_bytes()) for path in sorted(tmp_path.iterdir())] == [("a", b"theirs"), ("b", b"ours")]


@POSIX
@pytest.mark.parametrize("output", ["a.jpg", ".", "link.jpg", "hard.jpg"])
def test_a_source_is_never_replaced(command, output):
    original = save(Path("a.jpg")).read_bytes()
    os.symlink("a.jpg", "link.jpg"), os.link("a.jpg", "hard.jpg")
    status, _, error = command("fix", "a.jpg", "-o", output, "--overwrite")
    assert (status, error.count("\n"), Path("a.jpg").read_bytes()) == (1, 1, original)
    assert "own source" in error


def test_a_result_never_replaces_another_source(command):
    save(Path("a/x.jpg"))
    original = save(Path("b/x.jpg"), dark("astronaut")).read_bytes()
    assert command("fix", "a", "b", "-o", "b", "--overwrite")[0] == 1
    assert Path("b/x.jpg").read_bytes() == original


@pytest.mark.parametrize("more", [[], ["--overwrite"]])
def test_two_sources_with_one_destination_are_named(command, more):
    save(Path("a/x.jpg")), save(Path("b/x.jpg"), dark("astronaut"))
    status, _, error = command("fix", "a/x.jpg", "b/x.jpg", "-o", "out", *more)
    assert status == 1
    assert f"is already the result of {Path('a/x.jpg')}" in error
    assert shown("out/x.jpg").shape == dark().shape


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"", "empty"), (b"dear diary", "not a picture"), ("half", "damaged or cut short")],
)
def test_a_bad_file_gets_one_line_and_the_rest_go_on(command, content, cause):
    whole = save(Path("good.jpg")).read_bytes()
    if content is not None:
        Path("bad.jpg").write_bytes(whole[: len(whole) // 2] if content == "half" else content)
    status, _, error = command("fix", "bad.jpg")
    assert (status, error.count("\n")) == (1, 1)
    assert error.startswith("bad.jpg: ")
    assert cause in error
    status, output, _ = command("fix", "bad.jpg", "good.jpg", "-o", "out", "--json")
    assert (status, files("out")) == (1, ["good.jpg"])
    assert [row["status"] for row in json.loads(output)["results"]] == ["failed", "fixed"]
    with pytest.raises(midtone.MidtoneError, match=f"bad.jpg.*{cause}"):
        midtone.fix_file("bad.jpg")


def test_a_file_that_needs_a_missing_extra_does_not_stop_the_rest(command, monkeypatch):
    save(Path("in/b.jpg")), Path("in/a.jxl").write_bytes(b"\xff\x0a" + bytes(20))
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    status, _, error = command("fix", "in", "-o", "out")
    assert (status, files("out")) == (1, ["b.jpg"])
    assert "a.jxl: JPEG XL needs the jxl extra" in error


def test_an_unwritable_folder_gets_one_line(command):
    save(Path("a.jpg")), Path("wall").touch()
    status, _, error = command("fix", "a.jpg", "-o", "wall/out/")
    assert (status, error.count("\n")) == (1, 1)
    assert "cannot write" in error


def test_a_full_disk_leaves_the_old_result_and_no_scraps(command, monkeypatch):
    def fill_disk(picture, file, quality):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    save(Path("a.jpg")), Path("a-fixed.jpg").write_bytes(b"old")
    monkeypatch.setattr(jpeg, "write", fill_disk)
    status, _, error = command("fix", "a.jpg", "--overwrite")
    assert (status, error.count("\n"), files()) == (1, 1, ["a-fixed.jpg", "a.jpg"])
    assert "No space left" in error
    assert Path("a-fixed.jpg").read_bytes() == b"old"


@POSIX
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("count", [150, 250], ids=["threads", "processes"])
def test_an_interruption_leaves_only_whole_results(tmp_path, stop, count):
    photo = save(tmp_path / "in/0.jpg", np.tile(dark(step=1), (3, 3, 1))).read_bytes()
    for number in range(1, count):
        (tmp_path / f"in/{number}.jpg").write_bytes(photo)
    arguments = [sys.executable, "-m", "midtone", "fix", "in", "-o", "out"]
    process = subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not any((tmp_path / "out").glob("*.jpg")):
        time.sleep(0.02)
    process.send_signal(getattr(signal, stop))
    error = process.communicate(timeout=60)[1]
    assert (process.returncode, error.count("\n")) == (130, 1)
    assert 0 < len(files(tmp_path / "out")) < count
    assert all(shown(path).shape == (1200, 1800, 3) for path in (tmp_path / "out").iterdir())


def test_an_oversized_picture_is_refused_from_its_header(command):
    header = png_chunks.pack(b"IHDR", struct.pack(">IIBB3x", 30000, 20000, 8, 2))
    Path("huge.png").write_bytes(png_chunks.SIGNATURE + header + png_chunks.pack(b"IEND", b""))
    status, _, error = command("fix", "huge.png")
    assert status == 1
    assert "600 megapixels, and the limit is 500 MP" in error


def test_photos_larger_than_the_batch_budget_still_all_run(command, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_PIXELS", 10)
    for name in "abcde":
        save(Path(f"in/{name}.jpg"))
    assert (command("fix", "in", "-o", "out")[0], len(files("out"))) == (0, 5)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--strength", "2"],
        ["--denoise", "-1"],
        ["--quality", "0"],
        ["--strength", "much"],
        ["--format", "doc"],
        ["--model", "none"],
        ["-o", "b.doc"],
        ["-o", "b.png", "--format", "jpg"],
        ["a.jpg", "-o", "b.jpg"],
        ["--louder"],
    ],
)
def test_wrong_usage_gets_one_line_and_status_2(command, arguments):
    save(Path("a.jpg"))
    status, _, error = command("fix", "a.jpg", *arguments)
    assert (status, error.count("\n"), files()) == (2, 1, ["a.jpg"])


def test_a_photo_that_needs_no_visible_change_is_copied(command):
    source = save(Path("a.jpg"), exif=Image.Exif())
    _, _, error = command("fix", "a.jpg", "--strength", "0.003")
    assert Path("a-fixed.jpg").read_bytes() == source.read_bytes()
    assert "1 unchanged" in error
    command("fix", "a.jpg", "--strength", "0.003", "--format", "png")
    assert np.array_equal(shown("a-fixed.png"), shown("a.jpg"))


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("A.JPG", "A-fixed.JPG"),
        ("a.png", "a-fixed.jpg"),
        ("a", "a-fixed.jpg"),
        ("IMG.2024", "IMG.2024-fixed.jpg"),
        ("été à Paris.jpeg", "été à Paris-fixed.jpeg"),
        ("a [1] (2).jpg", "a [1] (2)-fixed.jpg"),
        ("-old.jpg", "-old-fixed.jpg"),
        ("--help.jpg", "--help-fixed.jpg"),
    ],
)
def test_an_odd_name_gives_the_same_result_as_a_clean_one(command, name, result):
    expected = midtone.fix_file(save(Path("clean/a.jpg"))).destination.read_bytes()
    save(Path(name), format="JPEG")
    assert command("fix", name)[0] == 0
    assert Path(result).read_bytes() == expected
    assert command("fix", ".", "-o", "out")[0] == 0
    assert len(files("out")) == 1


def test_a_pattern_works_inside_a_folder_with_brackets(command):
    save(Path("Trip [2024]/a.jpg"))
    command("fix", "Trip [2024]/*.jpg", "-o", "out")
    assert files("out") == ["a.jpg"]


def test_sidecars_and_system_files_are_passed_over_quietly(command):
    save(Path("in/a.jpg")), save(Path("in/clip.THM"), format="JPEG")
    Path("in/a.xmp").write_bytes(sidecar(3))
    for name in ("._a.jpg", "Thumbs.db", ".DS_Store"):
        Path("in", name).write_bytes(b"\0\5\x16\7")
    status, _, error = command("fix", "in", "-r", "-o", "out")
    assert (status, files("out")) == (0, ["a.jpg"])
    assert error.startswith("1 fixed in")


@POSIX
def test_control_characters_in_a_name_stay_text(command):
    _, _, error = command("fix", "a\x1b[2J\n.jpg")
    assert "\x1b" not in error
    assert error.count("\n") == 1


@pytest.mark.parametrize(
    "shortage",
    [MemoryError(), RuntimeError("can't start new thread"), cv2.error("Failed to allocate 9 bytes"), OSError(12, "")],
    ids=repr,
)
@pytest.mark.parametrize("arguments", [("fix", "a.jpg"), ("fuse", "a.jpg", "b.jpg")], ids=lambda each: each[0])
def test_a_lack_of_memory_is_named_and_not_blamed_on_the_file(command, monkeypatch, shortage, arguments):
    def starved(*arguments, **options):
        raise shortage

    save(Path("a.jpg")), save(Path("b.jpg"))
    monkeypatch.setattr("simplejpeg.decode_jpeg", starved)
    status, _, error = command(*arguments)
    assert status == 1
    assert error.endswith(": there is not enough memory for it\n")
    assert sorted(os.listdir()) == ["a.jpg", "b.jpg"]


def test_the_version_is_printed(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        command("--version")
    assert capsys.readouterr().out == f"midtone {version('midtone')}\n"
