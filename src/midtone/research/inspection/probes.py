"""Measures a model's tone curves and gain by rendering test images, so that nothing is assumed about its insides."""

from dataclasses import dataclass

import cv2
import numpy as np

from midtone.image import transfer
from midtone.image.borders import picture_window
from midtone.image.colour import BT709, to_xyz
from midtone.image.ranges import Planes, Window, from_planes, luma
from midtone.image.raster import Raster
from midtone.image.statistics import image_statistics
from midtone.models.interface import Look, Model
from midtone.research.inspection.measures import LEVELS
from midtone.swift.illumination import guide_of, illumination
from midtone.swift.model import SwiftLook

_GRID_SIDE = 8  # cells
_FLARE = 3e-4  # the light of one 8-bit level, which keeps the gain of black finite


@dataclass(frozen=True, eq=False)
class Curve:
    """The tone curve at one position of the photo."""

    name: str
    row: float
    column: float
    """In pixels of the photo."""
    output: Planes
    """What each of the 256 greys becomes there: (3, 256) in 0..1."""
    used: tuple[float, float]
    """The range of 8-bit luma that holds 98 % of the nearby pixels. The curve matters only there."""


@dataclass(frozen=True, eq=False)
class Probe:
    """A photo's gain map, and its tone curves at a few positions."""

    gain: Planes
    """(H, W), in stops of luminance."""
    curves: tuple[Curve, ...]


def curve_at(look: Look, row: float, column: float) -> Planes:
    """The response (3, 256) to a ramp of greys that all lie at one place, in 0..1, of the picture."""
    ramp = np.tile(np.linspace(0, 1, LEVELS, dtype=np.float32), (3, 1, 1))
    rows, columns = np.full(1, row, np.float32), np.full(LEVELS, column, np.float32)
    return look.render(ramp.copy(), rows, columns, denoise=0)[:, 0].clip(0, 1)


def gain_map(look: Look, planes: Planes) -> Planes:
    """Luminance out over luminance in (H, W), in stops."""
    toned = look.preview(planes)
    weights = to_xyz(BT709)[1].astype(np.float32)
    before, after = (np.einsum("c,chw->hw", weights, transfer.SRGB.decode(each)) + _FLARE for each in (planes, toned))
    return np.log2(after / before)


def _sample_cells(grey: Planes) -> dict[str, Window]:
    """The darkest, the median and the brightest cell of a coarse grid."""
    rows, columns = (
        [slice(span[0], span[-1] + 1) for span in np.array_split(np.arange(side), min(side, _GRID_SIDE))]
        for side in grey.shape
    )
    cells = sorted(((down, across) for down in rows for across in columns), key=lambda cell: float(grey[cell].mean()))
    return {"darkest": cells[0], "median": cells[len(cells) // 2], "brightest": cells[-1]}


def _decided(model: Model, planes: Planes, strength: float) -> tuple[Window, Look]:
    """As in `fix`, a border is neither analysed nor changed."""
    raster = Raster.of(from_planes(planes, np.float32))
    window = picture_window(raster) or np.s_[0:, 0:]
    seen = image_statistics(raster.crop(window))
    return window, model.look([seen]).scaled(strength * seen.signal)


def metering(model: Model, planes: Planes, strength: float) -> tuple[Planes, dict[str, float]]:
    """Swift's illumination (H, W) of planes (3, H, W) in 0..1, and its controls."""
    window, look = _decided(model, planes, strength)
    assert isinstance(look, SwiftLook)
    light, guide = luma(planes), guide_of(planes[:, *window])
    light[window] = illumination(guide, [cv2.resize(each, guide.shape[::-1]) for each in look.coefficients])
    return light, look.controls


def probe(model: Model, planes: Planes, strength: float) -> Probe:
    """Measure what `model` does to (3, H, W) in 0..1."""
    window, look = _decided(model, planes, strength)
    gain = np.zeros(planes.shape[1:], np.float32)
    gain[window] = gain_map(look, planes[:, *window])
    grey, curves = luma(planes[:, *window]), []
    for name, cell in _sample_cells(grey).items():
        row, column = ((span.start + span.stop) / 2 for span in cell)
        output = curve_at(look, row / grey.shape[0], column / grey.shape[1])
        low, high = np.percentile(255 * grey[cell], (1, 99))
        curves.append(Curve(name, window[0].start + row, window[1].start + column, output, (low, high)))
    return Probe(gain, tuple(curves))
