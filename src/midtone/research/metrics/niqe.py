"""NIQE (Mittal, Soundararajan and Bovik 2013): how far a picture's statistics lie from those of pristine photos."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from midtone.errors import SourceError
from midtone.research.metrics.downloads import RemoteFile
from midtone.research.metrics.matfile import read_matrix
from midtone.research.metrics.windows import check_pictures, gaussian, grey

PARAMETERS = RemoteFile(
    what="NIQE's parameters",
    name="niqe-modelparameters.mat",
    url="https://raw.githubusercontent.com/utlive/niqe/d80aead297ff48b0254c39806f3a277b3ecbfc8d/modelparameters.mat",
    sha256="fa2aa4d12dd9595c3fb6bf8b4e1a15c79d5d1469238d0901c88dead195be578d",
    max_bytes=1 << 20,
    option="--niqe-parameters",
)

_PATCH = 96
_FEATURES = 36
_WINDOW = gaussian(7, 7 / 6)
_HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256  # MATLAB's imresize: Keys's cubic, twice as wide
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))


@dataclass(frozen=True, eq=False)
class Pristine:
    """The Gaussian that the authors fitted to the features of 125 photos."""

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def read(cls, path: Path) -> "Pristine":
        """Read the authors' modelparameters.mat: a mean (36,) and a covariance (36, 36)."""
        try:
            data = path.read_bytes()
            mean, covariance = read_matrix(data, "mu_prisparam"), read_matrix(data, "cov_prisparam")
            return cls(mean.reshape(_FEATURES), covariance.reshape(_FEATURES, _FEATURES))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "it is not NIQE's modelparameters.mat"
            raise SourceError(f"{path}: {cause}") from error


@cache
def _shapes() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The candidate shapes s, with gamma(1/s), gamma(2/s) and gamma(3/s)."""
    shapes = np.arange(200, 10_001) / 1000
    first, second, third = (np.array([math.gamma(order / shape) for shape in shapes]) for order in (1, 2, 3))
    return shapes, first, second, third


def _fit(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each patch's asymmetric generalised Gaussian by its moments: shape, mean, left and right scale (eq. 7, 8)."""
    values = patches.reshape(len(patches), -1)
    squares = values * values
    left, right = (np.sqrt((squares * side).sum(1) / side.sum(1)) for side in (values < 0, values > 0))
    skew = left / right
    ratio = np.abs(values).mean(1) ** 2 / squares.mean(1) * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shapes, first, second, third = _shapes()
    best = np.square(second**2 / (first * third) - ratio[:, None]).argmin(1)
    left, right = (side * np.sqrt(first[best] / third[best]) for side in (left, right))
    return shapes[best], (right - left) * second[best] / first[best], left, right


def _mscn(levels: np.ndarray) -> np.ndarray:
    """Equation 1: the mean-subtracted, contrast-normalised (MSCN) coefficients."""
    mean, power = (
        cv2.sepFilter2D(each, -1, _WINDOW, _WINDOW, borderType=cv2.BORDER_REPLICATE) for each in (levels, levels**2)
    )
    centred = levels - mean
    centred[np.abs(centred) < 1e-9] = 0  # otherwise rounding errors would decide the sign in flat areas
    return centred / (np.sqrt(np.abs(power - mean**2)) + 1)


def _row_features(band: np.ndarray) -> np.ndarray:
    """(patches, 18) for one row of square patches."""
    side = len(band)
    patches = np.ascontiguousarray(band.reshape(side, -1, side).swapaxes(0, 1))
    shape, _, left, right = _fit(patches)
    products = (feature for shift in _NEIGHBOURS for feature in _fit(patches * np.roll(patches, shift, (1, 2))))
    return np.column_stack([shape, (left + right) / 2, *products])


def features(picture: np.ndarray) -> np.ndarray:
    """The statistics (patches, 36) of each 96x96 patch at full and half size. They are NaN for a flat patch.

    >>> features(np.random.default_rng(0).integers(0, 256, (96, 200, 3), np.uint8)).shape
    (2, 36)
    """
    check_pictures("NIQE", [picture], _PATCH)
    rows, columns = (side // _PATCH for side in picture.shape[:2])
    full = grey(picture[: rows * _PATCH, : columns * _PATCH])
    half = cv2.sepFilter2D(full, -1, _HALVING, _HALVING, anchor=(3, 3), borderType=cv2.BORDER_REFLECT)[::2, ::2]
    with np.errstate(invalid="ignore", divide="ignore"):
        scales = [[_row_features(band) for band in np.split(_mscn(each), rows)] for each in (full, half)]
    return np.hstack([np.vstack(scale) for scale in scales])


def niqe(picture: np.ndarray, pristine: Pristine) -> float:
    """Equation 10, on the grey of uint8 (H, W, 3). Lower is more natural; good photos score about 2 to 4."""
    found = features(picture)
    whole = found[np.isfinite(found).all(1)]
    if len(whole) < 2:
        raise SourceError(f"NIQE needs two patches of {_PATCH}x{_PATCH} pixels that are not flat")
    gap = pristine.mean - np.nanmean(found, 0)
    return float(np.sqrt(gap @ np.linalg.pinv((pristine.covariance + np.cov(whole.T)) / 2) @ gap))
