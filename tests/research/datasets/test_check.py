import numpy as np
import pytest
from PIL import ExifTags, Image
from scenes import good, save

from midtone import MidtoneError
from midtone.research.datasets.check import check
from midtone.research.datasets.layouts import find
from midtone.research.datasets.reading import read_rgb


def test_every_fault_is_named_in_one_error(tmp_path):
    for name in ("fine", "small", "broken"):
        save(tmp_path / f"low/{name}.png")
        save(tmp_path / f"high/{name}.png", good(step=4 if name == "small" else 2))
    (tmp_path / "low/broken.png").write_text("not a picture")
    with pytest.raises(
        MidtoneError, match=r"broken\.png: it is not a picture.*small\.png is 300x200 but .* 150x100"
    ) as e:
        check(find(tmp_path, "train"))
    assert "fine" not in str(e.value)


@pytest.mark.parametrize("extension", ["jpg", "png", "tif"])
def test_sizes_are_compared_upright(tmp_path, extension):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    source = save(tmp_path / f"low/1.{extension}", np.rot90(good()), exif=exif)
    save(tmp_path / "high/1.png", good())
    check(find(tmp_path, "train"))
    assert read_rgb(source).shape == good().shape
    save(tmp_path / "high/1.png", np.rot90(good()))
    with pytest.raises(MidtoneError, match=r"is 300x200 but .* is 200x300"):
        check(find(tmp_path, "train"))


def test_frames_of_a_bracket_must_agree(tmp_path):
    save(tmp_path / "hall/1.png")
    save(tmp_path / "hall/2.png", good(step=4))
    with pytest.raises(MidtoneError, match=r"2\.png is 150x100"):
        check(find(tmp_path, "train"))
