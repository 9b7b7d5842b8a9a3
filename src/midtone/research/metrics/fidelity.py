"""How close a picture is to its reference: PSNR and SSIM."""

import math

import cv2
import numpy as np

from midtone.research.metrics.windows import check_pictures, gaussian, grey, local_mean, mean_of_map

PSNR_CAP = 60.0
"""Identical pictures score this, so that a mean stays finite."""

WINDOW = gaussian(11, 1.5)
C1, C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    """10 log10(255² / MSE) in dB over all three channels of two uint8 (H, W, 3), capped at 60.

    >>> black = np.zeros((16, 16, 3), np.uint8)
    >>> round(psnr(black, black + 1), 2)
    48.13
    """
    check_pictures("PSNR", [a, b])
    error = cv2.norm(a, b, cv2.NORM_L2SQR) / a.size
    return min(PSNR_CAP, 10 * math.log10(255**2 / error)) if error else PSNR_CAP


def ssim_map(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The local SSIM (H - 10, W - 10, ...) of two arrays of levels from 0 to 255."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    mean_a, mean_b = local_mean(a, WINDOW), local_mean(b, WINDOW)
    product, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    covariance = local_mean(a * b, WINDOW) - product
    variances = local_mean(a * a + b * b, WINDOW) - squares
    return (2 * product + C1) * (2 * covariance + C2) / ((squares + C1) * (variances + C2))


def ssim(a: np.ndarray, b: np.ndarray) -> float:
    """The SSIM of two uint8 (H, W, 3), from -1 to 1 for identical pictures.

    This is equation 13 of Wang et al. 2004, with an 11x11 Gaussian window of sigma 1.5, averaged over R, G and B.

    >>> grey = np.full((16, 16, 3), 100, np.uint8)
    >>> round(ssim(grey, grey // 2), 2)
    0.8
    """
    check_pictures("SSIM", [a, b], len(WINDOW))
    return mean_of_map(lambda rows: ssim_map(a[rows], b[rows]), a.shape[:2], len(WINDOW))


def match_mean(result: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """ "GT-mean": `result` scaled to the mean grey of its reference, which is unknown in real use.

    >>> match_mean(np.full((1, 1, 3), 40, np.uint8), np.full((1, 1, 3), 90, np.uint8)).tolist()
    [[[90, 90, 90]]]
    """
    return cv2.convertScaleAbs(result, alpha=grey(reference).mean() / max(grey(result).mean(), 1e-6))
