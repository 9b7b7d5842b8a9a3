import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scenes import gap, good
from skimage.color import rgb2lab

from midtone.image import transfer
from midtone.image.colour import SRGB, CmykSpace, RgbSpace, matrix_to_srgb, to_lab
from midtone.image.orientation import upright, upright_view
from midtone.image.ranges import narrow, to_planes, widen
from midtone.image.raster import to_model

WIDE = matrix_to_srgb((0.708, 0.292, 0.170, 0.797, 0.131, 0.046, 0.3127, 0.3290))
WHOLE = slice(None), slice(None)


@pytest.mark.parametrize(
    ("curve", "stored", "light"),
    [
        (transfer.SRGB, 0.5, 0.21404),
        (transfer.SRGB, 0.02, 0.001548),
        (transfer.PQ, 0.58069, 1),
        (transfer.HLG, 0.75, 1),
    ],
)
def test_transfers_match_their_standards(curve, stored, light):
    assert curve.decode(np.float32([stored])) == pytest.approx(light, rel=1e-3)
    assert curve.encode(np.float32([light])) == pytest.approx(stored, rel=1e-3)


def test_the_matrix_from_bt2020_is_that_of_bt2407():
    assert WIDE[0] == pytest.approx([1.6605, -0.5876, -0.0728], abs=1e-4)


@given(
    st.sampled_from([transfer.SRGB, transfer.LINEAR, transfer.HLG, transfer.PQ, transfer.gamma(1.8)]),
    st.sampled_from([None, WIDE]),
    st.floats(1, 50),
    st.integers(0, 1000),
)
def test_any_colour_reaches_the_model_inside_its_range_and_comes_back(curve, matrix, headroom, seed):
    stored = np.random.default_rng(seed).uniform(0.2, 1, (3, 8, 8)).astype(np.float32)
    seen, restore = to_model(stored, RgbSpace(curve, matrix), headroom)
    assert 0 <= seen.min() <= seen.max() <= 1 + 1e-6
    assert gap(restore(seen, WHOLE), stored).max() < 4e-3


def test_floats_outside_the_range_come_back():
    stored = np.random.default_rng(0).uniform(-0.3, 3, (3, 8, 8)).astype(np.float32)
    seen, restore = to_model(stored, SRGB, 4)
    assert gap(restore(seen, WHOLE), stored).max() < 1e-3


def test_an_untouched_cmyk_pixel_keeps_its_separation():
    inks = np.random.default_rng(0).uniform(0, 0.9, (4, 8, 8)).astype(np.float32)
    seen, restore = to_model(inks, CmykSpace())
    assert gap(restore(seen, WHOLE), inks).max() < 1e-3


def test_lab_agrees_with_scikit_image():
    assert gap(to_lab(to_planes(good())).transpose(1, 2, 0), rgb2lab(good())).max() < 0.05


@pytest.mark.parametrize("bits", [10, 12])
def test_widening_is_reversible(bits):
    samples = np.arange(1 << bits, dtype=np.uint16)
    assert widen(samples, bits)[-1] == 65535
    assert np.array_equal(narrow(widen(samples, bits), bits), samples)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_agree_with_pillow(orientation):
    image = Image.fromarray(good(step=20))
    image.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(image))
    assert np.array_equal(upright(good(step=20), orientation), expected)
    assert np.array_equal(upright_view(good(step=20), orientation), expected)
