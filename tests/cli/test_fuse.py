import json
import os
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from batches import sidecar
from brackets import bracket, shoot
from PIL import Image
from scenes import gap, save, shown

import midtone


@pytest.fixture
def frames(tmp_path):
    return [
        shoot(tmp_path / f"{name}.jpg", "coffee", stops, k)
        for k, (name, stops) in enumerate({"a": 2, "b": -2, "c": 0}.items())
    ]


def groups(command, *arguments):
    status, out, _ = command("fuse", *arguments, "--dry-run", "--json")
    found = json.loads(out)
    assert status == 0
    names = sorted(sorted(Path(frame).stem for frame in each["frames"]) for each in found["results"])
    return names, sorted(Path(path).stem for path in found["singles"])


def test_the_result_has_the_middle_exposures_name_and_metadata(command, frames):
    status, out, log = command("fuse", "a.jpg", "b.jpg", "c.jpg", "--json")
    [result] = json.loads(out)["results"]
    assert (status, result["frames"], result["aligned"]) == (0, ["b.jpg", "c.jpg", "a.jpg"], [])
    assert "1 fused" in log
    assert Image.open("c-fused.jpg").getexif().get_ifd(0x8769) == Image.open("c.jpg").getexif().get_ifd(0x8769)
    assert gap(shown("c-fused.jpg"), midtone.fuse(map(shown, frames))).mean() < 3


def test_a_second_run_skips_and_does_not_take_its_result_as_a_frame(command, frames):
    command("fuse", "*.jpg")
    first = Path("c-fused.jpg").read_bytes()
    status, _, log = command("fuse", *sorted(os.listdir()))
    assert (status, "1 skipped" in log) == (0, True)
    assert command("fuse", ".", "--overwrite")[0] == 0
    assert (Path("c-fused.jpg").read_bytes(), len(os.listdir())) == (first, 4)


def test_a_frame_is_never_replaced(command, frames):
    before = frames[0].read_bytes()
    status, _, log = command("fuse", *frames, "-o", "a.jpg", "--overwrite")
    assert (status, "its own source" in log, frames[0].read_bytes()) == (1, True, before)


def test_other_formats_depths_and_orientation_tags_give_the_same_picture(tmp_path):
    dark, middle, bright = bracket(step=2)
    (exif := Image.Exif())[274] = 6
    sideways = save(tmp_path / "dark.PNG", np.rot90(dark), exif=exif)
    mistagged = save(tmp_path / "bright.webp", bright, exif=exif, lossless=True)
    tifffile.imwrite(tmp_path / "middle.tif", middle.astype(np.uint16) * 257)
    result = midtone.fuse_files([sideways, mistagged, tmp_path / "middle.tif"])
    fused = tifffile.imread(result.destination)
    assert (result.destination.name, fused.dtype) == ("middle-fused.tif", np.uint16)
    assert gap(fused / 257, midtone.fuse([dark, middle, bright])).max() < 3


