"""The numbers behind the panels."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scenes import dark, gap, good, noisy, save
from skimage.color import rgb2hsv

import midtone
from midtone.image import transfer
from midtone.image.ranges import luma, to_planes
from midtone.models.interface import Look, Model
from midtone.networks import pyramid
from midtone.networks.fourllie import snr_map
from midtone.research.inspection import measures, spectra
from midtone.research.inspection.inputs import read_inputs
from midtone.research.inspection.panels import PANELS
from midtone.research.inspection.probes import probe

GOOD, DARK = to_planes(good(step=3)), to_planes(dark(step=3))


@pytest.fixture
def inputs(tmp_path):
    def read(photo=None, reference=None, model="swift", strength=1.0):
        photo = save(tmp_path / "photo.png", dark(step=3) if photo is None else photo)
        return read_inputs(photo, None if reference is None else save(tmp_path / "ref.png", reference), model, strength)

    return read


def plots(name, inputs):
    return PANELS[name].make(inputs).plots


class LeftToRight(Model, Look):
    """Adds no light at the left edge, and two stops at the right."""

    def look(self, surveys):
        return self

    def scaled(self, share):
        self.strength = share
        return self

    def render(self, planes, rows, columns, denoise):
        return transfer.SRGB.encode(transfer.SRGB.decode(planes) * 4 ** (self.strength * columns))


def test_after_is_what_fix_gives_and_the_histograms_count_it(inputs):
    panel = PANELS["histograms"].make(inputs(strength=0.6))
    fixed = midtone.fix(dark(step=3), strength=0.6)
    assert np.array_equal(panel.plots[1].planes, to_planes(fixed))
    for channel, shares in enumerate(panel.histograms[1].shares):
        assert shares == pytest.approx(np.histogram(fixed[..., channel], np.arange(257), density=True)[0])


def test_a_large_photo_and_a_reference_of_another_size_meet_at_one_reduced_size(inputs):
    found = inputs(dark(step=1)[:100].repeat(4, 0).repeat(4, 1), good(step=1)[:100])
    assert found.original_size == (400, 2400)
    assert {planes.shape for planes in found.pictures.values()} == {(3, 170, 1024)}


def test_a_wave_is_one_peak_on_each_side_of_the_middle_with_its_phase():
    wave = 0.5 + 0.2 * np.cos(2 * np.pi * 5 * np.arange(64) / 64 + 1)
    amplitude, phase = spectra.centred(np.tile(wave, (3, 33, 1)))
    assert np.argwhere(amplitude > 1e-6).tolist() == [[16, 27], [16, 32], [16, 37]]
    assert (amplitude[16, 32], amplitude[16, 37], phase[16, 37]) == pytest.approx((0.5, 0.1, 1))


def test_swapping_amplitudes_swaps_lightness_and_leaves_everything_in_its_place(inputs):
    moved = np.roll(good(step=3), 40, axis=1)[:, :199]
    photo = np.roll(moved, 30, axis=1) // 4
    lit, dimmed = plots("swap", inputs(photo, moved))
    assert gap(lit.planes, 4 * to_planes(photo)).mean() < 0.01
    assert gap(dimmed.planes, to_planes(moved) / 4).mean() < 0.003


def test_scaling_is_the_same_as_multiplying_the_amplitude_and_reaches_the_reference(inputs):
    spectrum = np.fft.fft2(DARK)
    by_the_paper = np.fft.ifft2(2.5 * np.abs(spectrum) * np.exp(1j * np.angle(spectrum))).real.clip(0, 1)
    assert gap(spectra.scale_amplitude(DARK, 2.5), by_the_paper).max() < 1e-5
    half, whole = plots("scale", inputs(good(step=3) // 4, good(step=3) // 4 * 4))
    assert (half.title, whole.title) == ("Amplitude x 2.00", "Amplitude x 4.00")
    assert gap(whole.planes, GOOD).max() < 4 / 255


def test_the_pyramid_is_the_one_that_hdfformer_takes_apart():
    planes = GOOD[:, :128, :192].copy()
    theirs = pyramid.laplacian(torch.from_numpy(planes)[None], 4)
    for level, expected in zip(measures.laplacian_pyramid(planes, 4), theirs, strict=True):
        assert gap(level, expected[0])[:, 2:-2, 2:-2].max() < 1e-5


def test_compensation_is_the_absolute_difference_from_the_photo_and_from_the_reference(inputs):
    found = replace(inputs(), after=DARK + 10 / 255, reference=DARK + 13 / 255)
    from_photo, from_reference = plots("compensation", found)
    assert gap(from_photo.values, 10).max() < 1e-3
    assert gap(from_reference.values, 3).max() < 1e-3
    absolute, signed = plots("compensation", replace(found, after=DARK - 5 / 255, reference=None))
    assert (absolute.values.mean(), signed.values.mean()) == pytest.approx((5, -5), abs=1e-3)


def test_the_mapping_curve_recovers_each_channels_curve_and_the_scatter_around_it():
    levels = np.tile(np.arange(10, 110, dtype=np.float32), (3, 2, 1))
    wanted = levels * np.reshape([1, 2, 1], (3, 1, 1)) + np.reshape([0, 0, 30], (3, 1, 1)) + [[3], [-3]]
    mean, deviation = measures.mapping_curves(levels / 255, (wanted / 255).astype(np.float32))
    assert mean[:, 50].tolist() == [50, 100, 80]
    assert deviation[:, 10:110] == pytest.approx(3)
    assert np.isnan(mean[:, 110:]).all()


def test_the_hsv_view_agrees_with_scikit_image():
    assert gap(measures.hsv(GOOD), rgb2hsv(GOOD, channel_axis=0)).max() < 1e-3


def test_the_profile_follows_the_row_that_is_marked(inputs):
    photo, profile = plots("profile", inputs(reference=good(step=3)))
    assert list(profile.lines) == ["Before", "After", "Reference"]
    assert profile.lines["Reference"] == pytest.approx(255 * luma(GOOD)[photo.marked_row])


def test_probing_recovers_a_known_gain_and_the_curve_of_each_place():
    planes = 0.1 + 0.3 * GOOD
    found = probe(LeftToRight(None, None), planes, strength=0.5)
    assert gap(found.gain, (np.arange(200) + 0.5) / 200).max() < 0.03
    for curve in found.curves:
        light = transfer.SRGB.decode(curve.output[:, 100]) / transfer.SRGB.decode(np.float32([100 / 255]))
        assert np.log2(light) == pytest.approx(curve.column / 200, abs=1e-3)
    darkest, median, brightest = (sum(curve.used) for curve in found.curves)
    assert darkest < median < brightest


def test_swifts_gain_map_is_what_a_fix_does_and_leaves_a_border_alone():
    framed = np.pad(dark(step=3), ((20, 20), (0, 0), (0, 0)), constant_values=128)
    found = probe(midtone.load_model(), to_planes(framed), strength=1)
    before, after = (
        np.tensordot([0.2126, 0.7152, 0.0722], transfer.SRGB.decode(to_planes(each)), 1)
        for each in (framed, midtone.fix(framed, denoise=0))
    )
    lit = before > 0.01
    assert gap(found.gain[lit], np.log2(after[lit] / before[lit])).max() < 0.1
    assert not found.gain[:20].any()
    assert found.gain[20:-20].mean() > 1


def test_fourllies_amplitude_map_turns_the_photo_into_its_first_stage(inputs):
    found = inputs(noisy(dark(step=3)), model="fourllie")
    gain, relit, snr, output = plots("stages", found)
    height, width = gain.values.shape
    assert gain.values[height // 2, width // 2] * found.before.mean() == pytest.approx(relit.planes.mean(), rel=0.2)
    assert gap(10**snr.values, snr_map(torch.from_numpy(relit.planes)[None])[0, 0]).mean() < 0.01
    assert gap(output.planes, found.after).mean() < 1 / 255


def test_hdfformers_levels_double_in_size_up_to_the_result(inputs):
    found = inputs(model="hdfformer")
    levels = plots("levels", found)
    assert [level.title for level in levels] == ["25x17", "50x34", "100x67", "200x134"]
    assert gap(levels[-1].planes, found.after).mean() < 1 / 255
