import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from scenes import dark, good, noisy
from scipy.io import loadmat
from scipy.stats import spearmanr
from skimage.metrics import structural_similarity

from midtone.research.datasets.layouts import find
from midtone.research.datasets.reading import read_rgb
from midtone.research.metrics.fusion import mef_ssim, weighted_ssim
from midtone.research.metrics.windows import grey

WATERLOO = Path(os.environ.get("MIDTONE_TEST_WATERLOO", "unset"))
BRACKET = [dark(stops=-4), (good() * 2.0).clip(0, 255).astype(np.uint8)]


def test_a_bracket_of_one_picture_is_best_fused_as_itself():
    odd = good()[:101, :67]
    assert mef_ssim(odd, [odd, odd]) == pytest.approx(1, abs=1e-6)


def test_a_fusion_beats_each_frame_and_its_noisy_self():
    shadows, highlights = good().clip(0, 100), good().clip(100, 255)
    others = [mef_ssim(each, [shadows, highlights]) for each in (shadows, highlights, noisy(good(), 15))]
    assert mef_ssim(good(), [shadows, highlights]) > max(others)


def test_flat_frames_and_an_inverted_result_still_get_a_score():
    black = np.zeros_like(good())
    assert mef_ssim(black + 128, [black, black + 255]) == pytest.approx(1, abs=1e-6)
    assert mef_ssim(255 - good(), BRACKET) == 0


def test_weighted_ssim_is_equations_17_and_18():
    frames = np.stack([grey(frame) for frame in BRACKET])
    settings = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255, "full": True}
    maps = np.stack([structural_similarity(grey(good()), frame, **settings)[1] for frame in frames])
    weights = np.exp(-3 * (frames / 255 - frames.mean((1, 2), keepdims=True) / 255) ** 2)
    expected = (maps * weights / weights.sum(0)).sum(0)[5:-5, 5:-5].mean()
    assert weighted_ssim(good(), BRACKET, beta=3) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "degrade",
    [
        lambda photo, amount: noisy(photo, 4 * amount),
        lambda photo, amount: cv2.blur(photo, (2 * amount + 1,) * 2),
        lambda photo, amount: photo // (amount + 1),
    ],
    ids=["noise", "blur", "low contrast"],
)
def test_mef_ssim_ranks_fusions_by_how_far_they_are_degraded(degrade):
    frames = [good() // 2, good()]
    assert (np.diff([mef_ssim(degrade(good(), amount), frames) for amount in range(4)]) < 0).all()


@pytest.mark.skipif(not WATERLOO.is_dir(), reason="MIDTONE_TEST_WATERLOO does not name the Waterloo MEF database")
def test_mef_ssim_ranks_fusions_as_waterloos_viewers_do():
    names, opinions = loadmat(WATERLOO / "imgName.mat")["imgName"], loadmat(WATERLOO / "MOS.mat")["MOS"]
    correlations = []
    for bracket, fusions, opinion in zip(find(WATERLOO / "source", "test").brackets, names, opinions, strict=True):
        frames = [read_rgb(path) for path in bracket.frames]
        scores = [mef_ssim(read_rgb(WATERLOO / "fused" / name), frames) for [name] in fusions]
        correlations.append(spearmanr(scores, opinion).statistic)
    assert np.mean(correlations) == pytest.approx(0.857, abs=0.0005)
