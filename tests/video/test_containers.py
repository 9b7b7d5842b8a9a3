"""What a clip keeps beside its frames, and the containers of camcorders and archives."""

import json
import shutil
import struct
import subprocess

import av
import numpy as np
import pytest
from clips import ffmpeg, frame, levels, needs_ffmpeg, probe, save_clip, watched
from scenes import DATA, gap, needs_data

import midtone
from midtone.media.formats.boxes import box, boxes
from midtone.media.video.scaling import fitted, limited

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")
SOUND = ["-f", "lavfi", "-i", "sine=440:d=0.48:r=48000"]
TAGS = {
    "XMP:Rating": 4,
    "XMP:Subject": "harbour",
    "XMP:City": "Bergen",
    "UserData:Make": "Acme",
    "UserData:Model": "Cam 3",
    "Keys:Make": "Apple",
    "Keys:Model": "iPhone 15",
}
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="2"/></rdf:RDF></x:xmpmeta>"""


def tag(path, tags):
    assignments = [f"-{name}={value}" for name, value in tags.items()]
    subprocess.run(["exiftool", "-q", "-overwrite_original", *assignments, path], check=True)
    return path


def tags_of(path, names=TAGS):
    command = ["exiftool", "-j", "-a", "-G1", *(f"-{name}" for name in names), path]
    [found] = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return {name: value for name, value in found.items() if name != "SourceFile"}


@needs_exiftool
@pytest.mark.parametrize(("name", "format"), [("a.mp4", None), ("a.mov", None), ("a.mov", "mp4")])
def test_xmp_the_camera_and_apples_keys_are_kept_unless_stripped(tmp_path, name, format):
    source = tag(save_clip(tmp_path / name), TAGS)
    result = midtone.fix_file(source, format=format)
    assert (result.notes, len(watched(result.destination))) == ((), 12)
    assert tags_of(result.destination) == tags_of(source)
    assert len(tags_of(source)) == len(TAGS)
    assert next(name for name, _ in boxes(result.destination.read_bytes()) if name in (b"moov", b"mdat")) == b"moov"
    bare = midtone.fix_file(source, tmp_path / "bare", strip=True).destination.read_bytes()
    assert not [value for value in TAGS.values() if isinstance(value, str) and value.encode() in bare]
    assert "XMP" in midtone.fix_file(source, format="mkv").notes[0]


@needs_exiftool
@pytest.mark.parametrize("stops", [-4, 0])
@pytest.mark.parametrize("name", ["a.mp4", "a.mov"])
def test_a_sidecar_goes_into_the_result_even_where_no_frame_changes(tmp_path, name, stops):
    source = tag(save_clip(tmp_path / name, [frame(stops=stops)] * 3), TAGS)
    (tmp_path / "a.xmp").write_text(SIDECAR)
    result = midtone.fix_file(source, strength=1 if stops else 0).destination
    assert tags_of(result) == tags_of(source) | {"XMP-xmp:Rating": 2}
    assert np.array_equal(watched(result), watched(source)) == (not stops)


def rewritten(data, path, edit):
    """The file's index must come last, so that it can grow."""
    if not path:
        return edit(data)
    return b"".join(
        box(name, rewritten(part, path[1:], edit) if name == path[0] else part) for name, part in boxes(data)
    )


