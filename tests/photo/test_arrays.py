import multiprocessing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scenes import dark, deep, gap, good, noisy, with_alpha

import midtone
from midtone.image import transfer


def test_a_dark_photo_comes_closer_to_the_well_exposed_one():
    assert gap(midtone.fix(dark()), good()).mean() < 0.5 * gap(dark(), good()).mean()


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.sampled_from(["u1", "u2", ">u2", "f2", "f4", "f8"]),
)
def test_any_array_comes_back_in_its_shape_and_type_and_is_not_touched(height, width, channels, dtype):
    values = np.random.default_rng(0).uniform(0.02, 0.2, (height, width, *channels))
    image = (values * (1 if "f" in dtype else np.iinfo(dtype).max)).astype(dtype)
    image.flags.writeable = False
    result = midtone.fix(image)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert np.isfinite(result).all()
    assert np.array_equal(midtone.fix(image, strength=0), image)
    if channels in [(2,), (4,)]:
        assert np.array_equal(result[..., -1], image[..., -1])


def test_every_depth_gives_the_same_picture():
    expected = midtone.fix(dark())
    assert gap(midtone.fix(dark().astype(np.uint16) * 257) / 257, expected).max() <= 0.51
    assert gap(midtone.fix(dark() / 255) * 255, expected).max() <= 0.51
    assert len(np.unique(midtone.fix(deep(dark())))) > 20_000


@pytest.mark.parametrize(("level", "widths"), [(255, ((20, 20), (30, 30))), (0, ((40, 40), (0, 0)))])
def test_a_border_neither_sways_the_exposure_nor_changes(level, widths):
    def framed(pixels):
        return np.pad(pixels, (*widths, (0, 0)), constant_values=level)

    assert np.array_equal(midtone.fix(framed(dark())), framed(midtone.fix(dark())))


def test_grey_stored_as_rgb_stays_grey():
    grey = dark()[..., 1]
    result = midtone.fix(np.dstack([grey] * 3))
    assert not np.ptp(result, axis=2).any()
    assert np.array_equal(result[..., 0], midtone.fix(grey))
    assert result.mean() > 1.5 * grey.mean()


def test_one_red_spot_on_grey_keeps_its_colour():
    pixels = np.dstack([dark(step=1)[..., 1]] * 3)
    pixels[200:204, 300:304] = (70, 5, 5)
    assert np.ptp(midtone.fix(pixels)[202, 302]) > 50


@pytest.mark.parametrize("level", [0, 255])
def test_black_stays_black_and_white_stays_white(level):
    assert (midtone.fix(np.full((64, 96, 3), level, np.uint8)) == level).all()


def test_a_lens_cap_frame_stays_black():
    assert midtone.fix(np.random.default_rng(0).integers(0, 2, (64, 96, 3), np.uint8)).max() <= 1


@pytest.mark.parametrize("stray", [np.nan, np.inf, -np.inf, -0.01, 1.01, 1e30])
def test_a_stray_float_spoils_nothing_else(stray):
    clean = dark() / np.float32(255)
    spoilt = clean.copy()
    spoilt[5, 5] = stray
    result = midtone.fix(spoilt)
    assert np.isfinite(result).all()
    assert gap(result, midtone.fix(clean))[80:].mean() < 2 / 255


def test_highlights_above_white_keep_their_order():
    pixels = dark() / np.float32(255)
    pixels[50:80, :200] = np.linspace(1, 2, 200)[:, None]
    ramp = midtone.fix(pixels)[65, 10:190:10, 1]
    assert (np.diff(ramp) > 0).all()
    assert ramp[-1] > 1.5


def test_hidden_pixels_have_no_say_and_stay_as_they_are():
    rows, columns = np.indices((200, 300))
    hidden = np.hypot(rows - 100, columns - 150) > 90
    results = []
    for level in (0, 255):
        pixels = with_alpha(dark())
        pixels[hidden] = (level, level, level, 0)
        results.append(midtone.fix(pixels))
        assert np.array_equal(results[-1][hidden], pixels[hidden])
    assert np.array_equal(results[0][~hidden], results[1][~hidden])
    assert results[0][~hidden][:, :3].mean() > 1.5 * dark()[~hidden].mean()


def test_strength_moves_steadily():
    means = [midtone.fix(dark(), strength=strength).mean() for strength in (0, 0.5, 1, 1.5)]
    assert (np.diff(means) > 5).all()


@pytest.mark.parametrize("stops", [-1, 1])
def test_exposure_is_in_stops_of_light(stops):
    automatic, more = (
        transfer.SRGB.decode(midtone.fix(dark() / np.float32(255), exposure=ev, denoise=0)) for ev in (0, stops)
    )
    middle = (automatic.min(2) > 0.01) & (automatic.max(2) < 0.2)
    assert more[middle] == pytest.approx(automatic[middle] * 2.0**stops, rel=1e-3)


def test_more_exposure_clips_no_new_highlights():
    assert (midtone.fix(good(), strength=0, exposure=1) == 255).mean() < (good() >= 250).mean() + 0.002


def test_denoise_removes_noise_in_proportion():
    clean = midtone.fix(dark(step=1))
    errors = [gap(midtone.fix(noisy(dark(step=1)), denoise=amount), clean).mean() for amount in (0, 0.5, 1)]
    assert errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "RGB", "RGBA", "RGBa", "CMYK", "YCbCr", "I;16"])
def test_a_pil_image_keeps_its_mode(mode):
    image = Image.fromarray(deep(dark()[..., 0])) if mode == "I;16" else Image.fromarray(dark()).convert("RGBA")
    image = image if mode in ("RGBa", "I;16") else image.convert("RGB")
    result = midtone.fix(image := image.convert(mode))
    assert (result.mode, result.size) == (mode, image.size)
    if mode in ("L", "LA", "RGB", "RGBA", "CMYK", "YCbCr"):
        assert np.mean(result.convert("RGB")) > 1.5 * np.mean(image.convert("RGB"))


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_sideways_pil_image_gets_the_look_of_the_upright_one(orientation):
    image = Image.fromarray(np.rot90(dark(), {3: 2, 6: 1}[orientation]))
    tags = Image.Exif()
    tags[274] = orientation
    image.info["exif"] = tags.tobytes()
    assert np.array_equal(ImageOps.exif_transpose(midtone.fix(image)), midtone.fix(dark()))


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros((4, 4, 3), np.int64), {}, "uint8, uint16 or float"),
        (np.zeros((3, 40, 40), np.uint8), {}, "channels"),
        (np.zeros((0, 4, 3), np.uint8), {}, "height, width"),
        (dark().astype(np.float32), {}, "white must be 1"),
        ("photo.jpg", {}, "fix_file"),
        (dark(), {"strength": 2}, "from 0 to 1.5"),
        (dark(), {"exposure": float("nan")}, "exposure"),
        (dark(), {"model": "swiftly"}, "bundled models are"),
    ],
)
def test_bad_arguments_name_their_fault(image, options, cause):
    with pytest.raises(midtone.MidtoneError, match=cause):
        midtone.fix(image, **options)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_can_fix_after_its_parent_did():
    expected = midtone.fix(dark(step=1))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(midtone.fix, [dark(step=1)]).get(60), expected)
