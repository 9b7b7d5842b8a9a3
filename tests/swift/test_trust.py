"""The faults that would keep a photographer from leaving the default model alone with a folder."""

from functools import cache

import cv2
import numpy as np
import pytest
import skimage.data
from pages import PAGES
from scenes import DATA, dark, gap, good, needs_data, noisy, save

import midtone
from midtone.image.colour import to_lab
from midtone.image.ranges import to_planes
from midtone.research.datasets.reading import read_rgb
from midtone.research.evaluation.trials import TRIALS, Trial
from midtone.research.metrics import trust
from midtone.swift.faces import find_faces
from midtone.swift.graphics import graphic_share

FACE = slice(45, 80), slice(95, 130)  # in the astronaut at half size
WILD = sorted(path.name for path in (DATA / "wild").glob("*"))


def face(pixels):
    return to_lab(to_planes(pixels[FACE]))[0].mean()


def quick_fix(pixels):
    return midtone.fix(pixels, denoise=0)


@cache
def wild(name):
    pixels = read_rgb(next(DATA.glob(name if "/" in name else f"wild/{name}*")))
    return Trial(pixels, quick_fix(pixels), quick_fix)


@pytest.mark.parametrize("name", ["coffee", "astronaut", "chelsea"])
def test_a_good_photo_is_left_alone(name):
    assert trust.change(good(name), midtone.fix(good(name))) < 1


@pytest.mark.parametrize("stops", [-2, -3.5])
def test_an_evenly_under_exposed_photo_gets_back_its_whites_and_its_colour(stops):
    result = midtone.fix(dark(stops=stops))
    assert np.percentile(result, 99.5) > 200
    found, wanted = (np.hypot(*to_lab(to_planes(pixels))[1:]).mean() for pixels in (result, good()))
    assert found > 0.75 * wanted


def test_a_dark_photo_of_a_soft_subject_does_not_come_out_flat():
    assert 0.8 < midtone.fix(dark("chelsea", stops=-5))[..., 1].std() / good("chelsea")[..., 1].std() < 1.3


@pytest.mark.parametrize("name", PAGES)
def test_screenshots_and_scans_are_left_alone(name):
    pixels = PAGES[name]()
    assert np.array_equal(midtone.fix(pixels), pixels)


def test_a_photo_that_is_half_burnt_out_is_not_taken_for_a_page():
    photo = trust.re_exposed(np.dstack([skimage.data.camera()] * 3), 2)
    assert (photo == 255).mean() > 0.5
    assert graphic_share(to_planes(photo)) == 0


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_face_is_found_in_the_dark_and_in_a_mirror(mirrored):
    y, x, *_, weight = find_faces(to_planes(dark("astronaut")[:, :: -1 if mirrored else 1]), 1)[0]
    assert weight == 1
    assert FACE[0].start < 256 * y < FACE[0].stop
    assert FACE[1].start < 256 * (1 - x if mirrored else x) < FACE[1].stop


def lit_alone(surroundings, subject=0.0):
    """The astronaut with her face and everything else re-exposed apart."""
    mask = np.zeros((256, 256), np.float32)
    mask[20:105, 70:155] = 1
    mask = cv2.GaussianBlur(mask, (0, 0), 4)[..., None]
    near, far = (trust.re_exposed(good("astronaut"), stops) for stops in (subject, surroundings))
    return np.rint(mask * near + (1 - mask) * far).astype(np.uint8)


@pytest.mark.parametrize("surroundings", [-4.5, -2.5, 2])
def test_a_well_lit_face_stays_as_it_is_whatever_surrounds_it(surroundings):
    photo = lit_alone(surroundings, subject=-0.4)
    assert 50 <= face(photo) <= 75
    assert abs(face(midtone.fix(photo)) - face(photo)) <= 8


def test_a_face_in_shadow_is_lifted_in_a_bright_frame():
    photo = lit_alone(0.3, subject=-4.8)
    assert face(midtone.fix(photo)) > face(photo) + 12


def test_dark_skin_in_good_light_is_not_lightened():
    photo, darker = good("astronaut"), lit_alone(0, subject=-2.8)
    # Skin reflects less, but eyes, teeth and sheen are as bright as on any face.
    sheen = photo.min(2, keepdims=True) >= np.percentile(photo[FACE].min(2), 95)
    photo = np.where(sheen, photo, darker)
    assert face(photo) < 36
    assert abs(face(midtone.fix(photo)) - face(photo)) < 2


@pytest.mark.parametrize("name", ["coffee", "astronaut"])
def test_near_identical_frames_get_near_identical_results(name):
    assert trust.steadiness(good(name, 4), quick_fix)[0] <= 3


