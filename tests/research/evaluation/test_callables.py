"""A researcher's own module or function is scored like a model."""

import numpy as np
import pytest
import torch
from PIL import Image
from scenes import good, save
from torch import nn

import midtone
from midtone.research.metrics.fidelity import PSNR_CAP, psnr
from midtone.research.metrics.fusion import mef_ssim

DARK = good(step=6) // 2
GOOD = 2 * DARK


@pytest.fixture
def data(tmp_path):
    save(tmp_path / "low/a.png", DARK), save(tmp_path / "high/a.png", GOOD)
    return tmp_path


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def doubler():
    layer = nn.Conv2d(3, 3, 1, bias=False)
    layer.weight.data = 2 * torch.eye(3)[..., None, None]
    return layer


@pytest.mark.parametrize(
    "make",
    [
        doubler,
        lambda: doubler().double(),
        lambda: Apply(lambda x: 2 * x),
        lambda: torch.export.export(doubler(), (torch.zeros(1, 3, *DARK.shape[:2]),)).module(),
        lambda: lambda photo: 2 * photo,
        lambda: lambda photo: photo / 127.5,
        lambda: lambda photo: photo.astype(np.uint16) * 514,
        lambda: lambda photo: Image.fromarray(2 * photo),
    ],
    ids=["module", "float64", "no weights", "exported", "uint8", "floats", "uint16", "Pillow"],
)
def test_a_perfect_model_gets_the_top_score(data, make):
    assert midtone.evaluate(data, make()).mean["psnr"] == PSNR_CAP


def test_a_loaded_module_scores_as_its_model(data):
    module, model = midtone.evaluate(data, [midtone.load_module("hdfformer"), "hdfformer"]).scores
    assert (module.name, model.name) == ("HDFformer", "hdfformer")
    assert module.mean == pytest.approx(model.mean, abs=0.01)


def test_a_module_is_scored_in_evaluation_mode_and_each_layer_gets_its_mode_back(data):
    module = nn.Sequential(doubler(), nn.Dropout(), nn.Dropout())
    module[2].eval()
    assert midtone.evaluate(data, module).mean["psnr"] == PSNR_CAP
    assert [layer.training for layer in module.modules()] == [True, True, True, False]


def test_a_function_that_works_in_place_changes_no_other_score(data):
    def in_place(photo):
        photo *= 2
        return photo

    scores = midtone.evaluate(data, [in_place, in_place], baseline=True).scores
    found = {each.name: each.mean["psnr"] for each in scores}
    assert found == {"in_place": PSNR_CAP, "in_place (2)": PSNR_CAP, "input": psnr(DARK, GOOD)}


@pytest.mark.parametrize("model", [lambda frames: frames[1], Apply(lambda frames: frames[:, 1])])
def test_a_fusion_gets_all_the_frames(tmp_path, model):
    save(tmp_path / "scene/1.png", DARK), save(tmp_path / "scene/2.png", GOOD)
    assert midtone.evaluate(tmp_path, model).mean == {"mef-ssim": mef_ssim(GOOD, [DARK, GOOD])}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Apply(lambda x: (x, x)), "one float tensor .* not tuple"),
        (Apply(lambda x: x[..., 1:]), r"not torch.float32 \(1, 3, 67, 99\)"),
        (Apply(lambda x: x * torch.nan), "not finite"),
        (lambda photo: None, "must return an array"),
        (lambda photo: photo * 2.0, "floats reach"),
    ],
)
def test_an_output_that_cannot_be_scored_is_named(data, model, cause):
    with pytest.raises(midtone.MidtoneError, match=cause):
        midtone.evaluate(data, model)
