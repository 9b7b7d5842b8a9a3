from io import BytesIO

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import dark, gap, good

from midtone.image.borders import picture_window
from midtone.image.ranges import to_planes
from midtone.image.raster import Raster
from midtone.image.statistics import image_statistics

sides = st.sampled_from([0, 1, 7, 30, 90])


def whole(pixels):
    return slice(0, pixels.shape[0]), slice(0, pixels.shape[1])


@given(sides, sides, sides, sides, st.sampled_from([0, 128, 255]))
def test_a_border_is_found_to_the_pixel(top, bottom, left, right, level):
    if level < 255:  # only a stark bar may stand alone
        bottom, right = top and (bottom or 3), left and (right or 3)
    framed = np.pad(dark(), ((top, bottom), (left, right), (0, 0)), constant_values=level)
    assert picture_window(Raster(framed)) == (slice(top, top + 200), slice(left, left + 300))


@pytest.mark.parametrize("level", [0, 255])
def test_a_border_is_found_through_jpeg_ringing(level):
    framed = np.pad(dark(), ((21, 21), (35, 35), (0, 0)), constant_values=level)
    Image.fromarray(framed).save(file := BytesIO(), "JPEG", quality=80)
    assert picture_window(Raster(np.array(Image.open(file)))) == (slice(21, 221), slice(35, 335))


def test_a_black_wall_at_one_side_of_a_dark_photo_is_not_a_border():
    room = np.pad(dark() // 4 + 2, ((0, 0), (60, 0), (0, 0)))
    assert picture_window(Raster(room)) == whole(room)


def test_a_moon_on_black_is_not_a_border():
    rows, columns = np.indices((200, 300))
    night = good() * (np.hypot(rows - 100, columns - 150) < 50)[..., None]
    assert picture_window(Raster(night)) == whole(night)


def test_a_sky_that_burns_out_gradually_is_not_a_border():
    glare = np.linspace(500, 0, 200)[:, None, None]
    burnt = (good() + glare).clip(0, 255).astype(np.uint8)
    assert picture_window(Raster(burnt)) == whole(burnt)


@given(st.integers(1, 700), st.integers(1, 700))
def test_the_thumbnail_is_the_area_average_that_the_network_takes(height, width):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    expected = torch.nn.functional.adaptive_avg_pool2d(torch.from_numpy(to_planes(pixels)), 128)
    assert gap(image_statistics(Raster(pixels)).thumbnail, expected.numpy()).max() < 1e-5


def test_fine_stripes_average_out_in_the_thumbnail_of_a_large_photo():
    stripes = np.zeros((2048, 4096, 3), np.uint8)
    stripes[:, ::8] = 200
    assert gap(255 * image_statistics(Raster(stripes)).thumbnail, 25).max() < 0.6