@pytest.mark.parametrize("stops", [-4, -2, 1.5])
@pytest.mark.parametrize("name", ["coffee", "astronaut", "chelsea"])
def test_mirroring_or_three_percent_more_exposure_moves_little(name, stops):
    photo = trust.re_exposed(good(name), stops)
    result = quick_fix(photo)
    assert gap(quick_fix(photo[:, ::-1])[:, ::-1], result).max() <= 1
    assert gap(quick_fix((photo / 255 * 1.03).clip(0, 1)) * 255, result).mean() <= 8


def test_the_black_around_a_lit_subject_stays_black():
    rows, columns = np.indices((200, 300))
    spot = np.exp(-((np.hypot(rows - 100, columns - 150) / 50) ** 2))[..., None]
    night = np.rint(0.8 * good() * spot + (2, 1, 0)).astype(np.uint8)
    level, chroma = trust.black(night, midtone.fix(night))
    assert level < 12
    assert chroma < 3


def test_highlights_in_a_dark_photo_do_not_clip():
    photo = dark(stops=-5)
    photo[:30, :120] = np.linspace(150, 249, 120)[:, None]
    result = midtone.fix(photo)
    assert result[100:].mean() > 1.5 * photo[100:].mean()
    assert trust.clipped(photo, result) < 0.1


def test_a_lifted_gradient_shows_no_bands():
    ramp = np.broadcast_to(np.rint(np.linspace(0, 40, 1024)).astype(np.uint8)[:, None], (256, 1024, 3))
    banded, smooth = (np.diff(midtone.fix(ramp, denoise=amount)[128, 60:-60, 1].astype(int)).max() for amount in (0, 1))
    assert smooth <= 2 < banded


def test_colour_blotches_in_lifted_shadows_fade_and_texture_stays():
    stains = cv2.resize(np.random.default_rng(0).normal(0, 2, (67, 100, 3)), (600, 400), interpolation=cv2.INTER_CUBIC)
    photo = noisy(dark(step=1) + stains - stains.mean(2, keepdims=True), 1)
    result = midtone.fix(photo)
    clean, toned = (to_lab(to_planes(quick_fix(pixels))) for pixels in (dark(step=1), photo))
    left, found = (np.std(lab[1:] - clean[1:], axis=(1, 2)).mean() for lab in (to_lab(to_planes(result)), toned))
    assert left < 0.75 * found
    grain, wanted = (cv2.Laplacian(pixels[..., 1], cv2.CV_32F).std() for pixels in (result, quick_fix(dark(step=1))))
    assert grain > 0.7 * wanted


def test_over_exposed_skin_does_not_turn_grey():
    photo = trust.re_exposed(good("astronaut"), 1.2)
    before, after = (np.ptp(pixels[FACE].mean((0, 1))) for pixels in (photo, midtone.fix(photo)))
    assert face(midtone.fix(photo)) < face(photo) - 3
    assert after > before


def test_evaluate_runs_the_trials_on_a_model_and_on_finished_results(tmp_path):
    save(tmp_path / "photos/a.png", photo := dark("astronaut", step=4))
    save(tmp_path / "theirs/a.png", (4 * photo.astype(int)).clip(0, 255).astype(np.uint8))
    ours, theirs = midtone.evaluate(tmp_path / "photos", "swift", results=tmp_path / "theirs", task="trust").scores
    assert ours.worst["clipped"] < 1 < 10 < theirs.worst["clipped"]
    assert {"step", "turn", "twice"} <= set(ours.worst) - set(theirs.worst)
    assert gap(ours.worst["change"], trust.change(photo, midtone.fix(photo))) < 1e-6


@needs_data
def test_kodaks_photos_are_left_alone():
    scores = midtone.evaluate(DATA / "good", against_input=True, metrics="psnr,change")
    assert scores.mean["psnr"] >= 52
    assert sum(image.values["change"] > 5 for image in scores.images) == 0


@needs_data
@pytest.mark.parametrize("name", [*WILD, "brackets/phone-12mp/3.jpg"])
def test_a_wild_photo_keeps_its_faces_its_black_and_its_highlights(name):
    limits = {"face-shift": 8, "black": 11.9, "black-chroma": 4, "clipped": 1}
    trial = wild.__wrapped__(name)
    found = {measure: TRIALS[measure][1](trial) or 0 for measure in limits}
    assert {measure: value for measure, value in found.items() if value > limits[measure]} == {}


@needs_data
@pytest.mark.parametrize("name", ["vv-P1020741", "vv-P1010732"])
def test_a_real_backlit_face_is_clearly_lifted(name):
    assert TRIALS["face-lift"][1](wild(name)) > 12


@needs_data
def test_a_real_portrait_is_steady_through_a_sweep_of_exposures():
    assert wild("msec-a2192").steadiness[0] <= 3
