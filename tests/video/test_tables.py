"""Large frames, whose tone comes from tables."""

import av
import numpy as np
import pytest
from clips import frame, save_clip, watched
from scenes import gap

import midtone

SIZE = (882, 500)


@pytest.mark.parametrize(
    ("form", "controls"),
    [
        ("yuv420p", {"exposure": 3}),
        ("yuv420p", {"exposure": 2, "shadows": 0.7, "highlights": -0.5, "contrast": 0.4, "saturation": 0.5}),
        ("yuv422p10le", {"exposure": 3, "warmth": -0.8, "tint": 0.4}),
        ("yuv444p", {"exposure": 3, "saturation": -1}),
        ("gray", {"exposure": 3, "shadows": 0.5}),
    ],
)
def test_a_large_frame_gets_the_tone_of_a_photo(tmp_path, form, controls):
    source = save_clip(tmp_path / "a.mkv", [frame("astronaut", -2.5, SIZE)], "ffv1", form)
    options = {"strength": 0, "denoise": 0} | controls
    result = midtone.fix_file(source, **options).destination
    error = gap(watched(result, "rgb48le")[0], midtone.fix(watched(source, "rgb48le")[0], **options)) / 257
    assert error.mean() < 3
    assert np.percentile(error, 99) < 20  # the illumination has half the resolution, which shows at hard edges


@pytest.mark.parametrize("model", ["swift", "swift-bold"])
def test_the_fields_of_an_interlaced_frame_are_not_mixed(tmp_path, model):
    combed = frame(size=SIZE)
    combed[1::2, 300:500] = 200
    source = save_clip(tmp_path / "a.mp4", [combed] * 2, options={"crf": "4", "flags": "+ildct+ilme"})
    result = midtone.fix_file(source, model=model, denoise=0, quality=100).destination
    with av.open(result) as clip:
        first = next(clip.decode(video=0))
        assert first.interlaced_frame
        luma = first.to_ndarray()[: SIZE[1], 320:480].astype(float)
    assert luma[1::2].std() < 0.2 * luma[::2].std()
    assert luma[1::2].mean() > luma[::2].mean() + 30


def test_the_rounding_of_a_clean_dark_frame_is_not_magnified(tmp_path):
    ramp = np.linspace(20, 30, SIZE[0]) + np.random.default_rng(0).normal(0, 0.4, SIZE[::-1])
    source = save_clip(tmp_path / "a.mkv", [np.rint(ramp).astype(np.uint8)[..., None].repeat(3, 2)], "ffv1")
    plain, cored = (
        watched(midtone.fix_file(source, tmp_path / str(k), strength=0, exposure=4, denoise=k).destination)[0, ..., 1]
        for k in (0, 1)
    )
    assert cored.std(0).mean() < 0.6 * plain.std(0).mean()
    assert gap(cored.mean(0), plain.mean(0)).max() < 1