@needs_ffmpeg
@pytest.mark.parametrize("strip", [False, True])
def test_a_360_clip_stays_one(tmp_path, strip):
    projection = box(b"proj", box(b"prhd", bytes(16)) + box(b"equi", bytes(20)))
    tags = box(b"st3d", bytes(4) + b"\1") + box(b"sv3d", box(b"svhd", bytes(5)) + projection)
    source, path = save_clip(tmp_path / "a.mp4"), (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")
    source.write_bytes(rewritten(source.read_bytes(), path, lambda old: old[:8] + box(b"avc1", old[16:] + tags)))
    before, after = (
        probe(each, "-show_streams")["streams"][0]["side_data_list"]
        for each in (source, midtone.fix_file(source, strip=strip).destination)
    )
    assert (len(before), after) == (2, before)
    assert "360 tags" in midtone.fix_file(source, format="mkv").notes[0]


def data_tracks(path):
    found = probe(path, "-select_streams", "d", "-show_streams", "-show_packets", "-show_data_hash", "md5")
    packets = [
        (each["stream_index"], round(float(each["pts_time"]), 3), each["data_hash"]) for each in found["packets"]
    ]
    return [each["codec_tag_string"] for each in found["streams"]], sorted(packets)


@needs_ffmpeg
@pytest.mark.parametrize("kind", ["gpmd", "camm"])
def test_a_data_track_is_kept_unless_stripped(tmp_path, kind):
    with av.open(save_clip(tmp_path / "bare.mp4")) as bare, av.open(source := tmp_path / "a.mp4", "w") as output:
        video, log = output.add_stream_from_template(bare.streams.video[0]), output.add_data_stream("bin_data")
        log.time_base = clock = bare.streams.video[0].time_base
        for packet in (each for each in bare.demux() if each.size):
            entry = av.Packet(b"position %d" % packet.dts)
            entry.pts, entry.dts, entry.duration, entry.time_base = packet.dts, packet.dts, packet.duration, clock
            packet.stream, entry.stream = video, log
            output.mux([packet, entry])
    source.write_bytes(source.read_bytes().replace(b"gpmd", kind.encode()))
    result = midtone.fix_file(source)
    assert (result.notes, data_tracks(result.destination)) == ((), data_tracks(source))
    assert data_tracks(source)[0] == [kind]
    assert b"position" not in midtone.fix_file(source, tmp_path / "bare", strip=True).destination.read_bytes()
    assert "was dropped" in midtone.fix_file(source, format="mkv").notes[0]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_hdr10_gets_the_light_levels_of_the_result(tmp_path, name):
    display = "master-display=G(8500,39850)B(6550,2300)R(35400,14600)WP(15635,16450)L(10000000,50)"
    options = {"x265-params": f"log-level=none:{display}:max-cll=20,3", "preset": "ultrafast", "crf": "10"}
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": 16, "color_range": 1}
    frames = [frame(stops=-3).astype(np.uint16) * 257] * 3
    source = save_clip(tmp_path / name, frames, "libx265", "yuv420p10le", options=options, **tags)
    result = midtone.fix_file(source, strength=0, exposure=2, quality=95)
    with av.open(source) as before, av.open(result.destination) as after:
        old, new = (next(clip.decode(video=0)).side_data for clip in (before, after))
        assert bytes(new["MASTERING_DISPLAY_METADATA"]) == bytes(old["MASTERING_DISPLAY_METADATA"])
        stated = struct.unpack("2I", bytes(new["CONTENT_LIGHT_LEVEL"]))
    power = (watched(result.destination, "rgb48le")[0].max(2) / 65535) ** (1 / 78.84375)
    nits = 10_000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    assert np.allclose(stated, (nits.max(), nits.mean()), rtol=0.2, atol=0.5)
    assert stated[0] > 25


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "codecs", "sound"),
    [
        ("00001.MTS", ["-c:v", "libx264", "-c:a", "ac3", "-mpegts_m2ts_mode", 1], "ac3"),
        ("a.m2ts", ["-c:v", "libx264", "-flags", "+ildct+ilme", "-c:a", "pcm_bluray", "-ac", 2], "aac"),
        ("a.ts", ["-c:v", "libx264", "-c:a", "aac", "-output_ts_offset", 5000], "aac"),
        ("a.mpg", ["-c:v", "mpeg2video", "-q:v", 2, "-bf", 2, "-c:a", "mp2"], "aac"),
        ("old.MPEG", ["-c:v", "mpeg1video", "-q:v", 2, "-c:a", "mp2"], "aac"),
        ("a.wmv", ["-c:v", "wmv2", "-q:v", 2, "-c:a", "wmav2"], "aac"),
    ],
)
def test_the_containers_of_camcorders_and_archives_come_back_as_mp4(command, tmp_path, name, codecs, sound):
    (tmp_path / "card").mkdir()
    ffmpeg("-i", save_clip(tmp_path / "a.mkv"), *SOUND, *codecs, source := tmp_path / "card" / name)
    assert command("fix", "card")[0] == 0
    before, after = watched(source), watched(result := source.with_name(f"{source.stem}-fixed.mp4"))
    assert (after.shape, levels(after).min() > 1.8 * levels(before).max()) == (before.shape, True)
    video, audio = probe(result, "-show_streams")["streams"]
    assert (video["codec_name"], audio["codec_name"]) == ("h264", sound)
    assert (
        gap(
            [float(each[key]) for key in ("start_time", "duration") for each in (video, audio)], (0, 0, 0.48, 0.48)
        ).max()
        < 0.09
    )
    assert "1 skipped" in command("fix", "card")[2]


