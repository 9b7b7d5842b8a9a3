import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from samples import write
from scenes import dark, exiftool, gap, needs_exiftool, save, shown, tags

import midtone

EXTENSIONS = ["jpg", "png", "tif", "webp", "avif", "heic"]
MAKER_NOTE = b"Secret maker\0" + bytes(range(200))
WRITTEN = {
    "IFD0:Make": "Maker",
    "ExifIFD:DateTimeOriginal": "2020:01:02 03:04:05",
    "ExifIFD:ISO": 800,
    "GPS:GPSLatitude": 48.5,
    "XMP-dc:Title": "Café",
}


def tagged(path):
    block = Image.Exif()
    block[0x8769] = {0x927C: MAKER_NOTE}
    save(jpeg := path.with_name("tagged.jpg"), exif=block, dpi=(300, 300))
    exiftool(
        "-m", "-overwrite_original", *(f"-{tag}={value}" for tag, value in WRITTEN.items()), "-IPTC:City=Oslo", jpeg
    )
    if path.suffix != ".jpg":
        write(path, dark(), dpi=(300, 300))
        exiftool("-m", "-overwrite_original", "-tagsfromfile", jpeg, "-all:all", "-iptc:all", "-makernotes", path)
    return jpeg if path.suffix == ".jpg" else path


@needs_exiftool
@pytest.mark.parametrize(
    ("before", "after"),
    [(e, e) for e in EXTENSIONS] + [("jpg", e) for e in [*EXTENSIONS[1:], "jxl"]] + [("tif", "jpg")],
)
def test_metadata_is_kept(tmp_path, before, after):
    source = tagged(tmp_path / f"a.{before}")
    result = midtone.fix_file(source, format=after)
    found = tags(result.destination)
    assert {tag: found.get(tag) for tag in WRITTEN} == WRITTEN
    assert (MAKER_NOTE in result.destination.read_bytes()) == (MAKER_NOTE in source.read_bytes())
    assert found.get("ExifTool:Warning") == tags(source).get("ExifTool:Warning") or "maker" in found["ExifTool:Warning"]
    if after in ("jpg", "png", "tif"):
        assert found["IPTC:City"] == "Oslo"
        assert Image.open(result.destination).info["dpi"] == pytest.approx((300, 300), abs=0.1)
    elif before == "jpg":
        assert "IPTC" in " ".join(result.notes)


@needs_exiftool
@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("strength", [0, 1])
def test_strip_leaves_nothing_personal(tmp_path, extension, strength):
    result = midtone.fix_file(tagged(tmp_path / f"a.{extension}"), strip=True, strength=strength).destination
    found = tags(result)
    assert not [tag for tag in found if tag in WRITTEN or tag.startswith(("GPS", "XMP", "IPTC", "ExifIFD"))]
    assert MAKER_NOTE not in result.read_bytes()


@needs_exiftool
def test_the_old_thumbnail_is_gone(tmp_path):
    thumbnail = save(tmp_path / "small.jpg", dark(step=8))
    exiftool("-m", "-overwrite_original", f"-ThumbnailImage<={thumbnail}", source := tagged(tmp_path / "a.jpg"))
    result = midtone.fix_file(source).destination
    assert "IFD1:ThumbnailImage" in tags(source)
    assert "IFD1:ThumbnailImage" not in tags(result)
    assert thumbnail.read_bytes()[-200:] not in result.read_bytes()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_sideways_file_comes_back_upright_with_the_same_look(tmp_path, extension, orientation):
    stored = Image.fromarray(dark())
    stored.getexif()[274] = {6: 8, 8: 6}.get(orientation, orientation)
    block = Image.Exif()
    block[274] = orientation
    source = tmp_path / f"a.{extension}"
    options = {"png": {}, "tif": {}, "webp": {"lossless": True}}.get(extension, {"quality": 95})
    save(source, np.asarray(ImageOps.exif_transpose(stored)), exif=block.tobytes(), **options)
    result = midtone.fix_file(source).destination
    assert Image.open(result).getexif().get(274, 1) == 1
    assert gap(shown(result), midtone.fix(dark())).mean() < (7 if "quality" in options else 1e-9)


def test_xmp_does_not_turn_the_picture_again(tmp_path):
    block = Image.Exif()
    block[274] = 6
    source = save(tmp_path / "a.jpg", exif=block, xmp=b'<rdf:Description tiff:Orientation="6"/>')
    assert Image.open(midtone.fix_file(source).destination).info["xmp"] == b'<rdf:Description tiff:Orientation="1"/>'


def test_png_text_and_jpeg_comments_are_kept(tmp_path):
    text = PngImagePlugin.PngInfo()
    (
        text.add_text("Author", "Zoë"),
        text.add_text("Comment", "夜景", zip=True),
        text.add_text("Title", "x" * 999, zip=True),
    )
    source = save(tmp_path / "a.png", pnginfo=text)
    assert Image.open(midtone.fix_file(source).destination).text == Image.open(source).text
    converted = midtone.fix_file(source, format="jpg")
    assert "text" in converted.notes[0]
    assert (
        Image.open(midtone.fix_file(converted.destination, exposure=1).destination).info["comment"] == "夜景".encode()
    )


@needs_exiftool
def test_xmp_too_long_for_one_jpeg_segment_is_kept(tmp_path):
    (tmp_path / "long.txt").write_text("story " * 20000)
    exiftool("-overwrite_original", f"-XMP:Description<={tmp_path / 'long.txt'}", source := save(tmp_path / "a.png"))
    once = midtone.fix_file(source, format="jpg").destination
    assert tags(midtone.fix_file(once, exposure=1).destination)["XMP-dc:Description"].count("story") == 20000


@pytest.mark.parametrize("block", [b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\xff\xff", b"II*\0"])
def test_damaged_exif_does_not_stop_the_photo(tmp_path, block):
    result = midtone.fix_file(save(tmp_path / "a.jpg", exif=b"Exif\0\0" + block))
    assert result.status == "fixed"
    assert block in result.destination.read_bytes()
