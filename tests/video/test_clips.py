import os
import resource
import signal
import subprocess
import sys
import time

import av
import numpy as np
import pytest
from clips import assert_same_clip, ffmpeg, frame, image_statistics, levels, needs_ffmpeg, save_clip, watched
from scenes import DATA, gap, needs_data, save, with_alpha

import midtone
from midtone.cli.terminal import FrameRate
from midtone.errors import DestinationError, SourceError, UsageError
from midtone.image import transfer
from midtone.image.colour import mix
from midtone.media.catalogue import WEBM
from midtone.media.profiles import ColourTags
from midtone.media.video.reader import open_clip

SOUND = ["-f", "lavfi", "-i", "sine=440:d=0.5"]
X265 = {"x265-params": "log-level=none", "preset": "ultrafast", "crf": "10"}
KINDS = {
    "a.mp4": {},
    "B.MOV": {"options": {"bf": "3"}, "color_range": 2, "colorspace": 1, "color_primaries": 1, "color_trc": 1},
    "uneven.mp4": {"times": [0, 33, 70, 100, 180, 213, 250, 400, 433, 466, 500, 541], "options": {"bf": "2"}},
    "late.mkv": {"times": list(range(500, 980, 40))},
    "deep.mp4": {"codec": "libx265", "pixel_format": "yuv420p10le", "options": X265},
    "odd.mp4": {"frames": [frame(size=(161, 121))] * 3, "pixel_format": "yuv444p"},
    "odd.webm": {"frames": [frame(size=(161, 121))] * 3, "codec": "libvpx-vp9"},
    "odd and large.mkv": {"frames": [frame(size=(961, 541))] * 3, "codec": "ffv1"},
    "old.webm": {"codec": "libvpx", "color_range": 1, "colorspace": 5},
    "new.mp4": {"codec": "libsvtav1"},
    "divx.avi": {"codec": "mpeg4", "options": {"qmax": "2"}},
    "h264.avi": {},
    "camera.avi": {"codec": "mjpeg", "pixel_format": "yuvj422p", "color_range": 2},
    "grey.mkv": {"codec": "ffv1", "pixel_format": "gray", "color_range": 2},
    "edit.mov": {"codec": "prores_ks", "pixel_format": "yuv422p10le", "options": {"profile": "3"}},
    "tiny.mkv": {"frames": [frame(size=(2, 2))] * 3, "codec": "ffv1"},
    "one: frame %d.mp4": {"frames": [frame()]},
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_clip_comes_back_as_a_photo_of_it_would(tmp_path, name):
    source = save_clip(tmp_path / name, **KINDS[name])
    result = midtone.fix_file(source)
    before, after = watched(source), watched(result.destination)
    assert (result.destination.suffix, result.notes, after.shape) == (source.suffix, (), before.shape)
    assert gap(after[0], midtone.fix(before[0])).mean() < 6
    assert levels(after).min() > 1.8 * levels(before).max()


@needs_ffmpeg
@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_clip_keeps_its_form_and_its_times(tmp_path, name):
    source = save_clip(tmp_path / name, **KINDS[name])
    assert_same_clip(source, midtone.fix_file(source).destination)


@needs_ffmpeg
@pytest.mark.parametrize(
    ("extension", "tracks"),
    [
        ("mp4", ["-c:a", "aac", "-c:s", "mov_text", "-metadata:s:v", "rotate=90", "-aspect", "16:9"]),
        ("mov", ["-c:a", "pcm_s16le", "-c:s", "mov_text", "-timecode", "01:02:03:04"]),
        ("mkv", ["-c:a:0", "libopus", "-c:a:1", "flac", "-c:s", "ass"]),
        ("webm", ["-c:v", "libvpx-vp9", "-c:a", "libopus", "-c:s", "webvtt"]),
        ("avi", ["-c:v", "mpeg4", "-c:a", "libmp3lame", "-sn"]),
    ],
)
def test_sound_subtitles_chapters_and_metadata_are_kept(tmp_path, extension, tracks):
    (tmp_path / "a.srt").write_text("1\n00:00:00,100 --> 00:00:00,300\nHello\n")
    (tmp_path / "a.txt").write_text(
        ";FFMETADATA1\ntitle=Café\ncreation_time=2024-05-06T07:08:09Z\nlocation=+48.8577+002.2950/\n"
        "[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=400\ntitle=One\n"
    )
    inputs = ["-i", save_clip(tmp_path / "bare.mp4"), *SOUND, "-i", tmp_path / "a.srt", "-i", tmp_path / "a.txt"]
    maps = ["-map", 0, "-map", 1, "-map", 1, "-map", 2, "-map_metadata", 3, "-metadata:s:a:1", "language=fra"]
    ffmpeg(*inputs, *maps, "-c:v", "copy", *tracks, source := tmp_path / f"full.{extension}")
    result = midtone.fix_file(source)
    assert (result.status, result.notes) == ("fixed", ())
    assert_same_clip(source, result.destination)
    _, bare = image_statistics(midtone.fix_file(source, tmp_path / "bare", strip=True).destination)
    assert (bare["tags"], bare["packets"]) == ({}, image_statistics(source)[1]["packets"][:2])  # the sound


@needs_ffmpeg
def test_a_title_that_is_not_utf_8_is_kept_byte_for_byte(tmp_path):
    ffmpeg("-i", save_clip(tmp_path / "a.mp4"), "-c", "copy", "-metadata", "title=Caf?", source := tmp_path / "b.mp4")
    source.write_bytes(source.read_bytes().replace(b"Caf?", b"Caf\xe9"))
    assert b"Caf\xe9" in midtone.fix_file(source).destination.read_bytes()


@needs_ffmpeg
def test_a_trimmed_clip_keeps_its_edit(tmp_path):
    frames = [frame(grain=1, seed=k) for k in range(25)]
    ffmpeg("-i", save_clip(tmp_path / "a.mp4", frames, options={}), *SOUND, "-c:v", "copy", tmp_path / "b.mp4")
    ffmpeg("-ss", 0.21, "-i", tmp_path / "b.mp4", "-c", "copy", source := tmp_path / "c.mp4")
    assert len(watched(source)) < 25
    assert_same_clip(source, midtone.fix_file(source).destination)


@needs_ffmpeg
@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv"])
def test_a_clip_that_was_cut_from_open_groups_is_not_taken_for_a_damaged_one(tmp_path, name):
    frames = [np.roll(frame(grain=1, seed=k), k, 1) for k in range(50)]
    whole = save_clip(tmp_path / "a.mkv", frames, options={"x264-params": "open-gop=1:keyint=15:b-adapt=0:bframes=3"})
    ffmpeg("-ss", 0.9, "-i", whole, "-c", "copy", source := tmp_path / name)
    assert_same_clip(source, midtone.fix_file(source).destination)


def test_transparency_is_kept(tmp_path):
    source = save_clip(tmp_path / "a.webm", [with_alpha(frame())] * 3, "libvpx-vp9", "yuva420p")
    with midtone.fix_file(source).destination.open("rb") as file, open_clip(file, WEBM) as clip:
        pixels = clip.first.to_ndarray(format="rgba")
    assert gap(pixels[..., 3], with_alpha(frame())[..., 3]).mean() < 2
    assert pixels[..., :3].mean() > 2 * frame().mean()


@pytest.mark.parametrize("curve", [18, 16])
def test_hdr_stays_hdr_and_looks_as_the_same_scene_does_in_standard_range(tmp_path, curve):
    space = ColourTags(cicp=(9, curve)).space()
    planes = np.ascontiguousarray(frame().transpose(2, 0, 1) / np.float32(255))
    stored = np.rint(65535 * space.encode(transfer.SRGB.decode(planes), planes)).astype(np.uint16).transpose(1, 2, 0)
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": curve, "color_range": 1}
    source = save_clip(tmp_path / "a.mov", [stored.copy()] * 3, "libx265", "yuv420p10le", options=X265, **tags)
    with av.open(result := midtone.fix_file(source).destination) as clip:
        first = next(clip.decode(video=0))
        assert ({tag: getattr(first, tag) for tag in tags}, first.format.name) == (tags, "yuv420p10le")
        assert clip.streams.video[0].codec_context.codec_tag == "hvc1"
    light = mix(
        space.matrix, space.transfer.decode(watched(result, "rgb48le")[0].transpose(2, 0, 1) / np.float32(65535))
    )
    standard = watched(midtone.fix_file(save_clip(tmp_path / "standard.mov", [frame()] * 3)).destination)[0]
    assert gap(255 * transfer.SRGB.encode(light).transpose(1, 2, 0), standard).mean() < 8
    with pytest.raises(DestinationError, match="HDR needs 10 bits"):
        midtone.fix_file(source, tmp_path / "b.mov", codec="mjpeg")


def test_a_well_exposed_clip_is_copied_unless_it_turns_dark(tmp_path):
    bright = [frame(stops=0)] * 8
    result = midtone.fix_file(source := save_clip(tmp_path / "a.mp4", bright))
    assert (result.status, result.destination.read_bytes()) == ("unchanged", source.read_bytes())
    source = save_clip(tmp_path / "b.mp4", [*bright, *[frame("astronaut")] * 4])
    before, after = watched(source), watched(midtone.fix_file(source).destination)
    assert gap(after[:8], before[:8]).mean() < 3
    assert levels(after[9:]).min() > 2 * levels(before[9:]).max()


def test_black_bars_stay_black(tmp_path):
    boxed = np.pad(frame(), ((32, 32), (0, 0), (0, 0)))
    after = watched(midtone.fix_file(save_clip(tmp_path / "a.mp4", [boxed] * 3)).destination)[-1]
    assert after[:24].max() <= 2
    bare = watched(midtone.fix_file(save_clip(tmp_path / "b.mp4", [frame()] * 3)).destination)[-1]
    assert gap(after[32:-32].mean(), bare.mean()) < 4


def test_the_container_the_codec_and_the_quality_can_be_chosen(command, tmp_path):
    save_clip(tmp_path / "card/a.mp4"), save(tmp_path / "card/b.jpg")
    assert command("fix", "card", "-o", "web", "--format", "webm")[0] == 0
    assert command("fix", "card", "-o", "low", "--quality", 20, "--codec", "H265", "--format", "png")[0] == 0
    assert command("fix", "card", "-o", "high", "--quality", 95, "--codec", "hevc")[0] == 0
    assert (sorted(os.listdir("web")), sorted(os.listdir("low"))) == (["a.webm", "b.jpg"], ["a.mp4", "b.png"])
    assert 3 * os.path.getsize("low/a.mp4") < os.path.getsize("high/a.mp4")
    with av.open("low/a.mp4") as clip:
        assert clip.streams.video[0].codec_context.name == "hevc"
    with pytest.raises(DestinationError, match="WebM does not hold h264"):
        midtone.fix_file("card/a.mp4", "a.webm", codec="h264")
    with pytest.raises(UsageError, match="is a clip"):
        midtone.fix_file("card/a.mp4", "a.jpg")


def no_video(path):
    with av.open(path, "w") as output:
        sound = av.AudioFrame.from_ndarray(np.zeros((2, 4096), np.float32), "fltp", "stereo")
        sound.sample_rate, stream = 48000, output.add_stream("aac", 48000)
        output.mux(stream.encode(sound) + stream.encode())


def edited(edit, **options):
    def make(path):
        frames = [frame(grain=2, seed=k) for k in range(50)]
        path.write_bytes(edit(save_clip(path, frames, **options).read_bytes()))

    return make


def holed(data):
    return data[: len(data) // 2] + np.random.default_rng(0).bytes(3000) + data[len(data) // 2 + 3000 :]


def cut_with_its_index(path):
    whole = midtone.fix_file(save_clip(path.parent.with_suffix(".mp4")), path).destination.read_bytes()
    path.write_bytes(whole[: -len(whole) // 8])


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.mp4", no_video, "it has no video"),
        ("a.mp4", edited(lambda data: data.replace(b"avc1", b"zzz9")), "codec that midtone does not know"),
        ("a.mp4", edited(lambda data: data[: len(data) // 2]), "damaged or cut short"),
        ("a.mp4", cut_with_its_index, "damaged or cut short"),
        ("a.mkv", edited(lambda data: data[: len(data) // 2]), "damaged or cut short"),
        ("a.avi", edited(lambda data: data[: len(data) // 2]), "damaged or cut short"),
        ("a.mp4", edited(holed), "damaged or cut short"),
        ("a.mp4", lambda path: path.write_text("#EXTM3U\nother.ts\n"), "not a picture or a clip"),
    ],
)
def test_a_bad_clip_gets_a_clear_error_and_leaves_nothing(tmp_path, name, make, message):
    (tmp_path / "in").mkdir()
    make(source := tmp_path / "in" / name)
    with pytest.raises(SourceError, match=message):
        midtone.fix_file(source)
    assert os.listdir(source.parent) == [name]


@pytest.mark.parametrize("mishap", ["full disk", signal.SIGTERM, signal.SIGKILL])
def test_a_full_disk_or_a_kill_leaves_no_file_that_looks_finished(tmp_path, mishap):
    source = save_clip(tmp_path / "a.mp4", [frame(size=(320, 240), grain=3, seed=k) for k in range(10)] * 30)

    def fill():
        if mishap == "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    process = subprocess.Popen([sys.executable, "-m", "midtone", "fix", source], stderr=-1, text=True, preexec_fn=fill)
    if mishap != "full disk":
        while len(os.listdir(tmp_path)) == 1 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(mishap)
    log = process.communicate()[1]
    assert process.returncode
    assert ("cannot write" in log) == (mishap == "full disk")
    assert [name for name in os.listdir(tmp_path) if mishap != signal.SIGKILL or name[0] != "."] == ["a.mp4"]


def test_the_progress_bar_tells_frames_a_second(monkeypatch):
    rate = FrameRate()
    assert rate() == ""
    for k in range(5):
        monkeypatch.setattr(time, "monotonic", lambda k=k: k / 20)
        rate.count()
    assert rate() == "20.0 frames/s"


@needs_data
@pytest.mark.parametrize("number", range(4))
def test_real_dark_clips_do_not_flicker(tmp_path, number):
    source = DATA / f"video/arid-{number}.mp4"
    found = levels(watched(midtone.fix_file(source, tmp_path).destination))
    assert np.abs(np.diff(found)).mean() <= 0.4
    assert found.mean() > 2 * levels(watched(source)).mean()


@needs_data
@needs_ffmpeg
@pytest.mark.parametrize("name", ["phone_hlg_10bit_rotated.mp4", "phone_rotated_audio.mp4"])
def test_real_phone_clips_keep_everything(tmp_path, name):
    source = DATA / "formats" / name
    assert_same_clip(source, midtone.fix_file(source, tmp_path, quality=20).destination)


@pytest.mark.parametrize("model", ["swift", "swift-bold", "machine", "fourllie", "hdfformer"])
def test_each_kind_of_model_corrects_a_clip_under_the_users_controls(tmp_path, model):
    source = save_clip(tmp_path / "a.mkv", [frame(size=(64, 64))] * 2, "ffv1")
    options = {"model": model, "contrast": 0.3, "white_balance": "auto"}
    after = watched(midtone.fix_file(source, **options).destination)
    assert gap(after[0], midtone.fix(watched(source)[0], **options)).mean() < 8
