import numpy as np
import pytest
from clips import save_clip

from midtone.errors import SourceError
from midtone.media.files import check_megapixels, format_of
from midtone.media.video.poster import inspect_clip, read_frame

KINDS = {"a.mp4": "libx264", "a.mkv": "libx264", "a.webm": "libvpx-vp9", "a.avi": "mpeg4"}


def clip_of(path, levels):
    return save_clip(path, [np.full((32, 48, 3), level, np.uint8) for level in levels], KINDS[path.name])


def call(function, path, *arguments):
    with path.open("rb") as file:
        return function(file, format_of(path, clips=True), check_megapixels, *arguments)


@pytest.mark.parametrize("name", KINDS)
def test_any_time_gives_its_frame_and_past_the_end_the_last(tmp_path, name):
    path = clip_of(tmp_path / name, range(0, 250, 10))
    levels = [call(read_frame, path, seconds).pixels.mean() / 257 for seconds in (0, 0.41, 0.9, 5)]
    assert levels == pytest.approx([0, 100, 220, 240], abs=4)


def test_a_preview_starts_after_a_long_black_opening(tmp_path):
    assert call(inspect_clip, clip_of(tmp_path / "a.mp4", [0] * 60 + [40] * 40)) == pytest.approx((4, 3))
    assert call(inspect_clip, clip_of(tmp_path / "a.mkv", [40] * 25))[1] == 0


def test_a_clip_that_is_cut_short_is_refused_although_it_starts_well(tmp_path):
    frames = list(np.random.default_rng(0).integers(0, 255, (100, 64, 64, 3), np.uint8))
    path = save_clip(tmp_path / "a.mkv", frames)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert call(read_frame, path, 0).width == 64
    with pytest.raises(SourceError, match="cut short"):
        call(inspect_clip, path)
