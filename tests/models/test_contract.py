"""What every bundled model promises through `fix`."""

import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from scenes import dark, deep, gap, good, save, shown, with_alpha

import midtone
from midtone.image.ranges import to_planes
from midtone.models.catalogue import list_models
from midtone.networks.registry import resolve

CARDS = {card.name: card for card in list_models()}
pytestmark = pytest.mark.parametrize("model", CARDS)


def test_a_dark_photo_comes_closer_to_the_good_one(model):
    if model == "machine":
        pytest.skip("it is not meant to be looked at")
    before = dark(step=3)
    assert gap(midtone.fix(before, model=model), good(step=3)).mean() < 0.6 * gap(before, good(step=3)).mean()


def test_fix_gives_what_the_module_gives(model):
    pixels = dark()
    expected = midtone.load_module(model)(torch.from_numpy(to_planes(pixels))[None])[0].detach().clamp(0, 1)
    assert gap(midtone.fix(pixels, model=model), 255 * expected.permute(1, 2, 0).numpy()).max() < 1


def test_shape_type_and_alpha_come_back(model):
    small = dark(step=6)
    for pixels in (small[:1, :1], small[:3], small[:, :2], small[..., 1], deep(small), small / 255, with_alpha(small)):
        fixed = midtone.fix(pixels, model=model)
        assert (fixed.shape, fixed.dtype) == (pixels.shape, pixels.dtype)
        assert np.isfinite(fixed).all()
    assert np.array_equal(fixed[..., 3], pixels[..., 3])


def test_strength_runs_from_the_input_to_the_result(model):
    pixels = dark(step=6)
    none, half, full = (midtone.fix(pixels, model=model, strength=strength) for strength in (0, 0.5, 1))
    assert np.array_equal(none, pixels)
    assert none.mean() < half.mean() < full.mean()


def test_black_and_white_frames_are_left_alone(model):
    for level in (0, 255):
        assert (midtone.fix(np.full((40, 40, 3), level, np.uint8), model=model) == level).all()


def test_a_change_that_nobody_would_see_is_a_copy(model, tmp_path):
    source = save(tmp_path / "photo.jpg", dark(step=6))
    result = midtone.fix_file(source, model=model, strength=0.002)
    assert result.status == "unchanged"
    assert result.destination.read_bytes() == source.read_bytes()


def test_the_command_fixes_a_folder(model, command, tmp_path):
    photos = {name: dark(name, step=6) for name in ("coffee", "astronaut", "chelsea")}
    for name, pixels in photos.items():
        save(tmp_path / "in" / f"{name}.png", pixels)
    assert command("fix", "in", "-o", "out", "--model", model)[0] == 0
    for name, pixels in photos.items():
        assert gap(shown(tmp_path / "out" / f"{name}.png"), midtone.fix(pixels, model=model)).max() <= 1


def test_the_card_is_complete(model):
    card = CARDS[model]
    assert midtone.load_model(model).card == card
    assert card.settings == resolve(card.network, card.settings)
    assert card.summary
    assert card.training.data or not list(midtone.load_module(model).parameters())
    assert (card.max_megapixels is None) == (midtone.load_model(model).unsteady is None)


def test_the_module_passes_gradients_to_the_picture(model):
    image = torch.from_numpy(to_planes(dark(step=6)))[None].requires_grad_()
    midtone.load_module(model)(image).mean().backward()
    assert image.grad.isfinite().all()
    assert image.grad.abs().sum() > 0


def test_the_transform_fixes_a_samples_picture_and_passes_its_labels_on(model):
    pixels, transform = dark(step=6), pickle.loads(pickle.dumps(midtone.Transform(model, strength=0.8)))
    wanted, sample = midtone.fix(pixels, model=model, strength=0.8), transform({"image": [pixels], "label": [3]})
    assert np.array_equal(sample["image"][0], wanted)
    assert np.array_equal(transform(Image.fromarray(pixels), "cup")[0], wanted)
    assert (sample["label"], transform((pixels, 1, 2))[1:]) == ([3], (1, 2))


@pytest.mark.parametrize("strength", [0, 1])
def test_the_controls_act_on_top_of_it(model, strength):
    pixels = dark(step=4, stops=-2)
    usual, brighter, warmer, grey = (
        midtone.fix(pixels, model=model, strength=strength, **control).astype(float)
        for control in ({}, {"shadows": 0.6}, {"warmth": 0.5}, {"saturation": -1})
    )
    assert brighter.mean() > usual.mean() + 2
    assert np.ptp(warmer.mean((0, 1))) > np.ptp(usual.mean((0, 1))) + 4
    assert np.ptp(grey, axis=2).mean() < 1
