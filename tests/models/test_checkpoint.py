"""`--model FILE.pth`, for the checkpoints that FourLLIE's authors released."""

import os

import pytest
import torch
from scenes import DATA, dark, gap, needs_data, save, shown

import midtone
from midtone.image.ranges import to_planes
from midtone.models.checkpoint import _renamed

RELEASED = [("huawei", 14, 4.7), ("lol2-real", 38, 7.6), ("lol2-sys", 32, 6.4), ("nikon", 35, 10.7)]
"""The largest and the mean difference, from outputs in which rounding chose some phases (docs/fourllie.md)."""
_SPECTRAL = [
    "cat",
    *(f"frequency_process.{n}" for n in ("fpre", "process1.0", "process1.2", "process2.0", "process2.2")),
]
_DUAL = [*_SPECTRAL, "spatial_process.block.0", "spatial_process.block.2"]
_RESIDUAL = ["feature_extraction.0", "recon_trunk.0", *(f"recon_trunk_light.{n}" for n in range(6))]
LAYERS = [
    *(f"AmpNet.0.conv{block}" for block in ("0.0", "4.1", "5.1", "out.1")),
    *(f"AmpNet.0.conv{block}.{layer}" for block in ("0.1", "1", "2", "3", "4.0", "5.0", "out.0") for layer in _DUAL),
    *(f"transformer.conv{block}.{layer}" for block in range(1, 6) for layer in _SPECTRAL),
    *(f"{block}.conv{layer}" for block in _RESIDUAL for layer in (1, 2)),
    *("conv_first_1", "conv_first_2", "conv_first_3", "upconv1", "upconv2", "HRconv", "conv_last"),
]


@pytest.fixture
def weights():
    """A bundled model's weights under the release's names."""
    ours = midtone.load_module("fourllie-lol").state_dict()
    return {name: ours[_renamed(name)] for layer in LAYERS for name in (f"{layer}.weight", f"{layer}.bias")}


@needs_data
@pytest.mark.parametrize(("name", "worst", "mean"), RELEASED)
def test_a_released_checkpoint_stays_near_what_its_authors_code_gave(command, tmp_path, name, worst, mean):
    oracles = DATA / "oracles/fourllie"
    assert command("fix", oracles / "input.png", "-o", "out.png", "--model", oracles / f"{name}.pth")[0] == 0
    difference = gap(shown(tmp_path / "out.png"), shown(oracles / f"{name}.png"))
    assert difference.max() <= worst + 1
    assert difference.mean() == pytest.approx(mean, abs=0.1)


def test_a_checkpoints_result_does_not_hang_on_rounding(tmp_path, weights):
    torch.save(weights, tmp_path / "theirs.pth")
    module = midtone.load_module(tmp_path / "theirs.pth")
    image = torch.from_numpy(to_planes(dark(step=1)[:199, :91]))[None]  # a prime side leaves errors in the real bins
    with torch.no_grad():
        assert (module(image) - module(image.nextafter(torch.ones(1)))).abs().max() < 1 / 255


def test_a_checkpoint_fixes_and_exports(command, tmp_path, weights):
    torch.save(weights, tmp_path / "theirs.pth")
    assert command("export", "theirs.pth", "-o", "folder")[0] == 0
    pixels = dark()[:67, :91]
    for model in ("theirs.pth", "folder"):
        assert gap(midtone.fix(pixels, model=model), midtone.fix(pixels, model="fourllie-lol")).max() <= 1


def test_code_in_a_checkpoint_is_not_run(command, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": MakesAFolder()}, tmp_path / "bad.pth")
    status, _, error = command("fix", save(tmp_path / "photo.png"), "--model", "bad.pth")
    assert (status, len(error.splitlines())) == (2, 1)
    assert "could run code" in error
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda weights: [1, 2], "not a checkpoint of FourLLIE"),
        (lambda weights: {"fc.weight": torch.zeros(2)}, "not a checkpoint of FourLLIE"),
        (lambda weights: weights | {"HRconv.bias": torch.zeros(5)}, "size mismatch"),
        (lambda weights: weights | {"HRconv.bias": torch.full((16,), torch.nan)}, "not finite"),
    ],
)
def test_a_foreign_checkpoint_names_its_fault(tmp_path, weights, spoil, cause):
    torch.save(spoil(weights), tmp_path / "other.pth")
    with pytest.raises(midtone.MidtoneError, match=cause):
        midtone.load_model(tmp_path / "other.pth")


@pytest.mark.parametrize("kept", [0, 1000, 300_000])
def test_a_checkpoint_that_is_cut_short_is_named(tmp_path, weights, kept):
    torch.save(weights, path := tmp_path / "short.pth")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(midtone.MidtoneError, match=r"short\.pth"):
        midtone.load_model(path)
