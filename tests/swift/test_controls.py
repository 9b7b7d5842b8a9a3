"""The controls that users set, and those that `measure` and `--json` report."""

import dataclasses
import json

import cv2
import numpy as np
import pytest
import torch
from scenes import DATA, dark, gap, good, needs_data, noisy, save, shown

import midtone
from midtone.image.colour import to_lab
from midtone.image.ranges import to_planes
from midtone.research.datasets.reading import read_rgb
from midtone.swift.noise import measure_noise

PHOTO = good("astronaut")


def lab(pixels):
    return to_lab(to_planes(pixels))


SHADE, LIT = (test(cv2.blur(lab(PHOTO)[0], (15, 15))) for test in (lambda x: (x > 5) & (x < 25), lambda x: x > 72))
EFFECTS = {
    "shadows": lambda result: result[0][SHADE].mean(),
    "highlights": lambda result: result[0][LIT].mean(),
    "contrast": lambda result: result[0].std(),
    "saturation": lambda result: np.hypot(*result[1:]).mean(),
    "warmth": lambda result: result[2].mean(),
    "tint": lambda result: result[1].mean(),
}


@pytest.mark.parametrize("name", EFFECTS)
@pytest.mark.parametrize(("photo", "strength"), [(PHOTO, 0), (PHOTO, 1), (dark("astronaut", stops=-2), 1)])
def test_each_control_moves_its_own_quantity_steadily(name, photo, strength):
    results = [midtone.fix(photo, strength=strength, **{name: value}) for value in (-1, -0.5, 0, 0.5, 1)]
    assert (np.diff([EFFECTS[name](lab(result)) for result in results]) > 0.5).all()


def test_shadows_spare_the_light_and_highlights_the_shade():
    assert gap(midtone.fix(PHOTO, shadows=0.5), PHOTO)[LIT].mean() < 6
    assert gap(midtone.fix(PHOTO, highlights=-1), PHOTO)[SHADE].mean() < 3


@pytest.mark.parametrize("control", [{"warmth": 0.6}, {"tint": -0.6}, {"saturation": 0.8}])
def test_the_colour_controls_keep_the_lightness_and_a_burnt_white(control):
    photo = PHOTO.copy()
    photo[:8, :8] = 255
    result = midtone.fix(photo, strength=0, **control)
    assert abs(lab(result)[0].mean() - lab(photo)[0].mean()) < 2
    assert (result[:8, :8] == 255).all()


@pytest.mark.parametrize("gains", [(1, 0.85, 0.6), (0.75, 0.9, 1), (0.85, 1, 0.85)])
def test_an_automatic_white_balance_takes_a_cast_off_whites(gains):
    photo = np.rint(0.95 * PHOTO * gains).astype(np.uint8)
    white = LIT & (np.hypot(*lab(PHOTO)[1:]) < 8)
    before, kept, after = (
        np.hypot(*lab(pixels)[1:, white].mean(1))
        for pixels in (photo, midtone.fix(photo), midtone.fix(photo, white_balance="auto"))
    )
    assert min(before, kept) > 10
    assert after < 0.6 * before


@needs_data
@pytest.mark.parametrize("name", ["vv-P1040134.jpg", "lime-3.bmp"])
def test_an_automatic_white_balance_makes_a_real_lamplit_photo_neutral(name):
    photo = read_rgb(DATA / "wild" / name)[::2, ::2]
    whitest = (photo.min(2) > np.percentile(photo.min(2), 75)) & (photo.max(2) < 240)
    kept, neutral = (lab(midtone.fix(photo, white_balance=choice, denoise=0)) for choice in ("keep", "auto"))
    assert np.hypot(*neutral[1:, whitest].mean(1)) < 7 < 15 < np.hypot(*kept[1:, whitest].mean(1))


def test_denoise_2_cleans_a_well_exposed_noisy_photo_and_1_leaves_it():
    clean = good("chelsea", 1)
    photo = noisy(clean, 8)
    assert np.array_equal(midtone.fix(photo), photo)
    half, full = (gap(midtone.fix(photo, denoise=amount), clean).mean() for amount in (1.5, 2))
    assert full < half < 0.8 * gap(photo, clean).mean()
    assert full < 0.55 * gap(photo, clean).mean()