def test_a_frame_in_another_profile_gives_the_same_colours(tmp_path):
    frames = bracket(step=2)
    paths = [save(tmp_path / f"{k}.png", frame) for k, frame in enumerate(frames)]
    wide = imagecodecs.cms_profile("adobergb")
    converted = imagecodecs.cms_transform(
        frames[2], imagecodecs.cms_profile("srgb"), wide, colorspace="rgb", outcolorspace="rgb"
    )
    save(paths[2], converted, icc_profile=wide)
    assert gap(shown(midtone.fuse_files(paths).destination), midtone.fuse(frames)).mean() < 1


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["a.jpg"], 2, "a.jpg is only one frame"),
        (["a.jpg", "./a.jpg"], 2, "a.jpg is named twice"),
        (["a.jpg", "none.jpg"], 1, "none.jpg: No such file"),
        (["a.jpg", "cut.jpg"], 1, "cut.jpg: this JPEG file is damaged"),
        (["a.jpg", "b.jpg", "cat.jpg"], 1, "cat.jpg is 226x150, but a.jpg is 300x200"),
        (["a.jpg", "b.jpg", "--method", "best"], 2, "no method or folder is called best"),
        (["a.jpg", "b.jpg", "--max-megapixels", "0.01"], 1, "the limit is 0.01 MP"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(command, frames, arguments, status, message):
    Path("cut.jpg").write_bytes(frames[1].read_bytes()[:4000])
    shoot(Path("cat.jpg"), "chelsea", 0)
    found, _, log = command("fuse", *arguments)
    assert (found, message in log, log.count("\n"), len(os.listdir())) == (status, True, 1, 5)


DAYS = {
    "seconds apart, over midnight": ([("coffee", 0, 50), ("coffee", -2, 62), ("coffee", 2, 75)], ["012"], ""),
    "twice in a row": ([("coffee", s, k) for k, s in enumerate([0, -2, 2, 0, -2, 2])], ["012", "345"], ""),
    "a test shot first": ([("coffee", 0, 0), ("coffee", -2, 6), ("coffee", 0, 6), ("coffee", 2, 7)], ["123"], "0"),
    "wide, then narrow": (
        [("coffee", s, t) for s, t in zip([-2, 0, 2, -1, 0, 1], [0, 0, 1, 9, 9, 10], strict=True)],
        ["012", "345"],
        "",
    ),
    "by thirds": ([("coffee", s, 0) for s in (0, -1 / 3, 1 / 3)], ["012"], ""),
    "a burst": ([("coffee", 0, k) for k in range(3)], [], "012"),
    "an hour later": ([("coffee", -2, 0), ("coffee", 0, 3600)], [], "01"),
    "a passing cloud": ([("coffee", 0, 0, 0), ("coffee", -1.5, 5, 0)], [], "01"),
    "another subject at once": ([("astronaut", -2, 0), ("immunohistochemistry", 0, 1)], [], "01"),
    "no metadata": (
        [("astronaut", -2), ("immunohistochemistry", 0), ("astronaut", 1), ("coffee", 0), ("immunohistochemistry", -2)],
        ["02", "14"],
        "3",
    ),
}


@pytest.mark.parametrize("day", DAYS)
def test_the_brackets_of_a_shoot_are_found(command, tmp_path, day):
    photos, brackets, singles = DAYS[day]
    for k, photo in enumerate(photos):
        shoot(tmp_path / f"day/{k}.JPG", *photo)
    assert groups(command, "day") == (list(map(list, brackets)), list(singles))
    assert len(os.listdir("day")) == len(photos)


def test_a_folder_is_fused_past_a_bad_file_and_its_singles_are_listed(command, tmp_path):
    for k, photo in enumerate([("coffee", -2, 0), ("coffee", 1, 1), ("chelsea", 0, 99)]):
        shoot(tmp_path / f"day/sub/{k}.jpg", *photo)
    Path("day/broken.jpg").write_text("no photo"), Path("day/notes.txt").write_text("nor this")
    status, _, log = command("fuse", "day", "-r", "-o", "out", "--format", "png")
    assert (status, [path.parent.name for path in Path("out").rglob("*-fused.png")]) == (1, ["sub"])
    assert all(
        part in log for part in ("broken.jpg: it is not a picture", "in no bracket: day/sub/2.jpg", "1 other file")
    )


def test_evaluate_scores_the_methods_on_brackets(tmp_path):
    for k, frame in enumerate(bracket(step=2)):
        save(tmp_path / f"scene/{k}.png", frame)
    ours, theirs = midtone.evaluate(tmp_path, ["swift", "mertens"]).scores
    assert 0.9 < theirs.mean["mef-ssim"] < ours.mean["mef-ssim"]


def card(folder, scene="coffee", second=0):
    return [shoot(Path(f"{folder}/{k}.jpg"), scene, stops, second + k, step=4) for k, stops in enumerate((-2, 0, 2))]


@pytest.mark.parametrize("path", ["{}", "{}/*.jpg"], ids=["shoot", "bracket"])
def test_a_fusion_is_done_only_for_its_own_frames_and_options(command, path):
    card("c1"), card("c2", "chelsea", 500)
    first, second = path.format("c1"), path.format("c2")
    command("fuse", first, "-o", "out")
    result = Path("out/1-fused.jpg").read_bytes()
    assert "1 skipped" in command("fuse", first, "-o", "out")[2]
    for arguments, cause in [
        ([second, "--overwrite"], "the result of another source"),
        ([first, "--strip"], "other options"),
        ([first, "--method", "mertens"], "other options"),
    ]:
        status, _, log = command("fuse", *arguments, "-o", "out")
        assert (status, cause in log, Path("out/1-fused.jpg").read_bytes()) == (1, True, result)
    shoot(Path("c1/2.jpg"), "coffee", 1.8, 2, step=4)
    assert "an earlier version" in command("fuse", first, "-o", "out")[2]
    assert "1 fused" in command("fuse", first, "-o", "out", "--overwrite")[2]


def test_a_shoot_spares_the_users_own_photo_and_other_programs_libraries(command):
    card("day"), card("day/Old.photoslibrary")
    own = shoot(Path("day/1-fused.jpg"), "astronaut", 0).read_bytes()
    status, _, log = command("fuse", "day", "-r", "--overwrite")
    assert (status, Path("day/1-fused.jpg").read_bytes(), len(os.listdir("day/Old.photoslibrary"))) == (1, own, 3)
    assert all(part in log for part in ("another source", "in no bracket: day/1-fused.jpg", "1 other program's folder"))


def test_a_fusion_gets_the_stars_of_its_middle_exposure(command):
    card("day")[1].with_suffix(".xmp").write_bytes(sidecar(4))
    command("fuse", "day")
    assert b"Rating" in Path("day/1-fused.jpg").read_bytes()


def test_a_shoot_whose_results_bear_no_mark_resumes(command):
    middle = card("day")[1]
    old = shoot(Path("day/1-fused.jpg"), "coffee", 0.5, 1, step=4)
    os.utime(old, ns=(0, middle.stat().st_mtime_ns))
    content = old.read_bytes()
    status, _, log = command("fuse", "day")
    assert (status, "1 skipped" in log, old.read_bytes(), len(os.listdir("day"))) == (0, True, content, 4)