@needs_ffmpeg
@pytest.mark.parametrize(("size", "aspect", "filled"), [((120, 120), "1", 120), ((120, 120), "4/3", 160)])
def test_joined_recordings_play_on_and_a_frame_of_another_shape_keeps_it(tmp_path, size, aspect, filled):
    parts = []
    for k, (each, shape) in enumerate((((160, 120), "1"), (size, aspect))):
        bare = save_clip(tmp_path / "a.mkv", [frame(size=each) + 10] * 12)
        ffmpeg("-i", bare, *SOUND, "-vf", f"setsar={shape}", "-c:v", "libx264", "-c:a", "ac3", tmp_path / f"{k}.ts")
        parts.append((tmp_path / f"{k}.ts").read_bytes())
    (source := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    result = midtone.fix_file(source)
    frames = watched(result.destination)
    assert frames.shape == (24, 120, 160, 3)
    assert [(levels(each.swapaxes(0, 1)) > 15).sum() for each in frames[[0, 11, 12, -1]]] == [160, 160, filled, filled]
    assert any("changes shape" in note for note in result.notes) == (filled < 160)
    assert (
        gap([float(each["duration"]) for each in probe(result.destination, "-show_streams")["streams"]], 0.96).max()
        < 0.07
    )


@pytest.mark.parametrize("stops", [-4, 0])
def test_a_clip_is_reduced_but_never_enlarged(command, tmp_path, stops):
    save_clip(tmp_path / "a.mp4", [frame(stops=stops, size=(320, 180))] * 3, color_range=2, colorspace=1)
    for side in (99, 999):
        assert command("fix", "a.mp4", "-o", f"{side}.mp4", "--resize", side)[0] == 0
    small, large = watched("99.mp4"), watched("999.mp4")
    assert (small.shape, large.shape) == ((3, 56, 98, 3), (3, 180, 320, 3))
    assert gap(small.mean((0, 1, 2)), large.mean((0, 1, 2))).max() < 4


def test_sizes_stay_within_their_bounds_and_keep_their_shape():
    for width, height, side in np.random.default_rng(0).integers(200, 4000, (200, 3)).tolist():
        reduced, inner = limited((width, height), side), fitted(width / height, (side, 1080))
        assert min(side - 1, max(width, height)) <= max(reduced) <= side
        assert inner[0] <= side and inner[1] <= 1080  # noqa: PT018
        assert abs(reduced[0] * height - reduced[1] * width) <= 2 * max(width, height)


@needs_data
@needs_ffmpeg
@pytest.mark.parametrize("name", ["reports/gopro_telemetry.mp4", "formats/phone_hlg_10bit_rotated.mp4"])
def test_real_data_tracks_are_kept(tmp_path, name):
    result = midtone.fix_file(DATA / name, tmp_path, strength=0, resize=160)
    assert data_tracks(result.destination) == data_tracks(DATA / name)


@needs_data
@needs_ffmpeg
def test_real_360_tags_are_kept_and_a_real_camcorder_clip_is_read(tmp_path):
    source = DATA / "reports/spherical.mp4"
    clips = source, midtone.fix_file(source, tmp_path, quality=20).destination
    before, after = (probe(each, "-show_streams")["streams"][0]["side_data_list"] for each in clips)
    assert after == before
    assert len(watched(midtone.fix_file(DATA / "reports/00001.MTS", tmp_path, quality=20).destination)) == 30
