"""A result is known by its mark, in every format, and what is reported of it is true."""

import os
import subprocess
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from batches import photo
from clips import ffmpeg, image_statistics, needs_ffmpeg, save_clip, watched
from PIL import Image
from samples import EXTENSIONS, read, write_dng
from scenes import dark, exiftool, good, needs_exiftool, save, shown

import midtone
from midtone.batch import provenance
from midtone.media import mark
from midtone.media.catalogue import JPEG

CLIPS = {"mp4": {}, "mov": {}, "mkv": {}, "webm": {"codec": "libvpx"}, "avi": {}}
MARK = mark.Mark(b"12345678", 7, b"abcdefgh", b"ab", True)


@pytest.mark.parametrize("extension", [*EXTENSIONS, *CLIPS])
def test_a_stripped_and_renamed_result_gets_no_second_correction(tmp_path, extension):
    if extension in CLIPS:
        source, pixels = save_clip(tmp_path / f"holiday.{extension}", **CLIPS[extension]), watched
    else:
        source, pixels = save(tmp_path / "holiday.png", dark(step=4)), read
    result = midtone.fix_file(source, tmp_path / "out", format=extension, strip=True, strength=0.4).destination
    content = result.read_bytes()
    assert (b"holiday" in content, pixels(result).mean() > pixels(source).mean()) == (False, True)
    second = midtone.fix_file(result.rename(tmp_path / f"renamed.{extension}"))
    assert (second.status, second.destination.read_bytes()) == ("unchanged", content)
    assert "no second automatic correction" in second.notes[0]


@needs_ffmpeg
@needs_exiftool
@pytest.mark.parametrize("extension", CLIPS)
def test_other_programs_find_nothing_wrong_with_a_marked_clip(tmp_path, extension):
    result = midtone.fix_file(save_clip(tmp_path / f"a.{extension}", **CLIPS[extension])).destination
    played = subprocess.run(["ffmpeg", "-v", "warning", "-i", result, "-f", "null", "-"], capture_output=True)
    assert (played.stderr, exiftool("-validate", "-s3", result).strip()) == (b"", b"OK")


def test_a_marked_bmp_states_its_true_size(tmp_path):
    content = midtone.fix_file(save(tmp_path / "a.bmp")).destination.read_bytes()
    assert int.from_bytes(content[2:6], "little") == len(content)


def test_adjustments_apply_to_a_result_and_again_gives_it_a_second_pass(tmp_path):
    first = midtone.fix_file(save(tmp_path / "a.jpg"), strength=0.3).destination
    brighter = midtone.fix_file(first, tmp_path / "b.png", exposure=0.5).destination
    assert np.abs(shown(brighter) - midtone.fix(shown(first), strength=0, exposure=0.5).astype(int)).max() <= 1
    assert midtone.fix_file(brighter).status == "unchanged"
    again = midtone.fix_file(first, again=True)
    assert (again.status, again.notes) == ("fixed", ())
    assert shown(again.destination).mean() > 1.1 * shown(first).mean()


def test_a_file_that_was_only_converted_is_still_corrected(tmp_path):
    converted = midtone.fix_file(save(tmp_path / "a.jpg"), format="png", strength=0).destination
    assert midtone.fix_file(converted).status == "fixed"


@needs_exiftool
def test_a_rated_result_is_still_ours_but_one_with_new_pixels_is_a_new_photo(tmp_path):
    result = midtone.fix_file(save(tmp_path / "a.jpg"), strength=0.3).destination
    exiftool("-overwrite_original", "-Rating=5", result)
    assert provenance.is_corrected(result)
    with Image.open(result) as image:  # an editor that keeps every segment
        [kept] = [b"\xff\xeb" + (len(data) + 2).to_bytes(2) + data for name, data in image.applist if name == "APP11"]
    save(result, extra=kept)
    assert (provenance.is_marked(result), midtone.fix_file(result).status) == (True, "fixed")


def test_the_further_pictures_of_a_marked_jpeg_are_still_found():
    file, views = BytesIO(), [Image.fromarray(each) for each in (dark(step=4), good(step=4))]
    views[0].save(file, "MPO", save_all=True, append_images=views[1:])
    file.write(b"a motion photo's clip")
    mark.write(file, JPEG, MARK)
    with Image.open(file) as image:
        first = image.mpinfo[0xB002][0]["Size"]
        image.seek(1)
        assert np.abs(np.mean(image) - np.mean(views[1])) < 1
    assert (file.getvalue()[first - 2 : first + 2], file.getvalue()[-4:]) == (b"\xff\xd9\xff\xd8", b"clip")


