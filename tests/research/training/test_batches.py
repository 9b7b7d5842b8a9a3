import numpy as np
import pytest
import torch
from scenes import dark, good, save

import midtone
from midtone.research.training import losses, scene_matching
from midtone.research.training.batches import Sampler
from midtone.research.training.dataset import find_scenes
from midtone.research.training.image_cache import load_cache
from midtone.research.training.recipe import Data, Loss


def sampler(folder, **settings):
    data = Data(**settings)
    torch.manual_seed(0)
    return Sampler(
        load_cache(*find_scenes(folder, data.mix), data, folder, torch.device("cpu"), lambda done: None), data
    )


def test_inputs_and_targets_stay_aligned_through_every_turn(pairs):
    drawn = sampler(pairs, batch=32, view=64, crop=32, windows=True)
    batch = drawn.draw(drawn.cache.training)
    for pictures in (batch.views, batch.crops):
        assert (pictures.input - pictures.target / 4).abs().max() < 2 / 255


def test_a_crop_knows_its_place_in_its_view(tmp_path):
    rows, columns = np.indices((256, 256), np.uint8)
    for name, blue in (("a", good()[:128, :128, 0]), ("b", good("astronaut")[:128, :128, 0])):
        coded = np.dstack([rows, columns, blue.repeat(2, 0).repeat(2, 1)])
        save(tmp_path / f"input/{name}.png", coded), save(tmp_path / f"target/{name}.png", coded)
    drawn = sampler(tmp_path, batch=32, view=64, crop=32, windows=True)
    views, crops, *_ = drawn.draw(drawn.cache.training)
    for k in range(32):
        row, column = (int(64 * places[k, 5]) for places in (crops.rows, crops.columns))
        assert (views.input[k, :2, row, column] - crops.input[k, :2, 5, 5]).abs().max() < 6 / 255


def test_good_photos_are_darkened_brightened_or_left_exactly(photos):
    drawn = sampler(photos, batch=200, view=32)
    views, _, right, _ = drawn.draw(drawn.cache.training)
    shift = (views.input - views.target).mean((1, 2, 3))
    assert (views.input - views.target)[right.flatten()].abs().max() < 0.6 / 255
    assert min((shift < -0.1).sum(), (shift > 0.05).sum(), right.sum()) > 10


def test_a_scene_is_known_at_any_exposure():
    pictures = [good(), good("astronaut"), dark(), dark("astronaut", stops=-2), good("chelsea")]
    assert scene_matching.group([scene_matching.edge_descriptor(picture) for picture in pictures]).tolist() == [
        0,
        1,
        0,
        1,
        4,
    ]


def test_no_scene_is_on_both_sides_of_the_validation_split(tmp_path):
    for name in ("coffee", "astronaut", "chelsea", "rocket"):
        for stops in (0, -1, -2):
            save(tmp_path / f"{name}{stops}.png", dark(name, stops=stops))
    cache = sampler(tmp_path, view=32, validation=0.25).cache
    training, validation = (
        {tuple(size) for size in split.examples[:, 2:4].tolist()} for split in (cache.training, cache.validation)
    )
    assert (len(training), len(validation), training & validation) == (3, 1, set())


def test_a_bracket_without_a_reference_is_trained_towards_its_fusion(tmp_path):
    for name in ("coffee", "astronaut"):
        for stops in (-4, -2, 0):
            save(tmp_path / name / f"{-stops}.png", dark(name, stops=stops))
    drawn = sampler(tmp_path, batch=16, view=32)
    views = drawn.draw(drawn.cache.training).views
    assert views.target.mean((1, 2, 3)).std() < 0.01 < views.input.mean((1, 2, 3)).std()


def test_a_mix_names_the_folders_that_are_missing(pairs):
    with pytest.raises(midtone.MidtoneError, match="lowkey"):
        find_scenes(pairs, {"high": 0.5, "lowkey": 0.5})


def test_the_tone_matched_reference_takes_the_tones_and_not_the_noise():
    reference = torch.from_numpy(good()[:96, :96] / np.float32(255)).permute(2, 0, 1)[None]
    toned = 0.1 + 0.5 * reference * (1 + 0.2 * torch.linspace(-1, 1, 96))
    noise = 0.05 * torch.randn(toned.shape, generator=torch.Generator().manual_seed(0))
    assert (losses.tone_matched(toned + noise, reference) - toned).abs().mean() < 0.003


@pytest.mark.parametrize(
    ("distance", "summed", "expected"),
    [
        ("absolute", True, 24),
        ("squared", True, 48),
        ("euclidean", True, 48**0.5),
        ("squared", False, 4),
        ("euclidean", False, 2),
    ],
)
def test_the_papers_norms(distance, summed, expected):
    ones = torch.ones(5, 3, 2, 2)
    assert losses.distance(3 * ones, ones, Loss(distance, summed)).item() == pytest.approx(expected)
