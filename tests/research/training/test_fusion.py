import numpy as np
import pytest
import torch
from brackets import bracket
from scenes import save

from midtone.errors import SourceError, UsageError
from midtone.image.ranges import to_planes
from midtone.networks.registry import build
from midtone.research.metrics.fusion import SCALE_WEIGHTS, mef_ssim
from midtone.research.training import run
from midtone.research.training.fusion_objective import FusionObjective, structure_losses
from midtone.research.training.recipe import parse_changes, read_recipe

SMALL = ["data.crop=192", "data.batch=1", "data.frames=[2, 3]", "checks=1", "optimiser.warmup=0", "optimiser.steps=8"]


@pytest.fixture(scope="module")
def sequences(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sequences")
    for name in ("coffee", "astronaut", "rocket"):
        for k, frame in enumerate(bracket(name, (2, -2, 0), step=2)):
            save(folder / f"{name}/{k}.png", frame)
    return folder


def test_the_loss_follows_the_metric():
    frames = bracket()
    window = FusionObjective(build("swift-fusion", {}), read_recipe("swift-fusion"), False).window
    stack = torch.tensor(np.stack([to_planes(frame) for frame in frames]))[None]
    for k, frame in enumerate(frames):
        scales = 1 - np.array(structure_losses(stack[:, k], stack, window, 3))
        assert np.prod(scales ** (SCALE_WEIGHTS / SCALE_WEIGHTS.sum())) == pytest.approx(
            mef_ssim(frame, frames), abs=0.015
        )


@pytest.fixture
def unexported(no_plots, monkeypatch):
    monkeypatch.setattr(run, "export", lambda *arguments, **options: None)  # tracing takes a minute
    monkeypatch.setattr("midtone.research.training.batches._VALIDATION_PIXELS", 100_000)


def test_the_default_fusion_learns_from_brackets(sequences, tmp_path, unexported):
    first, last = run.train(read_recipe("swift-fusion", parse_changes(SMALL)), sequences, tmp_path).history
    assert last.loss < first.loss


def test_hdfformer_fits_its_brackets_better_as_it_trains(sequences, tmp_path, unexported):
    """Two scenes are too few for so large a network to do better on a third."""
    changes = parse_changes([*SMALL, "data.crop=64", "start=''", "optimiser.steps=32", "checks=2"])
    _, early, late = run.train(read_recipe("hdfformer-fusion", changes), sequences, tmp_path).history
    assert late.training_loss < early.training_loss


def test_a_fusion_needs_brackets(photos, sequences, tmp_path):
    with pytest.raises(SourceError, match="trains on brackets"):
        run.train(read_recipe("swift-fusion"), photos, tmp_path)
    with pytest.raises(UsageError, match=r"data\.frames"):
        run.train(read_recipe("swift-fusion", {"data": {"frames": []}}), sequences, tmp_path)
