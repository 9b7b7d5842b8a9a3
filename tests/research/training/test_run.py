import json
import os
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from scenes import dark, gap, good, save

import midtone
from midtone.research.training import loop, objectives, run
from midtone.research.training.checkpoint import CHECKPOINT, read_checkpoint
from midtone.research.training.recipe import parse_changes, read_recipe
from midtone.research.training.step import TrainingStep, section

SMALL = ["data.batch=4", "data.crop=32", "optimiser.steps=6", "optimiser.warmup=2", "checks=2"]


def train(name, data, folder, *changes):
    return run.train(read_recipe(name, parse_changes([*SMALL, *changes])), data, folder)


def sets(*changes):
    return [word for change in (*SMALL, *changes) for word in ("--set", change)]


def test_swift_learns_from_random_weights_and_fix_takes_the_result(command, pairs, tmp_path):
    changes = sets("optimiser.steps=100", "optimiser.rate=8e-3", "data.jitter=0", "data.batch=8")
    status, _, log = command("train", "swift", "--data", pairs, "-o", "mine", *changes)
    history = read_checkpoint(tmp_path / "mine")[0].history
    assert status == 0, log
    assert history[-1].psnr > history[0].psnr + 2
    assert {"loss.png", "samples.png", "card.json", "meter.onnx"} <= set(os.listdir("mine"))
    assert gap(midtone.fix(good() // 4, model="mine"), good()).mean() < 0.5 * gap(good() // 4, good()).mean()
    assert str(tmp_path) not in (tmp_path / "mine/card.json").read_text()


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize(
    ("name", "more"), [("hdfformer", ["data.view=32"]), ("fourllie-released", ["loss.perceptual=0"])]
)
def test_the_papers_networks_learn_from_random_weights(pairs, tmp_path, name, more):
    history = train(name, pairs, tmp_path, "optimiser.steps=24", "optimiser.rate=2e-3", *more).history
    assert history[-1].psnr > history[0].psnr + 2


@pytest.mark.usefixtures("no_plots")
def test_the_perceptual_term_reaches_the_gradient(pairs, tmp_path, monkeypatch):
    shapes = {0: (4, 3), 2: (4, 4), 5: (4, 4), 7: (4, 4), 10: (4, 4), 12: (4, 4), 14: (4, 4)}
    torch.manual_seed(0)
    weights = {f"features.{at}.weight": 0.1 * torch.rand(*shape, 3, 3) for at, shape in shapes.items()}
    save_file(weights | {f"features.{at}.bias": torch.full([4], 3.0) for at in shapes}, tmp_path / "vgg.safetensors")
    monkeypatch.setattr(objectives, "fetch_vgg", lambda announce, hint: tmp_path / "vgg.safetensors")
    history = train("fourllie-paper", pairs, tmp_path / "run", "loss.pixel=0", "loss.amplitude=0").history
    assert history[-1].loss < history[0].loss


@pytest.mark.usefixtures("no_plots")
def test_a_run_that_was_killed_ends_exactly_as_one_that_was_not(photos, tmp_path, monkeypatch):
    whole = train("fourllie", photos, tmp_path / "whole")
    step = TrainingStep.step

    def die_at_step_5(training_step, done, rate):
        if done == 5:
            raise KeyboardInterrupt
        step(training_step, done, rate)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "SAVE_SECONDS", 0), patch.setattr(TrainingStep, "step", die_at_step_5)
        with pytest.raises(KeyboardInterrupt):
            train("fourllie", photos, tmp_path / "broken")
    assert read_checkpoint(tmp_path / "broken")[0].step == 5
    assert train("fourllie", photos, tmp_path / "broken").history == whole.history
    first, second = (load_file(tmp_path / name / CHECKPOINT) for name in ("whole", "broken"))
    assert all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.usefixtures("no_plots")
def test_another_recipe_does_not_replace_a_run(pairs, tmp_path):
    train("fourllie", pairs, tmp_path)
    with pytest.raises(midtone.MidtoneError, match="another recipe; --overwrite"):
        train("fourllie", pairs, tmp_path, "seed=1")
    (tmp_path / CHECKPOINT).write_bytes(b"scrap")
    with pytest.raises(midtone.MidtoneError, match="damaged"):
        train("fourllie", pairs, tmp_path)
    (tmp_path / CHECKPOINT).unlink()
    with pytest.raises(midtone.MidtoneError, match="exists already"):
        train("fourllie", pairs, tmp_path)


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize("name", [card.name for card in midtone.list_models() if card.training.recipe])
def test_every_bundled_model_goes_on_without_losing_quality(pairs, tmp_path, monkeypatch, name):
    cards = []
    monkeypatch.setattr(run, "export", lambda network, card, folder, overwrite: cards.append(card))
    view = [] if name.startswith("swift") else ["data.view=64", "data.crop=64"]
    history = train(name, pairs, tmp_path, f"start={name}", "keep=best", *view).history
    assert history[-1].loss < 1.03 * history[0].loss
    best, bundled = section(read_checkpoint(tmp_path)[1], "best"), midtone.load_module(name).state_dict()
    assert max((best[key] - bundled[key]).abs().max() for key in bundled) < 0.01
    assert len(cards[0].training.data) > 1


def test_unmatched_and_differently_sized_pairs_are_named_before_training(command, tmp_path):
    save(tmp_path / "data/low/a.png"), save(tmp_path / "data/high/a.png", dark(step=3))
    assert "300x200" in command("train", "swift", "--data", "data", "-o", "out")[2]
    save(tmp_path / "data/low/lonely.png")
    assert "lonely.png" in command("train", "swift", "--data", "data", "-o", "out")[2]
    assert not (tmp_path / "out").exists()


def test_two_processes_under_torchrun_share_one_run(pairs, tmp_path):
    script = tmp_path / "worker.py"
    script.write_text(
        "import os, sys, torch\n"
        "from midtone.cli import main\n"
        "from midtone.research.training.step import TrainingStep\n"
        "step = TrainingStep.step\n"
        "def spy(self, done, rate):\n"
        "    step(self, done, rate)\n"
        "    torch.save((self.network.state_dict(), self.draw().crops.input), os.environ['RANK'] + '.pt')\n"
        "TrainingStep.step = spy\n"
        "sys.exit(main.run(sys.argv[1:]))\n"
    )
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", script]
    arguments = ["train", "fourllie", "--data", pairs, "-o", "out", *sets()]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run([*launch, *arguments], cwd=tmp_path, env=environment, check=True, timeout=300)
    (weights, batch), (other_weights, other_batch) = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert not torch.equal(batch, other_batch)
    assert all(torch.equal(weights[name], other_weights[name]) for name in weights)
    assert json.loads((tmp_path / "out/card.json").read_text())["network"] == "fourllie"


@pytest.mark.usefixtures("no_plots")
def test_ablate_trains_and_scores_every_row(command, pairs, tmp_path):
    save(tmp_path / "test/low/a.png", dark(step=6)), save(tmp_path / "test/high/a.png", good(step=6))
    arguments = ["ablate", "fourllie-amplitude", "--data", pairs, "-o", "out", *sets("optimiser.steps=2")]
    assert "--test" in command(*arguments)[2]
    status, table, _ = command(*arguments, "--test", "test")
    scores = [float(line.split("|")[3]) for line in table.splitlines()[2:]]
    assert (status, len(set(scores)), len(os.listdir("out"))) == (0, 3, 3)


def test_prepare_builds_a_mix_and_leaves_test_scenes_out(command, tmp_path):
    for name in ("coffee", "astronaut"):
        save(tmp_path / f"sets/cid22/{name}.png", good(name, 1))
        for stops in (-4, -2, 0):
            save(tmp_path / f"sets/pmef/{name}/{-stops}.png", dark(name, 1, stops))
    for number in (1, 700):
        save(tmp_path / f"sets/lol/our485/low/{number}.png", dark("rocket"))
        save(tmp_path / f"sets/lol/our485/high/{number}.png", good("rocket"))
    save(tmp_path / "test/a.jpg", dark("coffee", 3))
    status, _, log = command("prepare", "sets", "--test", "test", "-o", "mix")
    assert (status, log.count("1 left out as test scenes")) == (0, 2)
    assert [os.listdir(f"mix/{part}") for part in ("photos", "lol/input", "brackets/target")] == [
        ["cid22-0.jpg"],
        ["1~0.png"],
        ["pmef-0.jpg"],
    ]
