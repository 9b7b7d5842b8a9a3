"""Made-up clips, and what an independent reader finds in a clip."""

import json
import shutil
import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from scenes import good

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffprobe"), reason="FFmpeg's programs are not installed")


def frame(name="coffee", stops=-4.0, size=(160, 120), grain=0.0, seed=0):
    pixels = cv2.resize(good(name), size, interpolation=cv2.INTER_AREA) * 2 ** (stops / 2.2)
    return np.rint(pixels + np.random.default_rng(seed).normal(0, grain, pixels.shape)).clip(0, 255).astype(np.uint8)


def save_clip(path, frames=None, codec="libx264", pixel_format="yuv420p", times=None, options=None, **tags):
    """`times` are in milliseconds."""
    frames = [frame(grain=1, seed=k) for k in range(12)] if frames is None else frames
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as output:
        clock = Fraction(1, 1000 if times else 25)
        options = {"crf": "10", "preset": "ultrafast"} if codec == "libx264" and options is None else options
        stream = output.add_stream(codec, 25, options, time_base=clock, width=frames[0].shape[1], height=len(frames[0]))
        stream.codec_context.pix_fmt = pixel_format
        for tag, value in tags.items():
            setattr(stream.codec_context, tag, value)
        for time, pixels in zip(times or range(len(frames)), frames, strict=True):
            picture = av.VideoFrame.from_ndarray(
                pixels, "rgb48le" if pixels.itemsize > 1 else "rgba" if pixels.shape[2] > 3 else "rgb24"
            )
            matrix = {1: "ITU709", 9: "BT2020"}.get(tags.get("colorspace"))
            picture = picture.reformat(
                format=pixel_format, dst_colorspace=matrix, dst_color_range=tags.get("color_range")
            )
            picture.pts, picture.time_base = time, clock
            output.mux(stream.encode(picture))
        output.mux(stream.encode())
    return path


def watched(path, format="rgb24"):
    with av.open(path) as clip:
        return np.stack([each.to_ndarray(format=format) for each in clip.decode(video=0)])


def levels(frames):
    return np.array([(each @ (0.299, 0.587, 0.114)).mean() for each in frames])


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def probe(path, *arguments):
    command = ["ffprobe", "-v", "error", "-of", "json", *arguments, str(path)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def image_statistics(path):
    """The frames' times, and everything else that must be kept."""
    head = probe(path, "-show_streams", "-show_format", "-show_chapters")
    video = next(stream for stream in head["streams"] if stream["codec_type"] == "video")
    names = "codec_name width height color_range color_space color_transfer color_primaries"
    kept = {name: video.get(name) for name in names.split()}
    kept["form"], kept["aspect"] = video["pix_fmt"], video.get("sample_aspect_ratio", "1:1")
    kept["matrix"] = [data["displaymatrix"] for data in video.get("side_data_list", []) if "displaymatrix" in data]
    tags = {key.lower(): value for key, value in head["format"].get("tags", {}).items()}
    kept["tags"] = {
        key: tags[key] for key in tags if "brand" not in key and key not in ("encoder", "minor_version", "software")
    }
    kept["chapters"] = [(each["start_time"], each["tags"]) for each in head["chapters"]]
    others = [stream for stream in head["streams"] if stream["codec_type"] in ("audio", "subtitle")]
    kept["tracks"] = [
        (each["codec_name"], each.get("tags", {}).get("language"), each["disposition"]) for each in others
    ]
    packets = probe(path, "-show_packets", "-show_data_hash", "md5")["packets"]
    kept["packets"] = [
        [
            (round(float(each["pts_time"]), 3), each["data_hash"])
            for each in packets
            if each["stream_index"] == track["index"]
        ]
        for track in others
    ]
    frames = probe(path, "-select_streams", "v:0", "-show_entries", "frame=best_effort_timestamp_time")["frames"]
    return np.array([float(each.get("best_effort_timestamp_time", "nan")) for each in frames]), kept


def assert_same_clip(source, result):
    (times, kept), (new_times, found) = image_statistics(source), image_statistics(result)
    assert found == kept
    assert len(new_times) == len(times)
    assert np.nanmax(np.abs(new_times - times)) <= 0.001
