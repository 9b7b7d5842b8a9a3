"""The quick way of denoising large pictures, held to the full-size one."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import DATA, dark, gap, needs_data, noisy, with_alpha

import midtone
from midtone import limits
from midtone.image import tiles
from midtone.image.resampling import box_means, enlarged

CLEAN = cv2.resize(dark("chelsea", 1, -5).astype(np.float32), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)[
    :599, :901
]
PHOTO = noisy(CLEAN, 2)


@pytest.fixture(params=[2, 3, 4])
def step(request, monkeypatch):
    monkeypatch.setattr(limits, "REDUCED_PIXELS", (0,) * (request.param - 1))


def test_it_removes_most_of_the_noise_and_keeps_the_tones(step):
    wanted, raw, result = midtone.fix(CLEAN / 255, denoise=0) * 255, midtone.fix(PHOTO, denoise=0), midtone.fix(PHOTO)
    left, found = ((each - wanted * each.mean() / wanted.mean()).std() for each in (result, raw))
    assert left < 0.7 * found
    assert gap(result.mean((0, 1)), raw.mean((0, 1))).max() < 1.5


def test_a_hair_and_a_star_stay(step):
    photo = PHOTO.copy()
    photo[300, 100:800] += 25
    photo[101, 452] = 200
    raw, result = (midtone.fix(photo, denoise=amount)[..., 1].astype(float) for amount in (0, 1))
    hair, star = (lambda x: (x[300] - x[304])[120:780].mean()), (lambda x: x[101, 452] - x[96:106, 460].mean())
    assert min(hair(result) / hair(raw), star(result) / star(raw)) > 0.7


def test_its_tiles_leave_no_seams(step, monkeypatch):
    whole = midtone.fix(PHOTO)
    monkeypatch.setattr(limits, "TILE_PIXELS", 0), monkeypatch.setattr(limits, "MIN_TILE_PIXELS", 25_000)
    monkeypatch.setattr(tiles, "_STRIP", 11 * 901)
    assert gap(midtone.fix(PHOTO), whole).max() <= 1


@pytest.mark.parametrize(
    "form", [with_alpha, lambda pixels: pixels.astype(np.uint16) * 257, lambda pixels: pixels / 255]
)
def test_other_forms_get_the_same_picture(step, form):
    result, wanted = midtone.fix(form(PHOTO)), form(midtone.fix(PHOTO))
    assert gap(result, wanted).mean() < (0.02 if form is with_alpha else 0.003) * wanted.max()


def test_a_lifted_gradient_shows_no_bands(step):
    ramp = np.broadcast_to(np.rint(np.linspace(0, 40, 2048)).astype(np.uint8)[:, None], (512, 2048, 3))
    assert np.diff(midtone.fix(ramp)[256, 120:-120, 1].astype(int)).max() <= 2


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 5), st.sampled_from(["u1", "u2", "f4"]), st.data())
def test_boxes_keep_the_mean_and_any_window_of_the_enlarged_grid_is_that_of_the_whole(height, width, step, dtype, data):
    pixels = (
        np.random.default_rng(0).uniform(0, {"u1": 255, "u2": 65535, "f4": 1}[dtype], (height, width, 2)).astype(dtype)
    )
    grid = box_means(pixels, step, step)
    padded = np.pad(pixels, ((0, -height % step), (0, -width % step), (0, 0)), "edge")
    assert np.allclose(grid.mean((1, 2)), padded.mean((0, 1)) / {"u1": 255, "u2": 65535, "f4": 1}[dtype], atol=1e-5)
    window = tuple(slice(data.draw(st.integers(0, side - 1)), side) for side in (height, width))
    assert np.allclose(enlarged(grid[0], step, window), cv2.resize(grid[0], padded.shape[1::-1])[window], atol=1e-5)


@needs_data
@pytest.mark.parametrize(
    "name",
    ["lol-v1", pytest.param("sice-dark", marks=pytest.mark.xfail(strict=True, reason="it loses 0.13 and 0.16 dB"))],
)
def test_it_loses_little_even_on_photos_that_are_too_small_for_it(monkeypatch, name):
    full = midtone.evaluate(DATA / "pairs" / name, metrics="psnr").mean["psnr"]
    for reduced, decibels in (((0,), 0.1), ((0, 0), 0.15)):
        monkeypatch.setattr(limits, "REDUCED_PIXELS", reduced)
        assert midtone.evaluate(DATA / "pairs" / name, metrics="psnr").mean["psnr"] > full - decibels
