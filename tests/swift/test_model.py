import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from scenes import dark, gap, noisy

import midtone
from midtone import limits
from midtone.image import tiles
from midtone.image.ranges import to_planes
from midtone.models.catalogue import BUNDLED


def in_pytorch(pixels):
    with torch.no_grad():
        return midtone.load_module()(torch.from_numpy(to_planes(pixels))[None])[0].permute(1, 2, 0).clamp(0, 1).numpy()


@pytest.mark.parametrize("size", [(200, 300), (67, 91), (24, 17)])
def test_onnx_gives_what_pytorch_gives(size):
    pixels = noisy(dark())[: size[0], : size[1]]
    assert gap(midtone.fix(pixels / np.float32(255)), in_pytorch(pixels)).max() < 0.1 / 255


def test_tiles_leave_no_seam(monkeypatch):
    pixels = noisy(dark(step=1)) / np.float32(255)
    monkeypatch.setattr(limits, "TILE_PIXELS", 1)
    monkeypatch.setattr(limits, "MIN_TILE_PIXELS", 50_000)
    assert sum(map(len, tiles.plan(400, 600, 56))) >= 9
    assert gap(midtone.fix(pixels), in_pytorch(pixels)).max() < 1 / 255


def test_an_exported_folder_is_a_model_like_the_bundled_one(command, tmp_path):
    assert command("export", "swift", "-o", "mine")[0] == 0
    assert gap(midtone.fix(dark(), model=tmp_path / "mine"), midtone.fix(dark())).max() <= 1
    assert all(str(BUNDLED.parents[1]).encode() not in path.read_bytes() for path in (tmp_path / "mine").iterdir())
    status, _, error = command("export", "swift", "-o", "mine")
    assert status == 1
    assert "--overwrite" in error


def test_fixing_imports_no_pytorch_and_help_imports_no_numpy():
    script = (
        "import sys, midtone.cli.main, midtone.cli.fix; assert 'numpy' not in sys.modules;"
        "import numpy; midtone.fix(numpy.full((9, 9, 3), 30, 'u1')); assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_models_lists_the_default_first(command):
    assert command("models")[1].startswith("swift ")
    assert json.loads(command("models", "--json")[1])[0]["training"]["data"]


@pytest.mark.parametrize(
    ("card", "cause"),
    [(None, "not a model folder"), ("{", "not a valid card"), ('{"format": 99}', "upgrade midtone")],
)
def test_a_bad_model_folder_names_its_fault(tmp_path, card, cause):
    if card:
        (tmp_path / "card.json").write_text(card)
    with pytest.raises(midtone.MidtoneError, match=cause):
        midtone.load_model(tmp_path)
