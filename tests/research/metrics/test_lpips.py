import json

import pytest
import torch
from safetensors.torch import save_file
from scenes import dark, good, save
from torch import nn

from midtone import MidtoneError
from midtone.research.metrics.lpips import Lpips


def narrow_backbone(name):
    """The layers of torchvision's `features` with few channels, and the numbers of those that LPIPS reads."""
    if name == "alex":
        first = [nn.Conv2d(3, 6, 11, 4, 2), nn.ReLU(), nn.MaxPool2d(3, 2), nn.Conv2d(6, 6, 5, 1, 2), nn.ReLU()]
        rest = [layer for _ in range(3) for layer in (nn.Conv2d(6, 6, 3, 1, 1), nn.ReLU())]
        return nn.Sequential(*first, nn.MaxPool2d(3, 2), *rest), (1, 4, 7, 9, 11)
    layers = []
    for depth in (2, 2, 3, 3, 3):
        for _ in range(depth):
            layers += [nn.Conv2d(8 if layers else 3, 8, 3, 1, 1), nn.ReLU()]
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers), (3, 8, 15, 22, 29)


def stored(name, folder):
    torch.manual_seed(0)
    layers, taps = narrow_backbone(name)
    linear = {f"lin{at}.model.1.weight": torch.rand(1, layers[0].out_channels, 1, 1) for at in range(5)}
    save_file({f"features.{key}": value for key, value in layers.state_dict().items()}, folder / f"{name}.safetensors")
    torch.save(linear, folder / f"{name}.pth")
    return layers, taps, linear.values(), (folder / f"{name}.safetensors", folder / f"{name}.pth")


@pytest.mark.parametrize("name", ["vgg", "alex"])
@torch.no_grad()
def test_it_is_equation_1_of_its_paper(tmp_path, name):
    layers, taps, linear, files = stored(name, tmp_path)
    both = torch.stack([torch.from_numpy(each) for each in (good(step=4), dark(step=4))]) / 127.5 - 1
    both = ((both - torch.tensor([-0.030, -0.088, -0.188])) / torch.tensor([0.458, 0.448, 0.450])).permute(0, 3, 1, 2)
    units = (nn.functional.normalize(layers[: tap + 1](both)) for tap in taps)
    expected = sum((weight * (a - b) ** 2).sum(1).mean() for weight, (a, b) in zip(linear, units, strict=True))
    lpips = Lpips(name, *files)
    assert lpips(good(step=4), dark(step=4)) == pytest.approx(float(expected), rel=1e-4)
    assert lpips(good(step=4), good(step=4)) == 0


def test_the_wrong_files_are_named(tmp_path):
    (weights, linear), (other_weights, other_linear) = (stored(name, tmp_path)[-1] for name in ("vgg", "alex"))
    with pytest.raises(MidtoneError, match=r"alex\.safetensors: it does not hold the weights of the vgg"):
        Lpips("vgg", other_weights, linear)
    with pytest.raises(MidtoneError, match="not for the vgg backbone"):
        Lpips("vgg", weights, other_linear)


def test_a_score_says_which_backbone_it_used(command, tmp_path):
    weights, linear = stored("alex", tmp_path)[-1]
    save(tmp_path / "data/low/1.png")
    save(tmp_path / "data/high/1.png", good())
    line = ["evaluate", "data", "--metrics=lpips", "--lpips-backbone=alex", "--lpips-weights", weights]
    assert "LPIPS (alex)" in command(*line, "--lpips-linear", linear)[1]
    assert json.loads(command(*line, "--lpips-linear", linear, "--json")[1])["lpips_backbone"] == "alex"
