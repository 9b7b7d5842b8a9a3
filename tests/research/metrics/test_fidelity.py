import numpy as np
import pytest
from scenes import dark, good, noisy
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from midtone import MidtoneError
from midtone.research.metrics.fidelity import match_mean, psnr, ssim


@pytest.mark.parametrize("result", [dark(step=1), noisy(good(step=1), 9), good(step=1)[::-1]], ids=range(3))
def test_both_agree_with_scikit_image(result):
    reference = good(step=1)
    settings = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    assert psnr(result, reference) == pytest.approx(peak_signal_noise_ratio(reference, result), abs=1e-9)
    assert ssim(result, reference) == pytest.approx(structural_similarity(result, reference, **settings), abs=1e-9)


def test_identical_pictures_score_the_cap_and_one():
    assert (psnr(good(), good()), ssim(good(), good())) == (60, pytest.approx(1))


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [(good(), good(step=4), "one size"), (good() / 255, good(), "uint8"), (good()[:9], good()[:9], "11 pixels")],
)
def test_pictures_that_cannot_be_compared_are_refused(a, b, cause):
    with pytest.raises(MidtoneError, match=cause):
        ssim(a, b)


def test_gt_mean_undoes_a_plain_gain_and_survives_black():
    assert psnr(match_mean(good() // 2, good()), good()) > 48
    assert not match_mean(np.zeros_like(good()), good()).any()
