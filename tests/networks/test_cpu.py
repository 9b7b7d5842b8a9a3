"""The quick path of inference on a CPU gives what the plain one gives."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scenes import dark, noisy

import midtone
from midtone.image.ranges import to_planes
from midtone.networks import cpu
from midtone.networks.fourllie_blocks import FourierBranch
from midtone.networks.registry import build


@pytest.fixture(params=[1, 3])
def threads(request, monkeypatch):
    """With small bands, so that a small picture has seams."""
    monkeypatch.setattr(cpu, "BAND_PIXELS", 1000)
    monkeypatch.setattr(cpu, "SHARED_PIXELS", 1000)
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield request.param
    torch.set_num_threads(before)


def assert_both_paths_agree(module, tolerance):
    photos = [noisy(dark(name, step=1))[:277, :75] for name in ("coffee", "astronaut")]
    images = torch.stack([torch.from_numpy(to_planes(photo)) for photo in photos])
    with torch.no_grad():
        quick = module(images)
    assert (quick - module(images)).abs().max() < tolerance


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
    with torch.set_grad_enabled(not quick):
        assert abs(branch(x).detach().numpy() - expected).max() < 1e-3


@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, :1], np.s_[..., :1, :1], np.s_[..., :1], np.s_[:, ::2, 2:5, ::2]])
def test_interleaving_keeps_the_values(part):
    x = torch.arange(2 * 6 * 9 * 8.0).view(2, 6, 9, 8)[part]
    with torch.no_grad():
        assert torch.equal(cpu.interleaved(x), x)


def test_the_callers_number_of_threads_is_kept(threads):
    cpu.for_each(lambda item: None, range(4))
    with ThreadPoolExecutor(1) as new:
        assert torch.get_num_threads() == new.submit(torch.get_num_threads).result() == threads
