import cv2
import numpy as np
import pytest
from scenes import DATA, good, needs_data, noisy
from scipy.io import savemat

from midtone import MidtoneError
from midtone.research.metrics.niqe import Pristine, features, niqe


@pytest.fixture(scope="module")
def pristine():
    """Fitted to other photos, since the authors' parameters are not ours to ship."""
    found = np.vstack([features(good(name, 1)) for name in ("chelsea", "rocket", "astronaut")])
    found = found[np.isfinite(found).all(1)]
    return Pristine(found.mean(0), np.cov(found.T))


def test_noise_and_blur_are_less_natural(pristine):
    photo = good(step=1)
    assert niqe(photo, pristine) < min(niqe(each, pristine) for each in (noisy(photo, 25), cv2.blur(photo, (9, 9))))


def test_flat_patches_are_passed_over_and_a_flat_picture_is_refused(pristine):
    photo = good(step=1)
    photo[:200] = 255
    assert np.isfinite(niqe(photo, pristine))
    with pytest.raises(MidtoneError, match="not flat"):
        niqe(np.full_like(photo, 77), pristine)


def test_parameters_are_read_from_a_file_laid_out_like_the_authors(pristine, tmp_path):
    variables = {"mu_prisparam": pristine.mean[None], "cov_prisparam": pristine.covariance}
    savemat(tmp_path / "modelparameters.mat", variables, do_compression=True)
    read = Pristine.read(tmp_path / "modelparameters.mat")
    assert niqe(good(step=1), read) == pytest.approx(niqe(good(step=1), pristine))


def test_a_wrong_parameter_file_is_named(tmp_path):
    (tmp_path / "wrong.mat").write_text("hello")
    with pytest.raises(MidtoneError, match=r"wrong\.mat: it is not NIQE's"):
        Pristine.read(tmp_path / "wrong.mat")


@needs_data
def test_with_the_authors_parameters_a_good_photo_scores_as_pristine():
    makers = Pristine.read(DATA / "oracles/niqe_modelparameters.mat")
    assert niqe(good("astronaut", 1), makers) < 4 < 8 < niqe(noisy(good("astronaut", 1), 25), makers)
