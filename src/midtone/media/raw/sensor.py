"""What the sensor recorded: linear, white-balanced values in the camera's own colours, with nothing clipped away.

The channel that white balance raises least saturates at 1, and the others above it.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import rawpy

from midtone.image.colour import BT709, to_xyz
from midtone.image.ranges import Planes, Window, from_planes, to_planes
from midtone.media.raw.demosaic import MARGIN, Site, demosaic
from midtone.media.raw.maps import stretched

_SAMPLE_SIDE = 768
_DIAGONALS = np.array([[-1, -1, 1, 1], [-1, 1, -1, 1]])


@dataclass(frozen=True, eq=False)
class Mosaic:
    """A Bayer sensor's values, which are interpolated a window at a time."""

    values: np.ndarray
    """(H, W) of uint16."""
    red: Site
    black: Planes
    """(2, 2), for each site of the cell."""
    scale: Planes
    """(2, 2): what brings a site's values, less its black level, to white-balanced ones."""
    white: Planes
    """(3,): the value at which each channel saturates."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    def planes(self, window: Window, shading: Planes | None = None) -> Planes:
        """(3, H, W) of a window, times any gains (4, h, w) for red, its row's green, blue and the other green."""
        wanted = [(span.start // 2 * 2 - MARGIN, -(-span.stop // 2) * 2 + MARGIN) for span in window]
        (top, bottom), (left, right) = wanted
        beyond = [max(each, 0) for (a, b), side in zip(wanted, self.shape, strict=True) for each in (-a, b - side)]
        part = cv2.copyMakeBorder(
            self.values[max(top, 0) : bottom, max(left, 0) : right], *beyond, cv2.BORDER_REFLECT_101
        )
        cells = part.reshape(-1, 2, right - left).astype(np.float32)
        cells -= np.tile(self.black, (right - left) // 2)
        cells *= np.tile(self.scale, (right - left) // 2)
        mosaic, (y, x) = cells.reshape(part.shape), self.red
        if shading is not None:  # before interpolation, which counts on an even balance of the colours
            halves = slice(top // 2, bottom // 2), slice(left // 2, right // 2)
            gains = stretched(shading, (self.shape[0] // 2, self.shape[1] // 2), halves)
            for (row, column), gain in zip([(y, x), (y, 1 - x), (1 - y, 1 - x), (1 - y, x)], gains, strict=True):
                mosaic[row::2, column::2] *= gain
        rows, columns = (slice(s.start - at, s.stop - at) for s, at in zip(window, (top, left), strict=True))
        return demosaic(mosaic, self.red)[:, rows, columns]

    def sample(self) -> Planes:
        """(3, h, w) of evenly spaced cells."""
        step, (row, column) = 2 * -(-max(self.shape) // (2 * _SAMPLE_SIDE)), self.red
        whole = self.values[: self.shape[0] // 2 * 2, : self.shape[1] // 2 * 2]
        sites = (row, column), (row, 1 - column), (1 - row, 1 - column)
        return np.stack([(whole[y::step, x::step] - self.black[y, x]) * self.scale[y, x] for y, x in sites])

    def binned(self, step: int) -> "Interpolated":
        """The averages of boxes of `step` pixels a side, an even number. They need no interpolation."""
        height, width = (side // step for side in self.shape)
        cells = self.values[: height * step, : width * step].reshape(-1, 2, width * step // 2, 2)
        means = np.stack([cv2.resize(cells[:, y], (width, height), interpolation=cv2.INTER_AREA) for y in (0, 1)])
        sites = (means.transpose(0, 3, 1, 2) - self.black[..., None, None]) * self.scale[..., None, None]
        (y, x), top = self.red, self.white.max()
        colours = sites[y, x], (sites[y, 1 - x] + sites[1 - y, x]) / 2, sites[1 - y, 1 - x]
        return Interpolated(from_planes(np.stack(colours) / top, np.uint16), self.white)


@dataclass(frozen=True, eq=False)
class Interpolated:
    """Any other sensor's values, as LibRaw interpolates them: X-Trans, four colours, monochrome or linear RAW."""

    values: np.ndarray
    """(H, W, C) of uint16, in which the highest of `white` is full scale."""
    white: Planes
    """(C,): the value at which each channel saturates."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    def planes(self, window: Window, shading: Planes | None = None) -> Planes:
        """(C, H, W) of a window, times any gains (C, h, w)."""
        planes = to_planes(self.values[window]) * self.white.max()
        return planes if shading is None else planes * stretched(shading[: len(planes)], self.shape, window)

    def sample(self) -> Planes:
        """(C, h, w) of evenly spaced pixels."""
        every = slice(None, None, -(-max(self.shape) // _SAMPLE_SIDE))
        return self.planes((every, every))

    def binned(self, step: int) -> "Interpolated":
        """The averages of boxes of `step` pixels a side."""
        height, width = (side // step for side in self.shape)
        means = cv2.resize(self.values[: height * step, : width * step], (width, height), interpolation=cv2.INTER_AREA)
        return Interpolated(np.atleast_3d(means), self.white)


Sensor = Mosaic | Interpolated


def _mend_dead_pixels(values: np.ndarray) -> None:
    """Some cameras mark a dead pixel with zero, far below the black level. It takes the median of its own colour."""
    if 0 < values.size - np.count_nonzero(values) < values.size / 1000:
        dead = np.array(np.nonzero(values[2:-2, 2:-2] == 0)) + 2
        values[*dead] = np.median(values[*(dead[:, None] + 2 * _DIAGONALS[..., None])], axis=0)


def _mosaic(raw: rawpy.RawPy) -> Mosaic:
    values = raw.raw_image_visible.copy()
    top, left = raw.sizes.top_margin, raw.sizes.left_margin
    colours = np.array([[raw.raw_color(top + y, left + x) for x in (0, 1)] for y in (0, 1)])
    black = np.array(raw.black_level_per_channel, np.float32)[colours]
    if black.min() > 0:
        _mend_dead_pixels(values)
    gains = np.array(raw.camera_whitebalance, np.float32)
    gains[3] = gains[3] or gains[1]
    gains /= gains.min()
    row, column = np.argwhere(colours == 0)[0].tolist()
    return Mosaic(values, (row, column), black, gains[colours] / (raw.white_level - black.min()), gains[:3])


def _has_matrix(raw: rawpy.RawPy) -> bool:
    return bool(raw.color_matrix.any() or raw.rgb_xyz_matrix.any())


def _interpolated(raw: rawpy.RawPy) -> Interpolated:
    """LibRaw does not tell the matrices that it has for a few early cameras, so there it converts to sRGB itself."""
    own_colours, black = _has_matrix(raw), min(raw.black_level_per_channel[: raw.num_colors])
    values = raw.postprocess(
        demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG,  # which asks for one pass over X-Trans, and not three
        # A camera that states neither a white balance nor its colours has balanced the values itself.
        use_camera_wb=bool(own_colours or raw.camera_whitebalance[0]),
        output_color=rawpy.ColorSpace.raw if own_colours else rawpy.ColorSpace.sRGB,
        highlight_mode=rawpy.HighlightMode.Ignore if own_colours else rawpy.HighlightMode.Clip,
        adjust_maximum_thr=0,  # or else the brightest pixel of each frame would set its white
        user_sat=raw.white_level - black,  # its own figure misses a linear DNG's black level
        no_auto_bright=True,
        gamma=(1, 1),
        output_bps=16,
        user_flip=0,
    )
    gains = np.array(raw.auto_whitebalance, np.float32)[: values.shape[2]]
    return Interpolated(values, gains / gains.min() if own_colours else np.ones_like(gains))


def read_sensor(raw: rawpy.RawPy, calibrated: bool = True) -> Sensor:
    """The sensor's visible area. Values that are not `calibrated` need corrections that only LibRaw can make."""
    pattern, sizes = raw.raw_pattern, raw.sizes
    bayer = pattern is not None and pattern.shape == (2, 2) and raw.num_colors == 3 and raw.color_desc == b"RGBG"
    # Super CCD's diagonal grid and oblong pixels must be resampled as well.
    square = sizes.pixel_aspect == 1 and raw.raw_image_visible.shape == (sizes.height, sizes.width)
    if calibrated and bayer and square and _has_matrix(raw) and min(raw.camera_whitebalance[:3]) > 0:
        return _mosaic(raw)
    return _interpolated(raw)


def linear_limit(raw: rawpy.RawPy) -> float:
    """The share of its range up to which the camera says that the sensor is linear."""
    black = min(raw.black_level_per_channel)
    share = (min(raw.camera_white_level_per_channel or [raw.white_level]) - black) / max(raw.white_level - black, 1)
    return share if 0.6 < share < 1 else 1.0


def camera_to_srgb(raw: rawpy.RawPy, channels: int, own_matrix: bool) -> np.ndarray:
    """The matrix (3, C) from white-balanced values to linear sRGB: the file's own, or LibRaw's for the camera."""
    embedded, from_xyz = raw.color_matrix[:, :channels], raw.rgb_xyz_matrix[:channels]
    if channels == 1:
        return np.ones((3, 1))
    if not _has_matrix(raw):
        return np.eye(3)
    if embedded.any() and (own_matrix or not from_xyz.any()):
        return embedded
    from_srgb = from_xyz @ to_xyz(BT709)
    return np.linalg.pinv(from_srgb / from_srgb.sum(1, keepdims=True))
