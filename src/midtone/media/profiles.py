"""The three ways in which files describe their colours, and the colour space that each means."""

import re
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO

import numpy as np

from midtone.errors import SourceError
from midtone.image import transfer
from midtone.image.colour import BT709, D65, SRGB, Chromaticities, CmykSpace, RgbSpace, Space, matrix_to_srgb, rgb_space
from midtone.image.ranges import Planes

# ITU-T H.273, tables 2 and 3. Viewers show a still with a camera curve (1, 6, 14, 15) as sRGB.
_SMPTE_C: Chromaticities = (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, *D65)
_PRIMARIES: dict[int, Chromaticities] = {
    5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, *D65),
    6: _SMPTE_C,
    7: _SMPTE_C,
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65),
    11: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, 0.314, 0.351),
    12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, *D65),
}
_PQ, _HLG = 16, 18
_BT601, _BT2020 = 6, 9
_TRANSFERS = {
    4: transfer.gamma(2.2),
    5: transfer.gamma(2.8),
    8: transfer.LINEAR,
    _PQ: transfer.PQ,
    17: transfer.gamma(2.6),
    _HLG: transfer.HLG,
}
ADOBE_RGB: Chromaticities = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *D65)

_RELATIVE_COLORIMETRIC, _BLACK_POINT_COMPENSATION = 1, 0x2000  # Little CMS's constants


@dataclass(frozen=True)
class ColourTags:
    """Nothing set means sRGB."""

    icc: bytes | None = None
    cicp: tuple[int, int] | None = None
    """The codes of ITU-T H.273 for the primaries and the transfer."""
    gamma: float | None = None
    """The exponent that decodes."""
    chromaticities: Chromaticities | None = None

    def space(self) -> RgbSpace:
        """What RGB or grey pixels with these tags mean."""
        # Beside a profile, codes are often an encoder's defaults. They win only where they say HDR.
        if self.cicp and (self.cicp[1] in (_PQ, _HLG) or not self.icc):
            return _coded_space(*self.cicp)
        if self.icc:
            return _profiled_space(self.icc)
        # A gamma of 2.2 with sRGB's primaries is how PNG's older chunks spell sRGB.
        matrix = matrix_to_srgb(self.chromaticities or BT709)
        if self.gamma is None or (abs(self.gamma - 2.2) < 0.05 and rgb_space(transfer.SRGB, matrix) is SRGB):
            return rgb_space(transfer.SRGB, matrix)
        return rgb_space(transfer.gamma(self.gamma), matrix)

    def ink_space(self) -> CmykSpace:
        """What CMYK pixels with these tags mean."""
        if not self.icc or _model(self.icc) != "cmyk":
            return CmykSpace()
        inks, screen = self.icc, profile_for(SRGB)

        def convert(planes: Planes, source: bytes, target: bytes) -> Planes:
            pixels = np.rint(planes.clip(0, 1).transpose(1, 2, 0) * 65535).astype(np.uint16, order="C")
            return _transform(pixels, source, target, _BLACK_POINT_COMPENSATION).transpose(2, 0, 1) / np.float32(65535)

        return CmykSpace((lambda cmyk: convert(cmyk, inks, screen), lambda rgb: convert(rgb, screen, inks)))


def _coded_space(primaries: int, curve: int) -> RgbSpace:
    return rgb_space(_TRANSFERS.get(curve, transfer.SRGB), matrix_to_srgb(_PRIMARIES.get(primaries, BT709)))


def primaries_code(space: RgbSpace) -> int:
    """The code of ITU-T H.273 for a space's primaries, or 2 for none."""
    known = {1: BT709} | _PRIMARIES
    return next((code for code, xy in known.items() if np.allclose(space.chromaticities, xy, atol=0.003)), 2)


def matrix_coefficients(cicp: tuple[int, int] | None) -> int:
    """The code of ITU-T H.273 for the Y'CbCr matrix that suits these primaries and this transfer."""
    return _BT2020 if cicp and cicp[0] == _BT2020 else _BT601


def _model(icc: bytes) -> str:
    """rgb, gray or cmyk: the data colour space of ICC.1, section 7.2.6."""
    return icc[16:20].decode("latin-1").strip().lower()


def is_grey_profile(icc: bytes) -> bool:
    """Whether the profile is for one channel."""
    return _model(icc) == "gray"


def _transform(pixels: np.ndarray, source: bytes, target: bytes, flags: int = 0) -> np.ndarray:
    import imagecodecs

    try:
        return imagecodecs.cms_transform(
            pixels,
            source,
            target,
            colorspace=_model(source),
            outcolorspace=_model(target),
            intent=_RELATIVE_COLORIMETRIC,
            flags=flags,
        )
    except (imagecodecs.CmsError, ValueError) as error:
        raise SourceError("its colour profile is damaged, so its colours are unknown") from error


def _hdr_transfer(icc: bytes) -> transfer.Transfer | None:
    """An HDR profile's own curve is a tone-mapped preview, so it is known by its codes or by its name."""
    from PIL import ImageCms

    if codes := re.search(rb"cicp\0{4}.([\x10\x12])\0", icc, re.DOTALL):
        return _TRANSFERS[codes[1][0]]
    name = re.search(r"(?<![a-z])(pq|peq|2084|hlg)(?![a-z])", ImageCms.getProfileDescription(BytesIO(icc)).lower())
    return name and _TRANSFERS[_HLG if name[1] == "hlg" else _PQ]


@lru_cache(maxsize=32)
def _profiled_space(icc: bytes) -> RgbSpace:
    """Measure a profile's curve and primaries through Little CMS.

    That is exact for matrix profiles and close for table ones. The result goes back through the same curve and matrix,
    so an error changes only what the model sees.
    """
    if _model(icc) not in ("rgb", "gray"):
        return SRGB  # as viewers do with a profile that is not for these pixels
    linear, grey = profile_for(RgbSpace(transfer.LINEAR)), is_grey_profile(icc)
    ramp = np.linspace(0, 1, 1025, dtype=np.float32)[None]
    light = _transform(ramp if grey else np.dstack([ramp] * 3), icc, linear)[0].mean(1)
    if light[-1] <= light[0]:
        raise SourceError("its colour profile is damaged: white is no brighter than black")
    curve = _hdr_transfer(icc) or transfer.measured((light - light[0]) / (light[-1] - light[0]))
    if grey:
        return rgb_space(curve)
    primaries = _transform(np.eye(3, dtype=np.float32)[None], icc, linear)[0].T.astype(np.float64) - light[0]
    return rgb_space(curve, primaries * np.linalg.solve(primaries, np.ones(3)))


def profile_for(space: Space, grey: bool = False) -> bytes:
    """An ICC profile that describes an SDR space."""
    import imagecodecs

    assert isinstance(space, RgbSpace)
    if space is SRGB and not grey:
        return imagecodecs.cms_profile("srgb")
    *primaries, white = ((x, y, 1.0) for x, y in np.reshape(space.chromaticities, (4, 2)).tolist())
    linear = space.transfer is transfer.LINEAR
    curve = space.transfer.decode(np.linspace(0, 1, 1024, dtype=np.float32)).clip(0, 1)
    return imagecodecs.cms_profile(
        "gray" if grey else "rgb",
        whitepoint=white,
        primaries=None if grey else np.ravel(primaries).tolist(),
        gamma=1.0 if linear else None,
        transferfunction=None if linear else np.rint(curve * 65535).astype(np.uint16),
    )