@pytest.mark.parametrize("name", ["chelsea", "astronaut"])
def test_the_denoiser_leaves_clean_fur_and_skin_alone(name):
    photo = dark(name, 1, -2.5)
    cleaned, plain = (cv2.Laplacian(midtone.fix(photo, denoise=amount)[..., 1], cv2.CV_32F) for amount in (1, 0))
    assert cleaned.std() > 0.9 * plain.std()


@pytest.mark.parametrize("model", ["swift", "machine"])
def test_the_noise_that_a_users_exposure_shows_is_removed(model):
    clean = dark("chelsea", 1)
    wanted, raw, cleaned = (
        midtone.fix(photo, model=model, strength=0, exposure=3, denoise=amount)
        for photo, amount in ((clean, 0), (noisy(clean), 0), (noisy(clean), 1))
    )
    assert gap(cleaned, wanted).mean() < 0.6 * gap(raw, wanted).mean()


@pytest.mark.parametrize("sigma", [2, 6])
def test_the_measured_noise_follows_the_true_noise_and_not_the_texture(sigma):
    photo = dark("coffee", 1, -1)
    clean, found = (255 * measure_noise(to_planes(pixels)[:, None])[0] for pixels in (photo, noisy(photo, sigma)))
    expected = 0.67 * 0.8 * sigma  # of luma, as a mean absolute value
    assert clean < 0.7
    assert found == pytest.approx(np.hypot(expected, clean), rel=0.2)


def test_measure_gives_frozen_controls_that_are_zero_for_a_good_photo():
    assert midtone.measure(good()) == midtone.Controls()
    controls = midtone.measure(dark())
    assert controls.exposure > 1.5
    assert midtone.measure(torch.tensor(dark()).permute(2, 0, 1)).exposure == pytest.approx(controls.exposure, abs=0.01)
    with pytest.raises(dataclasses.FrozenInstanceError):
        controls.exposure = 0
    with pytest.raises(midtone.MidtoneError, match="no named controls"):
        midtone.measure(dark(), model="swift-bold")


def test_the_command_takes_the_controls_and_reports_them(command, tmp_path):
    save(tmp_path / "a.png", photo := dark())
    status, printed, _ = command("fix", "a.png", "--shadows", "0.25", "--tint", "-0.5", "--denoise", "1.5", "--json")
    [result] = json.loads(printed)["results"]
    wanted = midtone.measure(photo) + midtone.Controls(shadows=0.25, tint=-0.5)
    assert (status, result["controls"]) == (0, pytest.approx(dataclasses.asdict(wanted), abs=1e-3))
    assert np.array_equal(shown(tmp_path / "a-fixed.png"), midtone.fix(photo, shadows=0.25, tint=-0.5, denoise=1.5))


def test_the_api_takes_the_controls(server, tmp_path):
    files = {"file": ("a.png", save(tmp_path / "a.png", PHOTO).read_bytes())}
    answer = server.client.post("/api/fix", files=files, data={"contrast": 0.5, "white_balance": "auto"})
    (tmp_path / "b.png").write_bytes(answer.content)
    assert gap(shown(tmp_path / "b.png"), midtone.fix(PHOTO, contrast=0.5, white_balance="auto")).max() <= 1
    refused = server.client.post("/api/fix", files=files, data={"warmth": 3})
    assert (refused.status_code, refused.json()["detail"]) == (400, "warmth must be from -1 to 1, not 3")


@pytest.mark.parametrize(
    "options", [{"shadows": 1.1}, {"tint": float("nan")}, {"denoise": 2.1}, {"white_balance": "x"}]
)
def test_a_control_out_of_range_is_refused(options):
    with pytest.raises(midtone.MidtoneError, match=next(iter(options)).replace("_", " ")):
        midtone.fix(PHOTO, **options)
