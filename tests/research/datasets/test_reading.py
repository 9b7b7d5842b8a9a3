import numpy as np
import tifffile
from scenes import good, save

from midtone.research.datasets.reading import read_rgb


def test_an_ordinary_file_is_read_exactly(tmp_path):
    assert np.array_equal(read_rgb(save(tmp_path / "a.png", good())), good())


def test_grey_gets_three_channels(tmp_path):
    assert np.array_equal(read_rgb(save(tmp_path / "a.png", good()[..., 0])), good()[..., [0, 0, 0]])


def test_sixteen_bits_are_rounded_without_dither(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", good().clip(0, 254).astype(np.uint16) * 257 + 100, photometric="rgb")
    assert np.array_equal(read_rgb(tmp_path / "a.tif"), good().clip(0, 254))


def test_transparency_is_flattened_on_white(tmp_path):
    assert (read_rgb(save(tmp_path / "a.png", np.zeros((8, 8, 4), np.uint8))) == 255).all()
