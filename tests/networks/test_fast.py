"""The fast layers give what the plain ones give."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scenes import dark, noisy

import midtone
from midtone.image.ranges import to_planes
from midtone.networks.fast import bands
from midtone.networks.fast.inference import for_cpu_inference
from midtone.networks.fast.layers import to_channels_last
from midtone.networks.fast.matrix_dft import with_matrix_dfts
from midtone.networks.fourllie_blocks import FourierBranch
from midtone.networks.registry import build


@pytest.fixture(params=[1, 3])
def threads(request, monkeypatch):
    """With small bands, so that a small picture has seams."""
    monkeypatch.setattr(bands, "BAND_PIXELS", 1000)
    monkeypatch.setattr(bands, "SHARED_PIXELS", 1000)
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield request.param
    torch.set_num_threads(before)


def assert_both_paths_agree(module, tolerance):
    photos = [noisy(dark(name, step=1))[:277, :75] for name in ("coffee", "astronaut")]
    images = torch.stack([torch.from_numpy(to_planes(photo)) for photo in photos])
    fast = for_cpu_inference(module)
    assert list(fast.state_dict()) == list(module.state_dict())
    with torch.no_grad():
        assert (fast(images) - module(images)).abs().max() < tolerance


@pytest.mark.parametrize(("name", "tolerance"), [("hdfformer", 1e-5), ("fourllie", 1 / 255), ("fourllie-lol", 1 / 255)])
def test_bundled_networks_agree(threads, name, tolerance):
    assert_both_paths_agree(midtone.load_module(name), tolerance)


@pytest.mark.parametrize(
    ("network", "settings"),
    [
        ("hdfformer", {"mean_product": True, "softmax_gain": True}),
        ("hdfformer", {"window": 8, "feed_forward": "plain", "softmax": "channels"}),
        ("hdfformer", {"window": 8, "attention": "swin"}),
        ("fourllie", {}),
    ],
)
def test_other_settings_agree(threads, network, settings):
    torch.manual_seed(0)
    module = build(network, settings).eval()
    for parameter in module.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    assert_both_paths_agree(module, 1 / 255)


@pytest.mark.parametrize("quick", [False, True])
def test_a_negative_mean_has_the_phase_pi(threads, quick):
    torch.manual_seed(0)
    branch, x = FourierBranch(8, released=True), torch.randn(1, 8, 199, 21) - 1
    spectrum = np.fft.rfft2(branch.enter(x).detach().double().numpy())
    means = spectrum[..., 0, 0].real
    assert (means < 0).any()
    angles = np.angle(spectrum)
    angles[..., 0, 0] = np.where(means < 0, np.pi, 0)
    amplitude = branch.amplitude(torch.tensor(abs(spectrum)).float()).detach().numpy()
    phase = branch.phase(torch.tensor(angles).float()).detach().numpy()
    expected = np.fft.irfft2(amplitude * np.exp(1j * phase), x.shape[2:])
    assert abs((for_cpu_inference(branch) if quick else branch)(x).detach().numpy() - expected).max() < 1e-3


@pytest.mark.parametrize("settings", [{"window": 8}, {"mean_product": True, "softmax_gain": True}])
def test_matrix_dfts_give_the_same_values_and_gradients(settings):
    torch.manual_seed(0)
    plain, image = build("hdfformer", settings), torch.rand(1, 3, 32, 64)
    for parameter in plain.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    matrix = with_matrix_dfts(copy.deepcopy(plain))
    outputs = [module(image) for module in (plain, matrix)]
    sum(outputs).square().mean().backward()
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=0)
    for ours, theirs in zip(matrix.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", ["hdfformer", "fourllie"])
def test_load_module_is_plain_and_fix_is_fast(name):
    def is_fast(module):
        return any(".fast." in type(layer).__module__ for layer in module.modules())

    assert is_fast(midtone.load_model(name, "cpu").module)
    assert not is_fast(midtone.load_module(name))


@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, :1], np.s_[..., :1, :1], np.s_[..., :1], np.s_[:, ::2, 2:5, ::2]])
def test_channels_last_keeps_the_values(part):
    x = torch.arange(2 * 6 * 9 * 8.0).view(2, 6, 9, 8)[part]
    with torch.no_grad():
        assert torch.equal(to_channels_last(x), x)


def test_the_callers_number_of_threads_is_kept(threads):
    bands.for_each(lambda item: None, range(4))
    with ThreadPoolExecutor(1) as new:
        assert torch.get_num_threads() == new.submit(torch.get_num_threads).result() == threads
