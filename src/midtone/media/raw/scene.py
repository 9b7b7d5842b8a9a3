"""The light of the scene, as a RAW file recorded it: linear, with its highlights, in a wide gamut."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import rawpy

from midtone.image.colour import D65, RgbSpace, matrix_to_srgb, mix
from midtone.image.orientation import upright
from midtone.image.ranges import Planes, Window
from midtone.image.threads import in_parallel
from midtone.image.tiles import Tile, plan
from midtone.image.transfer import LINEAR
from midtone.media.raw.dng import Dng
from midtone.media.raw.highlights import REACH, Highlights, clipping_levels, expected_colours
from midtone.media.raw.maps import stretched
from midtone.media.raw.sensor import Sensor, camera_to_srgb, linear_limit, read_sensor

TO_SRGB = matrix_to_srgb((0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65))
WORKING_SPACE = RgbSpace(LINEAR, TO_SRGB)
"""Linear light with the primaries of ITU-R BT.2020."""

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's number for each of LibRaw's
_TILE_PIXELS = 100_000  # small enough for its planes to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Scene:
    sensor: Sensor
    matrix: np.ndarray
    """(3, C), from the sensor's channels to the working space."""
    highlights: Highlights
    crop: Window
    """The part of the sensor that is the picture."""
    shading: Planes | None
    """Gains over the whole sensor: see `Dng.shading`."""
    orientation: int
    """As in EXIF."""
    sample: Planes
    """The picture's light (3, h, w) at evenly spaced points, with clipped highlights white."""

    @classmethod
    def of(cls, raw: rawpy.RawPy, dng: Dng | None, calibrated: bool = True) -> "Scene":
        """Decode an opened file. See `read_sensor` for `calibrated`."""
        raw.unpack()
        sizes, limit = raw.sizes, linear_limit(raw)  # before LibRaw's own processing changes them
        sensor = read_sensor(raw, calibrated)
        shape, sample = sensor.shape, sensor.sample()
        matrix = np.linalg.solve(TO_SRGB, camera_to_srgb(raw, len(sample), own_matrix=dng is not None))
        crop = (dng and dng.crop(sizes, shape)) or (slice(0, shape[0]), slice(0, shape[1]))
        shading = dng.shading((sizes.height, sizes.width), len(sample)) if dng else None
        levels = clipping_levels(sample, limit * sensor.white)[:, None, None]
        _, tall, wide = sample.shape
        ceiling = sampled_ceiling = levels
        if shading is not None:
            gains = stretched(shading[: len(sample)], (tall, wide), (slice(0, tall), slice(0, wide)))
            sample, ceiling, sampled_ceiling = sample * gains, levels * shading[: len(sample)], levels * gains
        highlights = Highlights(ceiling, expected_colours(sample, sampled_ceiling), shape)
        sample = np.minimum(sample, sampled_ceiling.min(0))
        rows, columns = (
            slice(span.start * points // side, -(-span.stop * points // side))
            for span, points, side in zip(crop, (tall, wide), shape, strict=True)
        )
        orientation = _ORIENTATIONS[sizes.flip & 7]
        return cls(sensor, matrix, highlights, crop, shading, orientation, mix(matrix, sample[:, rows, columns]))

    @property
    def shape(self) -> tuple[int, int]:
        """The picture's height and width, before it is turned upright."""
        return self.crop[0].stop - self.crop[0].start, self.crop[1].stop - self.crop[1].start

    def binned(self, step: int) -> "Scene":
        """The same scene from a sensor whose pixels are `step` times as wide, an even number."""
        sensor = self.sensor.binned(step)
        rows, columns = (slice(span.start // step, span.stop // step) for span in self.crop)
        return replace(
            self, sensor=sensor, highlights=replace(self.highlights, shape=sensor.shape), crop=(rows, columns)
        )

    def tiles(self, margin: int = 0) -> list[Tile]:
        """Tiles that cover the picture, padded so that the light is right up to `margin` pixels beyond its core."""
        rows = plan(*self.shape, margin + REACH, room=_TILE_PIXELS)
        return [tile for row in rows for tile in row]

    def light(self, window: Window) -> Planes:
        """A window (3, H, W) of the picture in the working space. The sensor starts to clip at 1."""
        rows, columns = (slice(w.start + c.start, w.stop + c.start) for w, c in zip(window, self.crop, strict=True))
        planes = self.sensor.planes((rows, columns), self.shading)
        return mix(self.matrix, self.highlights.reconstruct(planes, (rows, columns)))

    def linear(self) -> np.ndarray:
        """All of that light, upright, as (H, W, 3) of float32."""
        pixels = np.empty((*self.shape, 3), np.float32)

        def fill(tile: Tile) -> None:
            pixels[tile.core] = cv2.merge(list(self.light(tile.padded)))[tile.inner]

        list(in_parallel(fill, self.tiles()))
        return upright(pixels, self.orientation)
