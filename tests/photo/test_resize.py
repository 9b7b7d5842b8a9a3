"""`resize` reduces a picture well, whatever it holds."""

import dngs
import numpy as np
import phones
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import dark, gap, good, save, shown

import midtone
from midtone.errors import UsageError
from midtone.image import resizing


def reduce(pixels, side):
    return midtone.fix(pixels, strength=0, resize=side)


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 100), st.integers(1, 4), st.sampled_from("BHf"))
def test_the_longer_side_fits_and_a_flat_picture_stays_flat(height, width, side, channels, dtype):
    pixels = np.full((height, width, channels), {"B": 200, "H": 50000, "f": 0.75}[dtype], dtype)
    result = reduce(pixels, side)
    assert (max(result.shape[:2]), result.shape[2], result.dtype) == (min(side, max(height, width)), channels, dtype)
    assert np.allclose(result, pixels[0, 0])
    assert not np.shares_memory(result, pixels)


@pytest.mark.parametrize("side", [50, 130, 333])
def test_stripes_too_fine_to_keep_leave_no_moire(side, tmp_path):
    stripes = np.rint(128 + 100 * np.sin(2 * np.pi * 0.8 * side * np.arange(800) / 800)).astype(np.uint8)
    source = save(tmp_path / "a.jpg", np.tile(stripes, (200, 1)), quality=98)
    assert shown(midtone.fix_file(source, tmp_path / "b.png", strength=0, resize=side).destination)[:, 4:-4].std() < 4


@pytest.mark.parametrize("pixels", [good(), good().astype(np.uint16) * 257], ids=["8 bits", "16 bits"])
def test_strips_leave_no_seam(pixels, monkeypatch):
    monkeypatch.setattr(resizing, "_STRIP", 1)
    wanted = Image.fromarray(good()).resize((110, 73), Image.Resampling.LANCZOS)
    assert np.percentile(gap(reduce(pixels, 110) / (257 if pixels.itemsize == 2 else 1), wanted), 99.5) <= 1.5


def test_a_hidden_colour_does_not_bleed_into_the_edge():
    pixels = np.full((60, 60, 4), (255, 0, 0, 0), np.uint8)
    pixels[15:44, 15:44] = 0, 200, 0, 255
    result = reduce(pixels, 17)
    assert (result[result[..., 3] > 0][:, :3] == (0, 200, 0)).all()


def test_a_sideways_photo_stays_upright_as_a_file_and_as_a_pil_image(tmp_path):
    (exif := Image.Exif())[274] = 6
    source = save(tmp_path / "a.jpg", np.rot90(good(step=1)), exif=exif, quality=95)
    wanted = Image.fromarray(good(step=1)).resize((75, 50), Image.Resampling.LANCZOS)
    result = midtone.fix_file(source, strength=0, resize=75)
    assert (result.status, gap(shown(result.destination), wanted).mean() < 5) == ("fixed", True)
    with Image.open(source) as image:
        assert gap(np.rot90(reduce(image, 75), -1), wanted).mean() < 2


def test_a_photo_that_is_small_enough_and_well_exposed_is_copied(tmp_path):
    result = midtone.fix_file(source := save(tmp_path / "a.jpg"), strength=0, resize=300)
    assert result.destination.read_bytes() == source.read_bytes()


@pytest.mark.parametrize("size", [(120, 80), (18, 12)])
def test_a_gain_map_is_reduced_with_its_photo(size, tmp_path):
    (source := tmp_path / "a.jpg").write_bytes(phones.gain_map_jpeg("ultra"))
    result = midtone.fix_file(source, resize=size[0])
    assert result.notes == ()
    assert np.nanmedian(abs(phones.boost(result.destination) - phones.expected_boost("ultra", size))) < 0.1


def test_a_raw_file_is_developed_at_the_smaller_size(tmp_path):
    dngs.write(source := tmp_path / "a.dng", dngs.landscape())
    whole, small = (
        shown(midtone.fix_file(source, tmp_path / f"{side}.jpg", exposure=-1, resize=side).destination)
        for side in (None, 60)
    )
    assert (small.shape, abs(small.mean() - whole.mean()) < 3) == ((40, 60, 3), True)


@pytest.mark.parametrize("side", [0, -5, 2.5, "9"])
def test_a_side_is_a_number_of_pixels(side):
    with pytest.raises(UsageError, match="whole pixels"):
        reduce(dark(), side)
