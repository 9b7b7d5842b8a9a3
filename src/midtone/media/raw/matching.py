"""Finds the profile with which a scene looks like the JPEG preview that the camera stored beside it.

Makers leave from none to two stops of room above white, and each has its own curve. The preview tells both. Only the
distributions of brightness and colourfulness are compared, so a preview that was corrected for distortion still serves.
"""

from dataclasses import astuple

import numpy as np
import rawpy
import simplejpeg

from midtone.image import transfer
from midtone.image.ranges import Planes, luma, to_planes
from midtone.media.raw.maps import fitted, resized
from midtone.media.raw.tone import Profile

_SIDE, _STRIDE = 256, 4  # both are averaged down to this side, and every so many pixels are compared
_QUANTILES = 32
_BAR = 0.03  # the brightest that the black bars beside a preview are
_NOISE, _UNEXPLAINED = 0.02, 0.7  # a preview that differs by more than this share of its spread shows something else
# No flatter or paler than this, whatever the picture style: a monochrome or log preview is not followed.
_LOWEST = Profile(exposure=-1.5, contrast=1.25, shoulder=0.02, flare=1e-4, saturation=1.0)
_HIGHEST = Profile(exposure=3.0, contrast=1.9, shoulder=1.0, flare=0.02, saturation=1.5)
_LEEWAY = Profile(exposure=4.0, contrast=0.4, shoulder=0.8, flare=0.02, saturation=1.0)
"""A departure from the default by this much costs as much as an error of `_TOLERANCE` in every quantile."""
_TOLERANCE, _STEPS = 0.015, 5
_AIM = np.array([1.04, 1.06, 1.06])  # of the preview's spreads: a photo that falls short of them looks dull beside it


def read_preview(raw: rawpy.RawPy) -> Planes | None:
    """The embedded preview as sRGB planes (3, h, w), reduced. None if it is missing or damaged."""
    try:
        pixels = raw.extract_thumb().data
        if isinstance(pixels, bytes):
            pixels = simplejpeg.decode_jpeg(pixels, min_height=_SIDE, min_width=_SIDE, strict=False)
    except (rawpy.LibRawError, NotImplementedError, ValueError):  # the second is for HEVC and JPEG XL
        return None
    return to_planes(pixels) if pixels.shape[2] == 3 and min(pixels.shape[:2]) >= 32 else None


def _centre(planes: Planes, aspect: float) -> Planes:
    """The largest central part with this ratio of width to height."""
    _, height, width = planes.shape
    top, left = max(round((height - width / aspect) / 2), 0), max(round((width - height * aspect) / 2), 0)
    return planes[:, top : height - top, left : width - left]


def _aligned(light: Planes, preview: Planes) -> tuple[Planes, Planes]:
    """The part that both show, at the same points. A preview of another shape is either cropped or has black bars."""
    inside = _centre(preview, light.shape[2] / light.shape[1])
    if preview.sum() - inside.sum() <= _BAR * (preview.size - inside.size):
        preview = inside
    preview = fitted(transfer.SRGB.decode(preview), _SIDE)
    light = resized(_centre(light, preview.shape[2] / preview.shape[1]), *preview.shape[1:])
    step = max(_STRIDE * max(preview.shape) // _SIDE, 1)
    return light[:, ::step, ::step].copy(), transfer.SRGB.encode(preview[:, ::step, ::step])


def _statistics(srgb: Planes) -> tuple[Planes, np.ndarray]:
    """The quantiles of brightness; and RMS contrast, mean chroma, and Hasler and Süsstrunk's colourfulness (2003)."""
    ordered = np.sort(luma(srgb), axis=None)
    opponents = np.stack([srgb[0] - srgb[1], (srgb[0] + srgb[1]) / 2 - srgb[2]]).reshape(2, -1)
    colourfulness = np.hypot(*opponents.std(1)) + 0.3 * np.hypot(*opponents.mean(1))
    quantiles = ordered[((np.arange(_QUANTILES) + 0.5) * len(ordered) / _QUANTILES).astype(int)]
    return quantiles, np.array([ordered.std(), np.hypot(*opponents).mean(), colourfulness])


def match(light: Planes, preview: Planes, default: Profile, keep_exposure: bool) -> Profile:
    """The profile near `default` that renders a sample (3, h, w) of the scene most like the preview.

    With `keep_exposure` it follows the preview's contrast and colourfulness, but not its brightness.
    """
    light, preview = _aligned(light, preview)
    wanted, wanted_spreads = _statistics(preview)
    start, lowest, highest, leeway = (np.array(astuple(each)) for each in (default, _LOWEST, _HIGHEST, _LEEWAY))

    def rendered(values: np.ndarray) -> Planes:
        return Profile(*values.tolist()).render_sample(light)

    def errors(values: np.ndarray) -> np.ndarray:
        found, spreads = _statistics(rendered(values))
        tones = found - wanted - keep_exposure * (found - wanted).mean()
        return np.r_[tones / _QUANTILES**0.5, spreads - _AIM * wanted_spreads, _TOLERANCE * (values - start) / leeway]

    if keep_exposure:
        lowest[0] = highest[0] = default.exposure
    values = start
    for _ in range(_STEPS):  # Gauss-Newton, in which a value that presses against its bound stays there
        error = errors(values)
        slopes = np.stack([(errors(values + nudge) - error) / 0.01 for nudge in np.diag(0.01 * leeway)], axis=1)
        downhill = -error @ slopes
        slopes[:, ((values <= lowest) & (downhill <= 0)) | ((values >= highest) & (downhill >= 0))] = 0
        values = (values - leeway * np.linalg.lstsq(slopes, error)[0].clip(-0.4, 0.4)).clip(lowest, highest)
    if (luma(rendered(values)) - luma(preview)).std() > _NOISE + _UNEXPLAINED * wanted_spreads[0]:
        return default
    return Profile(*values.tolist())
