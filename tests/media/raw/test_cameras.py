"""Files from real cameras, judged by their own previews and by exiftool."""

from io import BytesIO

import cv2
import dngs
import numpy as np
import pytest
import rawpy
from PIL import Image
from scenes import DATA, needs_data, needs_exiftool, tags

import midtone

pytestmark = needs_data


def contrast_and_chroma(pixels):
    small = cv2.resize((pixels / 255).astype(np.float32), (480, 320), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small, cv2.COLOR_RGB2Lab)
    return np.array([lab[..., 0].std(), np.hypot(lab[..., 1], lab[..., 2]).mean()])


@pytest.mark.parametrize("name", ["canon_eos_6d.dng", "canon_g1.CRW", "nikon_d2h.nef"])
def test_a_photo_is_as_vivid_as_its_preview(name):
    with rawpy.imread(str(DATA / "raw" / name)) as raw:
        preview = np.asarray(Image.open(BytesIO(raw.extract_thumb().data)))
    assert (contrast_and_chroma(dngs.developed(DATA / "raw" / name)) > 0.9 * contrast_and_chroma(preview)).all()


def test_a_shaded_photo_matches_its_twin():
    shaded, twin = (dngs.developed(DATA / f"reports/lens_shading{end}.dng") for end in ("", "_expected"))
    assert np.abs(shaded - twin).max() < 4


@pytest.mark.parametrize(("name", "size"), [("raw/kodak_c330.raw", (1216, 912)), ("reports/jxl.dng", (760, 504))])
def test_a_file_without_a_header_or_in_jpeg_xl_is_developed(tmp_path, name, size):
    assert Image.open(midtone.fix_file(DATA / name, tmp_path, strength=0).destination).size == size


@needs_exiftool
def test_a_crw_keeps_its_camera_date_and_settings(tmp_path):
    found = tags(midtone.fix_file(DATA / "raw/canon_g1.CRW", tmp_path, strength=0).destination)
    wanted = {"IFD0:Model": "Canon PowerShot G1", "ExifIFD:DateTimeOriginal": "2007:11:25 20:27:54"}
    wanted |= {"ExifIFD:ExposureTime": 8, "ExifIFD:FNumber": 4.9, "ExifIFD:ISO": 200}
    assert {tag: found.get(tag) for tag in wanted} == wanted
