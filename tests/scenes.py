"""What the tests share. The photos come with scikit-image, and are CC0 or in the public domain."""

import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

DATA = Path(os.environ.get("MIDTONE_TEST_DATA", "unset")).resolve()
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="MIDTONE_TEST_DATA does not name the public test files")
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")


@cache
def _photo(name):
    return getattr(data, name)()


def good(name="coffee", step=2):
    return _photo(name)[::step, ::step].copy()


def dark(name="coffee", step=2, stops=-3.5):
    return np.rint(255 * ((good(name, step) / 255) ** 2.2 * 2.0**stops) ** (1 / 2.2)).astype(np.uint8)


def noisy(pixels, sigma=3):
    return np.rint(pixels + np.random.default_rng(0).normal(0, sigma, pixels.shape)).clip(0, 255).astype(np.uint8)


def with_alpha(pixels):
    ramp = np.linspace(1, np.iinfo(pixels.dtype).max, pixels.shape[1]).astype(pixels.dtype)
    return np.dstack([pixels, np.broadcast_to(ramp, pixels.shape[:2])])


def deep(pixels):
    """Sixteen bits with something in the low byte."""
    return pixels.astype(np.uint16) * 257 + np.random.default_rng(0).integers(0, 128, pixels.shape, np.uint16)


def gap(first, second):
    return np.abs(np.asarray(first, np.float64) - np.asarray(second, np.float64))


def save(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(dark() if pixels is None else pixels).save(path, **options)
    return path


def shown(path, mode="RGB"):
    """The file as a viewer without colour management shows it."""
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert(mode))


def exiftool(*arguments):
    return subprocess.run(["exiftool", *map(str, arguments)], check=True, capture_output=True).stdout


def tags(path):
    """Every tag by group and name, as an independent reader sees it."""
    return json.loads(exiftool("-json", "-n", "-a", "-G1", "-u", path))[0]
