"""The parts compute what the papers' equations say."""

import cv2
import numpy as np
import pytest
import torch
from scenes import dark
from torch import nn

import midtone
from midtone.image.ranges import to_planes
from midtone.networks import pyramid
from midtone.networks.fourllie import snr_map
from midtone.networks.fourllie_blocks import PatchTransformer
from midtone.networks.hdfformer_blocks import (
    TUNED,
    BlockSettings,
    FrequencyAttention,
    FrequencyFeedForward,
    SwinAttention,
)
from midtone.networks.registry import build


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_pyramid_is_opencvs():
    image = torch.rand(1, 1, 32, 48)
    plane = image[0, 0].numpy()
    assert np.allclose(pyramid.down(image)[0, 0], cv2.pyrDown(plane), atol=1e-6)
    assert np.allclose(pyramid.up(image)[0, 0, 2:, 2:], cv2.pyrUp(plane)[2:, 2:], atol=1e-6)  # the borders differ


def test_an_untrained_hdfformer_rebuilds_each_gaussian_level():
    image = torch.rand(1, 3, 32, 64)
    for level, expected in zip(build("hdfformer", {}).levels(image), pyramid.gaussian(image, 4), strict=True):
        assert torch.allclose(level, expected, atol=1e-6)


@pytest.mark.parametrize("size", [(8, 12), (20, 21)])
def test_attention_is_equations_3_to_7(size):
    attention, x = FrequencyAttention(4, BlockSettings()), 0.2 * torch.randn(1, 4, *size)
    query, key, value = attention.qkv(x).chunk(3, dim=1)
    mixed = torch.fft.ifft2(torch.fft.fft2(query) * torch.fft.fft2(key)).real
    expected = attention.out(mixed.flatten(2).softmax(2).view(x.shape) * value)
    assert torch.allclose(attention(x), expected, atol=1e-6)


def test_the_feed_forward_is_algorithm_1():
    layer, x = FrequencyFeedForward(4, gelu=False), torch.randn(1, 4, 16, 16)
    nn.init.normal_(layer.filter)
    window = torch.fft.irfft2(torch.fft.rfft2(layer.expand(x)[..., 8:, :8]) * layer.filter[:, 0, 0])
    assert torch.allclose(layer(x)[..., 8:, :8], layer.reduce(window), atol=1e-5)


@pytest.mark.parametrize(
    ("attention", "span"),
    [
        (lambda: FrequencyAttention(16, BlockSettings(mean_product=True)), (0, 24)),
        (lambda: FrequencyAttention(16, BlockSettings(window=8)), (8, 16)),
        (lambda: SwinAttention(32, 8, shifted=False), (8, 16)),
        (lambda: SwinAttention(32, 8, shifted=True), (4, 12)),
    ],
)
def test_a_pixel_attends_to_its_window_and_no_further(attention, span):
    layer = attention()
    x = torch.randn(1, layer.out.in_channels, 24, 24, requires_grad=True)
    layer(x)[0, 0, 10, 10].backward()
    expected = torch.zeros(24, 24, dtype=torch.bool)
    expected[slice(*span), slice(*span)] = True
    assert torch.equal(x.grad[0].any(0), expected)


def test_stage_1_scales_the_amplitude_and_one_map_only_enlarges_it():
    image = torch.rand(1, 3, 20, 24)
    stages = build("fourllie", {}).stages(image)
    assert (stages.gain > 1).all()
    assert torch.allclose(stages.amplitude, torch.fft.fft2(image).abs() * stages.gain)
    assert torch.allclose(stages.relit.mean((2, 3)), image.mean((2, 3)) * stages.gain[..., 0, 0])


def test_the_snr_map_is_low_where_there_is_noise():
    image = torch.full((1, 3, 32, 64), 0.5)
    image[..., 32:] += 0.1 * torch.randn(32, 32)
    snr = snr_map(image)
    assert snr[..., :28].min() > 0.9
    assert snr[..., 36:].mean() < 0.1


def test_rounding_errors_do_not_flip_the_phase_of_the_mean():
    module, image = midtone.load_module("fourllie-lol"), 0.2 * torch.rand(1, 3, 67, 101)
    assert (module(image) - module(image + 1e-7 * torch.randn_like(image))).abs().max() < 0.1 / 255


def test_the_snr_map_chooses_between_the_local_and_the_global_branch():
    stage, features = build("fourllie", {}).spatial, torch.randn(1, 16, 8, 8)
    snr = (torch.arange(8) < 4).float().expand(1, 1, 8, 8)
    combined = stage.combine(features, snr)
    assert torch.equal(combined[..., :4], stage.spatial(features)[..., :4])
    assert torch.equal(combined[..., 4:], stage.fourier(features)[..., 4:])


@pytest.mark.parametrize(("left_snr", "hidden"), [(1.0, True), (0.4, False)])
def test_the_transformer_ignores_noisy_patches_unless_all_are_noisy(left_snr, hidden):
    x, snr = torch.randn(1, 2, 4, 8, requires_grad=True), torch.zeros(1, 1, 4, 8)
    snr[..., :4] = left_snr
    PatchTransformer(2, depth=1)(x, snr)[..., :4].sum().backward()
    assert x.grad[..., 4:].any() != hidden


def test_attention_as_written_fades_with_the_number_of_pixels_and_the_bundled_form_does_not():
    def strength(settings, side):
        torch.manual_seed(0)
        attention = FrequencyAttention(8, settings)
        return (attention(torch.randn(1, 8, side, side)) - attention.out.bias[:, None, None]).abs().mean()

    assert strength(BlockSettings(), 128) < strength(BlockSettings(), 16) / 20
    assert strength(TUNED, 128) > strength(TUNED, 16) / 2


def test_switching_off_the_product_of_spectra_changes_the_bundled_hdfformers_result(monkeypatch):
    module, image = midtone.load_module("hdfformer-lol"), torch.from_numpy(to_planes(dark(step=4)))[None]
    result = module(image)
    monkeypatch.setattr(FrequencyAttention, "product", lambda self, query, key: torch.zeros_like(query))
    assert (module(image) - result).abs().mean() > 3 / 255


@pytest.mark.parametrize(("network", "parameters"), [("hdfformer", 647_068), ("fourllie", 93_758)])
def test_the_networks_as_written_have_the_sizes_that_the_docs_give(network, parameters):
    assert sum(each.numel() for each in build(network, {}).parameters()) == parameters
