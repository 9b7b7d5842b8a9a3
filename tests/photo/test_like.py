"""`like` makes the photos of a shoot match one photo's result."""

from io import BytesIO

import numpy as np
import pytest
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational
from scenes import dark, gap, good, save, shown, with_alpha

import midtone
from midtone.errors import SourceError, UsageError

PORTRAIT = good("astronaut")


def exposed(pixels, stops):
    return np.rint(255 * ((pixels / 255) ** 2.2 * 2.0**stops).clip(max=1) ** (1 / 2.2)).astype(np.uint8)


def fix(pixels, **options):
    return midtone.fix(pixels, denoise=0, **options)


@pytest.mark.parametrize("chosen", [-2, 0])
def test_one_portrait_at_any_exposure_comes_out_within_five_levels(chosen):
    reference = exposed(PORTRAIT, chosen)
    results = [fix(reference), *(fix(exposed(PORTRAIT, stops), like=reference) for stops in (-3, -1, 0.7))]
    assert np.ptp([result.mean() for result in results]) <= 5
    assert np.ptp([result[40:80, 95:130].mean() for result in results]) <= 5, "the face"


def test_the_chosen_photo_gets_its_own_result_with_the_sliders_on_top():
    options = {"strength": 0.7, "shadows": 0.4, "exposure": -0.3}
    assert gap(fix(dark(), like=dark(), **options), fix(dark(), **options)).max() <= 1


def test_a_close_up_and_a_wide_shot_agree_where_they_overlap():
    wide, face = good("astronaut", 1), np.s_[20:230, 120:330]
    assert wide[face].mean() > wide.mean() + 15, "their histograms differ"
    assert gap(fix(exposed(wide[face], -2.5), like=wide, strength=0), wide[face]).mean() < 6
    assert gap(fix(exposed(wide, -2.5), like=wide[face], strength=0), wide).mean() < 8


def test_someone_who_steps_into_the_view_sways_nothing():
    later = exposed(good(), -2)
    later[:, :80] = good("chelsea", 1)[:200, 150:230] // 12
    assert gap(fix(later, like=good(), strength=0), good())[:, 100:].mean() < 6


def test_a_cast_is_matched():
    bluer = (exposed(good("chelsea"), -1) * (0.88, 1, 1.12)).astype(np.uint8)
    result = fix(bluer, like=good("chelsea"), strength=0)
    assert gap(result.mean((0, 1)), good("chelsea").mean((0, 1))).max() < 3


def test_views_that_do_not_overlap_agree_by_their_surfaces():
    left, right = np.array_split(good("chelsea", 1), 2, axis=1)
    assert midtone.measure(exposed(right, -2), like=left).exposure - midtone.measure(left).exposure == pytest.approx(
        2, abs=0.5
    )


def taken(pixels, shutter, time):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {ExifTags.Base.DateTimeOriginal: f"2024:05:06 {time}:00", ExifTags.Base.ExposureTime: IFDRational(1, shutter)}
    )
    Image.fromarray(pixels).save(file := BytesIO(), "JPEG", exif=exif, quality=95)
    return Image.open(file)


def test_capture_settings_keep_a_dark_subject_dark_while_the_light_is_the_same():
    left, right = np.array_split(good("chelsea", 1), 2, axis=1)
    reference, darker_fur = taken(left, 100, "12:00"), exposed(right, -1)
    soon, later = (
        fix(taken(exposed(darker_fur, -1), 200, time), like=reference, strength=0) for time in ("12:01", "23:00")
    )
    assert gap(soon, darker_fur).mean() < 4
    assert np.mean(later) > darker_fur.mean() + 15


def test_a_model_without_named_controls_can_be_matched_too():
    reference = dark(stops=-2)
    options = {"model": "swift-bold", "strength": 0.5}
    wanted = fix(reference, **options)
    assert gap(fix(dark(stops=-4), **options), wanted).mean() > 10
    assert gap(fix(dark(stops=-4), like=reference, **options), wanted).mean() < 5


@pytest.mark.parametrize(
    "pixels", [dark()[:1, :1], dark()[:3], dark()[..., 0], with_alpha(dark()), dark() / 255, 0 * dark()], ids=range(6)
)
def test_any_picture_can_be_matched(pixels):
    result = fix(pixels, like=good())
    assert (result.shape, result.dtype, np.isfinite(result).all()) == (pixels.shape, pixels.dtype, True)
    assert result.mean() >= pixels.mean()


def test_a_path_is_read_again_when_its_file_changes(tmp_path):
    results = [fix(dark(), like=save(tmp_path / "a.png", each), strength=0) for each in (good(), dark(stops=-1))]
    assert gap(results[1], dark(stops=-1)).mean() < 4 < gap(*results).mean()


def test_an_earlier_result_is_matched_as_it_is_and_can_be_matched(tmp_path):
    edit = midtone.fix_file(save(tmp_path / "a.png"), exposure=-2).destination
    other = midtone.fix_file(save(tmp_path / "b.png", dark(stops=-2))).destination
    result = midtone.fix_file(other, tmp_path / "c.png", like=edit)
    assert (gap(shown(result.destination), shown(edit)).mean() < 5, result.notes) == (True, ())


def test_a_reference_that_cannot_be_used_is_named(tmp_path):
    with pytest.raises(SourceError, match=r"the photo to match, .*none\.jpg"):
        fix(dark(), like=tmp_path / "none.jpg")
    with pytest.raises(SourceError, match="all black"):
        fix(dark(), like=0 * dark())
    with pytest.raises(UsageError, match="like takes"):
        fix(dark(), like=3)
