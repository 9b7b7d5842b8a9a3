"""Every still file of the public collection, judged by exiftool."""

import numpy as np
import pillow_heif
import pytest
from samples import read
from scenes import DATA, exiftool, needs_data, needs_exiftool, tags

import midtone

pytestmark = [needs_data, needs_exiftool]

STILLS = sorted(path.name for path in (DATA / "formats").glob("*") if path.suffix not in (".md", ".mp4"))
NOTES = {"pq_gradient.jxl": "tone-mapped"}
CARRIED = ("IFD0", "ExifIFD", "GPS", "InteropIFD", "XMP", "IPTC", "ICC_Profile:", "Canon", "Apple", "Nintendo")
UNTRUE = ("Orientation", "Width", "Height", "Strip", "Tile", "Compression", "Predictor", "Planar", "Subfile")
UNTRUE += ("Photometric", "Resolution", "FillOrder", "ColorMap", "Sample", "Thumbnail")


def first(found, *names):
    return next((value for name in names for tag, value in found.items() if tag.endswith(f":{name}")), None)


def depth(found):
    return int(str(first(found, "BitDepth", "BitsPerSample", "ImagePixelDepth", "BitDepthLuma") or 8).split()[0])


@pytest.mark.parametrize("name", STILLS)
def test_a_real_file_comes_back_whole(tmp_path, name):
    source = DATA / "formats" / name
    result = midtone.fix_file(source, tmp_path, exposure=0.2)
    before, after = tags(source), tags(result.destination)
    assert result.status == "fixed"
    assert NOTES.get(name, "") in " ".join(result.notes)
    assert after.get("ExifTool:Warning") in (None, before.get("ExifTool:Warning"))
    assert after["System:FileModifyDate"] == before["System:FileModifyDate"]
    if name.endswith(".dng"):
        top, left, bottom, right = map(int, first(before, "ActiveArea").split())
        assert after["Composite:ImageSize"] == f"{right - left} {bottom - top}"
        assert (after["File:FileType"], depth(after)) == ("TIFF", 16)
        return
    if name.endswith(".jxl"):  # this exiftool does not look into a codestream
        assert (read(result.destination).shape, read(result.destination).dtype) == (
            read(source).shape,
            read(source).dtype,
        )
        return
    for tag, default in (("IFD0:Orientation", 1), ("QuickTime:Rotation", 0), ("Composite:ImageSize", None)):
        assert after.get(tag, default) == before.get(tag, default)
    assert after["File:MIMEType"].replace("heif", "heic") == before["File:MIMEType"].replace("heif", "heic")
    assert depth(after) == max(depth(before), 8)
    for tag in (
        "PageCount",
        "NumberOfImages" * (name.endswith(".mpo") or "hdr" in name or "gain" in name),
        "Duration",
        "TransferCharacteristics",
    ):
        assert first(before, tag) in (None, first(after, tag))
    kept = {
        tag: value for tag, value in before.items() if tag.startswith(CARRIED) and not any(u in tag for u in UNTRUE)
    }
    assert {tag: after.get(tag) for tag in kept} == kept
    assert exiftool("-b", "-MakerNotes", result.destination) == exiftool("-b", "-MakerNotes", source)
    assert "IFD1:ThumbnailImage" not in after


def test_a_maker_note_with_absolute_offsets_still_reads_in_a_tiff_and_back(tmp_path):
    source = DATA / "formats/canon_makernote.jpg"
    tiff = midtone.fix_file(source, tmp_path, format="tif", denoise=0).destination
    jpeg = midtone.fix_file(tiff, format="jpg", strength=0).destination
    canon = [
        {tag: value for tag, value in tags(path).items() if tag.startswith("Canon")} for path in (source, tiff, jpeg)
    ]
    assert len(canon[0]) > 50
    assert canon[0] == canon[1] == canon[2]


def test_an_iphone_portrait_keeps_its_gain_and_depth_maps(tmp_path):
    result = midtone.fix_file(DATA / "reports/iphone_portrait.heic", tmp_path, strength=0, exposure=0.5)
    [before], [after] = (pillow_heif.open_heif(path) for path in (result.source, result.destination))
    [[number]] = before.info["aux"].values()
    assert np.array_equal(after.get_aux_image(number), before.get_aux_image(number))
    assert np.array_equal(after.info["depth_images"][0], before.info["depth_images"][0])


def test_a_spatial_photo_stays_a_stereo_pair(tmp_path):
    result = midtone.fix_file(DATA / "reports/spatial.heic", tmp_path, strength=0, exposure=0.5)
    before, after = (pillow_heif.open_heif(path) for path in (result.source, result.destination))
    assert [(group["type"], group["images"]) for group in after.info["entity_groups"]] == [("ster", [0, 1])]
    assert [view.info["heif"] for view in after] == [view.info["heif"] for view in before]


@pytest.mark.parametrize(("extension", "centre"), [("jpg", (0.31, 0.63)), ("png", (0.37, 0.31))])
def test_real_face_regions_go_with_the_pixels(tmp_path, extension, centre):
    result = midtone.fix_file(DATA / "reports/face_regions_or6.jpg", tmp_path, exposure=0.5, format=extension)
    found = tags(result.destination)
    assert [found[f"XMP-mwg-rs:RegionArea{axis}"][0] for axis in "XY"] == pytest.approx(centre, abs=0.005)
    assert found["IFD0:Orientation"] == (6 if extension == "jpg" else 1)


def test_a_samsung_panorama_without_an_end_marker_is_read(tmp_path):
    assert midtone.fix_file(DATA / "reports/samsung_pano_no_eoi.jpg", tmp_path, exposure=0.5).status == "fixed"
