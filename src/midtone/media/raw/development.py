"""Renders a scene as 16-bit sRGB pixels, at any exposure and size."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from midtone.image.orientation import upright, upright_view
from midtone.image.ranges import Planes, from_planes, luma
from midtone.image.threads import in_parallel, strips
from midtone.image.tiles import Tile
from midtone.media.raw.scene import Scene
from midtone.media.raw.tone import Profile

BINNED_FROM = 4
"""From this reduction on, the sensor is binned, which is several times quicker. Two of its boxes are left for each
pixel, which hides their coloured edges."""

# Capture sharpening makes up for the anti-aliasing filter and for interpolation. It leaves fine noise alone.
_SHARPEN_AMOUNT, _SHARPEN_SIGMA, _SHARPEN_THRESHOLD, _SHARPEN_REACH = 0.8, 0.8, 1 / 255, 2


def _sharpen(srgb: Planes) -> Planes:
    """An unsharp mask on brightness, in place."""
    detail = luma(srgb)
    detail -= cv2.GaussianBlur(detail, (2 * _SHARPEN_REACH + 1,) * 2, _SHARPEN_SIGMA)
    srgb += _SHARPEN_AMOUNT * (detail - detail.clip(-_SHARPEN_THRESHOLD, _SHARPEN_THRESHOLD))
    return srgb


@dataclass(frozen=True, eq=False)
class Development:
    scene: Scene
    profile: Profile
    _reduced: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)
    """The light at the last reduced size, so that a slider need not wait for the whole sensor."""

    @property
    def shape(self) -> tuple[int, int]:
        """The full height and width, upright."""
        return self.scene.shape[::-1] if self.scene.orientation >= 5 else self.scene.shape

    def _stored(self, srgb: Planes) -> np.ndarray:
        return from_planes(srgb[: self._channels], np.uint16)

    @property
    def _channels(self) -> int:
        return 1 if len(self.scene.sensor.white) == 1 else 3

    def _at_full_size(self, stops: float) -> np.ndarray:
        scene = self.scene
        pixels = np.empty((*self.shape, self._channels), np.uint16)
        # Two of the orientations undo each other, and the rest undo themselves.
        as_stored = upright_view(pixels, {6: 8, 8: 6}.get(scene.orientation, scene.orientation))

        def develop(tile: Tile) -> None:
            stored = self._stored(_sharpen(self.profile.render(scene.light(tile.padded), stops)))[tile.inner]
            upright_view(as_stored[tile.core], scene.orientation)[:] = upright(stored, scene.orientation)

        list(in_parallel(develop, scene.tiles(_SHARPEN_REACH)))
        return pixels

    def pixels(self, stops: float, height: int, width: int) -> np.ndarray:
        """Upright sRGB pixels (height, width, 3) of uint16, or one channel for a monochrome sensor."""
        if (height, width) == self.shape:
            return self._at_full_size(stops)
        if (light := self._reduced.get((height, width))) is None:
            step = min(self.shape[0] // height, self.shape[1] // width) // BINNED_FROM * 2
            scene = self.scene.binned(step) if step else self.scene
            light = cv2.resize(scene.linear(), (width, height), interpolation=cv2.INTER_AREA)
            self._reduced.clear()
            self._reduced[height, width] = light

        def render(rows: slice) -> np.ndarray:
            return self._stored(self.profile.render(np.stack(cv2.split(light[rows])), stops))

        return np.concatenate(list(in_parallel(render, strips(height, width, 1 << 17))))