@pytest.mark.parametrize("padding", [b"", b"\xff\xff", bytes(9)], ids=["none", "fill", "stray"])
def test_a_new_mark_replaces_the_old(padding):
    file = BytesIO(photo().replace(b"\xff\xdb", padding + b"\xff\xdb", 1))
    mark.write(file, JPEG, mark.Mark(bytes(8), 0, bytes(8), bytes(2), False))
    size = len(file.getvalue())
    mark.write(file, JPEG, MARK)
    assert (mark.read(file, JPEG), mark.is_intact(file, JPEG), len(file.getvalue())) == (MARK, True, size)


def test_the_library_spares_another_cards_result_too(tmp_path):
    first = midtone.fix_file(save(tmp_path / "c1/a.jpg"), tmp_path / "out").destination.read_bytes()
    with pytest.raises(midtone.MidtoneError, match="another source"):
        midtone.fix_file(save(tmp_path / "c2/a.jpg", dark("astronaut")), tmp_path / "out", overwrite=True)
    assert (tmp_path / "out/a.jpg").read_bytes() == first


def test_a_developed_raw_is_not_reported_as_copied(command):
    write_dng(Path("a.dng"), good(step=4))
    status, _, log = command("fix", "a.dng", "--strength", "0")
    assert (status, "1 fixed" in log, "copied" in log) == (0, True, False)


@needs_ffmpeg
@pytest.mark.parametrize(("extension", "subtitles"), [("mp4", "mov_text"), ("mkv", "srt")])
def test_strip_leaves_a_clip_no_track_that_can_hold_a_place(command, extension, subtitles):
    Path("a.srt").write_text("1\n00:00:00,000 --> 00:00:00,400\n[latitude: 48.858370]\n")
    Path("flight.gpx").write_text('<trkpt lat="48.858370"/>')
    attached = ["-attach", "flight.gpx", "-metadata:s:t", "mimetype=text/xml"] * (extension == "mkv")
    inputs = ["-i", save_clip(Path("bare.mp4")), "-i", "a.srt", "-f", "lavfi", "-i", "sine=440:d=0.5"]
    ffmpeg(*inputs, *attached, "-c:v", "copy", "-c:s", subtitles, "-c:a", "aac", source := f"a.{extension}")
    command("fix", source)
    result = Path(f"a-fixed.{extension}")
    assert b"48.858370" in result.read_bytes()
    ffmpeg("-i", result, "-map", 0, "-c", "copy", f"unmarked.{extension}")
    os.replace(f"unmarked.{extension}", result), os.utime(result, ns=(0, os.stat(source).st_mtime_ns))
    assert "still has its metadata" in command("fix", source, "--strip")[2]
    status, _, log = command("fix", source, "--strip", "--overwrite")
    assert (status, b"48.858370" in result.read_bytes(), b"flight" in result.read_bytes()) == (0, False, False)
    assert ("subtitles" in log, "attachments" in log) == (True, bool(attached))
    assert [codec for codec, *_ in image_statistics(result)[1]["tracks"]] == ["aac"]


@pytest.mark.parametrize("stops", [-3.5, 0])
@pytest.mark.parametrize("normalise", [lambda x: 2 * x - 1, lambda x: (x - 0.45) / 0.225], ids=["-1..1", "ImageNet"])
def test_floats_that_are_centred_on_zero_are_refused(normalise, stops):
    image = normalise(dark(stops=stops).astype(np.float32) / 255)
    for call in (midtone.fix, lambda each: midtone.fuse([each, each]), lambda each: list(midtone.fix_frames([each]))):
        with pytest.raises(midtone.MidtoneError, match="black at 0 and white at 1"):
            call(image)


def test_noise_and_wide_colours_may_be_negative():
    image = dark().astype(np.float32) / 255 + np.random.default_rng(0).normal(0, 0.05, dark().shape)
    image[:50, :, 2] = -0.4
    assert midtone.fix(image).shape == image.shape
