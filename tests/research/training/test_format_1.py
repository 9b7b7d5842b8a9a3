"""What version 0.1 stored still opens. The fixtures were written by it, with the arguments below."""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from scenes import dark, gap, shown

import midtone
from midtone.research.training.checkpoint import read_checkpoint, write_checkpoint

FIXTURES = Path(__file__).parents[2] / "fixtures/format-1"
CHANGES = ["data.batch=4", "data.crop=32", "optimiser.steps=30", "optimiser.warmup=2", "checks=2", "keep=last"]
CHANGES += ["settings.tone_width=4", "settings.widths=[4,4,4]", "settings.hidden=[4,4,4,4]"]
SETS = [word for change in CHANGES for word in ("--set", change)]

pytestmark = pytest.mark.usefixtures("no_plots")


def test_a_model_folder_gives_the_picture_that_its_network_gave():
    photo, wanted = dark(step=4), shown(FIXTURES / "result.png")
    assert gap(wanted, photo).mean() > 10
    assert gap(midtone.fix(photo, model=FIXTURES / "model"), wanted).max() <= 1
    assert gap(midtone.fix(torch.tensor(photo), model=FIXTURES / "model"), wanted).max() <= 1


@pytest.mark.parametrize("start", [[], ["--from", "swift"]])
def test_a_stopped_run_goes_on_under_the_same_command(command, pairs, tmp_path, monkeypatch, start):
    monkeypatch.setattr("midtone.research.training.export._export_grid", lambda network, folder: None)
    shutil.copytree(FIXTURES / "run", tmp_path / "run")
    if start:
        progress, tensors = read_checkpoint(tmp_path / "run")
        progress.recipe["start"] = "swift"
        write_checkpoint(tmp_path / "run", progress, tensors)
    status, _, log = command("train", "swift", "--data", pairs, "-o", "run", *SETS, *start)
    assert (status, "going on from step 15" in log) == (0, True), log
    ours, theirs = (load_file(folder / "weights.safetensors") for folder in (tmp_path / "run", FIXTURES / "model"))
    assert max((ours[name] - theirs[name]).abs().max() for name in theirs) < 0.02


def test_a_model_folder_can_be_trained_further(command, pairs, monkeypatch):
    monkeypatch.setattr("midtone.research.training.export._export_grid", lambda network, folder: None)
    arguments = "--from", FIXTURES / "model", *SETS, "--set", "optimiser.steps=2"
    assert command("train", "swift", "--data", pairs, "-o", "more", *arguments)[0] == 0
    assert (
        midtone.load_module("more").state_dict().keys() == midtone.load_module(FIXTURES / "model").state_dict().keys()
    )
