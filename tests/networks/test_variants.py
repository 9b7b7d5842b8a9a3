"""Every setting of the papers' networks builds, trains and takes any size."""

import pytest
import torch

from midtone.errors import MidtoneError
from midtone.networks.fast.inference import for_cpu_inference
from midtone.networks.registry import build, resolve

TUNED = {"depthwise": True, "mean_product": True, "softmax": "channels", "softmax_gain": True, "gelu": True}
RELEASED = {"released_blocks": True, "second_input": True, "skips": True}
VARIANTS = [
    ("hdfformer", {}),
    ("hdfformer", TUNED | {"gain": True}),
    ("hdfformer", TUNED | {"window": 8, "feed_forward": "plain"}),
    ("hdfformer", {"attention": "swin", "window": 8}),
    ("hdfformer", {"restorers": ["transformer"], "widths": [16]}),
    ("hdfformer", {"restorers": ["unet"] * 4}),
    ("fourllie", {}),
    ("fourllie", RELEASED | {"two_maps": True}),
    ("fourllie", {"amplitude": "direct", "spatial_stage": False}),
    ("fourllie", {"amplitude": "image", "blend": "concatenation"}),
    ("fourllie", RELEASED | {"frequency_stage": False, "long_range": "transformer"}),
]
variants = pytest.mark.parametrize(("network", "settings"), VARIANTS)


def stirred(network, settings):
    """With no layer at zero, so that every path counts."""
    torch.manual_seed(0)
    module = build(network, settings)
    for parameter in module.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)
    return module


@variants
@pytest.mark.parametrize("mixed", [False, True])
def test_every_parameter_gets_a_gradient(network, settings, mixed):
    module = stirred(network, settings)
    with torch.autocast("cpu", enabled=mixed):
        output = module(torch.rand(2, 3, 32, 32))
    assert output.dtype == torch.float32
    output.square().mean().backward()
    assert all(parameter.grad.isfinite().all() for parameter in module.parameters())


@variants
def test_a_step_reads_no_value_on_the_host(network, settings):
    image = torch.empty(2, 3, 32, 32, device="meta")  # it has no values, so reading one raises
    with pytest.MonkeyPatch.context() as patch:
        autocast = torch.autocast
        patch.setattr(torch, "autocast", lambda device, enabled: autocast("cpu", enabled=enabled))
        assert build(network, settings).to("meta")(image).shape == image.shape


@variants
@pytest.mark.parametrize("size", [(1, 1), (2, 37), (45, 7)])
def test_any_size_comes_back(network, settings, size):
    module, image = stirred(network, settings).eval(), torch.rand(1, 3, *size)
    with torch.inference_mode():
        output = module(image)
        assert (for_cpu_inference(module)(image) - output).abs().max() < 1 / 255
    assert output.shape == (1, 3, *size)
    assert output.isfinite().all()


@pytest.mark.parametrize(
    ("network", "settings", "named"),
    [
        ("resnet", {}, "resnet"),
        ("swift", {"depth": 3}, "depth"),
        ("hdfformer", {"depth": 3}, "depth"),
        ("hdfformer", {"attention": "swin"}, "window"),
        ("hdfformer", {"restorers": ["unet"]}, "widths"),
        ("fourllie", {"width": 0}, "width"),
        ("fourllie", {"amplitude": "image", "two_maps": True}, "two_maps"),
        ("fourllie", {"frequency_stage": False, "spatial_stage": False}, "spatial_stage"),
    ],
)
def test_a_bad_name_or_setting_is_named(network, settings, named):
    with pytest.raises(MidtoneError, match=named):
        build(network, settings)


def test_resolving_fills_in_the_defaults():
    settings = resolve("hdfformer", {"gain": True})
    assert (settings["gain"], settings["window"], settings["widths"]) == (True, 0, [32, 16, 16, 16])
    assert resolve("hdfformer", settings) == settings


@pytest.mark.parametrize(
    ("settings", "millions"),
    [
        ({}, 0.12),
        ({"spatial_stage": False}, 0.03),
        *(({"frequency_stage": False, "width": w}, m) for w, m in [(16, 0.09), (32, 0.37), (64, 1.46)]),
        *(
            ({"frequency_stage": False, "long_range": "transformer", "width": w}, m)
            for w, m in [(16, 4.81), (32, 12.94), (64, 39.12)]
        ),
    ],
)
def test_fourllie_has_the_sizes_of_the_papers_tables(settings, millions):
    with torch.device("meta"):
        module = build("fourllie", RELEASED | settings)
    assert sum(parameter.numel() for parameter in module.parameters()) / 1e6 == pytest.approx(millions, abs=0.006)
