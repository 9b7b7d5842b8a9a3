"""The tone curve, and how it follows the camera's preview."""

import cv2
import dngs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import midtone
from midtone.image import transfer
from midtone.media.formats import raw
from midtone.media.raw.tone import Profile

LIGHT = dngs.landscape()


def camera_jpeg(light, stops=0.0):
    """A rendering unlike any profile's: a smooth step on each channel of sRGB."""
    level = transfer.SRGB.encode((light * 2 ** (stops + 0.7)).clip(0, 1).astype(np.float32))
    return np.rint(255 * (0.3 * level + 0.7 * level * level * (3 - 2 * level))).astype(np.uint8)


def contrast_and_chroma(pixels):
    lab = cv2.cvtColor((pixels / 255).astype(np.float32), cv2.COLOR_RGB2Lab)
    return np.array([lab[..., 0].std(), np.hypot(lab[..., 1], lab[..., 2]).mean()])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(1.1, 1.9), st.floats(0.02, 1), st.floats(1e-4, 0.02))
def test_every_curve_rises_from_black_through_middle_grey_to_white(contrast, shoulder, flare):
    profile = Profile(0, contrast, shoulder, flare)
    ramp = profile.render(np.tile(np.r_[0, 0.1, np.geomspace(0.11, 100, 200)].astype(np.float32), (3, 1, 1)))[1, 0]
    assert ramp[0] == 0
    assert 255 * ramp[1] == pytest.approx(118, abs=1)
    assert np.diff(ramp).min() > -1e-5
    assert ramp[-1] > 0.99


def test_a_photo_without_a_preview_has_more_contrast_and_colour_than_its_linear_light(tmp_path):
    linear = 255 * transfer.SRGB.encode(LIGHT.astype(np.float32))
    found = dngs.developed(dngs.write(tmp_path / "a.dng", LIGHT))
    assert (contrast_and_chroma(found) > 1.1 * contrast_and_chroma(linear)).all()


@pytest.mark.parametrize("headroom", [0, 1, 2])
def test_the_result_is_as_bright_and_vivid_as_the_preview_whatever_room_the_maker_left(tmp_path, headroom):
    preview = camera_jpeg(LIGHT)
    found = dngs.developed(dngs.write(tmp_path / "a.dng", LIGHT / 2**headroom, preview=preview))
    assert np.abs(found - preview).mean() < 5
    assert contrast_and_chroma(found) == pytest.approx(contrast_and_chroma(preview), rel=0.1)


@pytest.mark.parametrize("shape", ["cropped", "with bars"])
def test_a_preview_of_another_shape_is_followed_too(tmp_path, shape):
    whole = camera_jpeg(LIGHT)
    preview = whole[:, 30:-30].copy() if shape == "cropped" else np.pad(whole, ((8, 8), (0, 0), (0, 0)))
    assert np.abs(dngs.developed(dngs.write(tmp_path / "a.dng", LIGHT / 4, preview=preview)) - whole).mean() < 6


def test_a_monochrome_preview_does_not_drain_the_colours(tmp_path):
    grey = camera_jpeg(LIGHT[..., [1, 1, 1]])
    found, plain = (dngs.developed(dngs.write(tmp_path / "a.dng", LIGHT, preview=each)) for each in (grey, None))
    assert contrast_and_chroma(found)[1] > 0.85 * contrast_and_chroma(plain)[1]


@pytest.mark.parametrize("fault", ["another photo", "blank", "damaged"])
def test_a_useless_preview_is_ignored(tmp_path, fault):
    preview = 0 * camera_jpeg(LIGHT) if fault == "blank" else camera_jpeg(LIGHT)[:, ::-1].copy()
    path = dngs.write(tmp_path / "a.dng", LIGHT, preview=preview)
    if fault == "damaged":
        path.write_bytes(path.read_bytes().replace(b"\xff\xc4", b"\xff\xda", 1))
    assert np.array_equal(dngs.developed(path), dngs.developed(dngs.write(tmp_path / "b.dng", LIGHT)))


@pytest.mark.parametrize("level", [0, 0.1, 9])
def test_a_blank_frame_stays_blank(tmp_path, level):
    light = np.full((64, 96, 3), level, float)
    found = dngs.developed(dngs.write(tmp_path / "a.dng", light, preview=camera_jpeg(light)))
    assert np.ptp(found) < 1
    assert found.mean() == pytest.approx(camera_jpeg(light).mean(), abs=6)


def test_a_raster_is_developed_again_at_any_exposure_and_size(tmp_path):
    with dngs.write(tmp_path / "a.dng", LIGHT).open("rb") as file:
        raster = raw.read(file, lambda pixels: None).pages[0].raster
    darker = dngs.developed(dngs.write(tmp_path / "b.dng", LIGHT / 4))
    assert np.abs(raster.develop(-2, 120, 180) / 257 - darker).mean() < 0.3
    small = cv2.resize(darker, (60, 40), interpolation=cv2.INTER_AREA)
    assert np.abs(raster.develop(-2, 40, 60) / 257 - small).mean() < 0.5


@pytest.mark.parametrize("pattern", [dngs.RGGB, ((1, 2), (0, 1)), None])
def test_a_glance_shows_the_same_photo_smaller(tmp_path, pattern):
    layout = {50719: ("I", 2, (8, 16)), 50720: ("I", 2, (480, 320))}
    turned = {274: ("H", 1, 6)}
    path = dngs.write(tmp_path / "a.dng", 3 * dngs.landscape(347, 501), pattern, turned, layout, black=512)
    with path.open("rb") as file:
        page, pixels = raw.glance(file, lambda pixels: None, 40)
    small = cv2.resize(dngs.developed(path), (40, 60), interpolation=cv2.INTER_AREA)
    assert pixels == 480 * 320
    assert np.abs(page.raster.pixels / 257 - small).mean() < 1


def test_a_raw_file_becomes_a_sixteen_bit_tiff_of_its_sensor_and_not_of_its_preview(tmp_path):
    source = dngs.write(tmp_path / "a.dng", LIGHT / 16, preview=camera_jpeg(LIGHT / 16)[::2, ::2].copy())
    result = midtone.fix_file(source, strength=0).destination
    pixels = tifffile.imread(result)
    assert (result.name, pixels.dtype, pixels.shape) == ("a-fixed.tif", np.uint16, LIGHT.shape)
    assert np.array_equal(pixels / 257, dngs.developed(source))
    assert Image.open(result).getexif()[271] == "Maker"
    assert tifffile.imread(midtone.fix_file(source, tmp_path / "b.tif").destination).mean() > 1.5 * pixels.mean()
