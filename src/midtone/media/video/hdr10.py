"""HDR10's static metadata: the mastering display (SMPTE ST 2086) and the light levels (CTA-861.3)."""

import struct
from collections.abc import Iterable

import numpy as np
from av import VideoFrame

from midtone.image.threads import strips
from midtone.image.yuv import resized
from midtone.media.video.frames import coding_of, planes_of

LightLevels = tuple[int, int]
"""MaxCLL and MaxFALL: the brightest pixel and the brightest frame's mean, in cd/m²."""

_PQ, _PEAK = 16, 10_000  # its code in H.273, and its top in cd/m²
_PARAMETERS = {
    "libx265": ("x265-params", "master-display", "max-cll"),
    "libx264": ("x264-params", "mastering-display", "cll"),
    "libsvtav1": ("svtav1-params", "mastering-display", "content-light"),
}


def has_light_levels(frame: VideoFrame) -> bool:
    """Whether a clip that starts with this frame states them."""
    return frame.color_trc == _PQ and frame.side_data.get("CONTENT_LIGHT_LEVEL") is not None


def measure_light_levels(frames: Iterable[VideoFrame]) -> LightLevels:
    """The light levels of planar PQ frames."""
    peak = average = 0.0
    for frame in frames:
        coding, total = coding_of(frame), 0.0
        luma, *chroma = planes_of(frame)
        planes = [luma, *(resized(plane, luma.shape) for plane in chroma)]
        top = float(coding.space.transfer.decode(np.ones((3, 1, 1), np.float32)).max())
        for rows in strips(frame.height, frame.width):
            strongest = coding.rgb([plane[rows].astype(np.float32) for plane in planes]).max(0).clip(0, 1)
            light = coding.space.transfer.decode(strongest[None]) * (_PEAK / top)
            peak, total = max(peak, float(light.max())), total + float(light.sum())
        average = max(average, total / luma.size)
    return max(round(peak), 1), max(round(average), 1)  # 0 would mean "unknown"


def _mastering_display(frame: VideoFrame, in_units: bool) -> str | None:
    if (data := frame.side_data.get("MASTERING_DISPLAY_METADATA")) is None:
        return None
    numerators, denominators = np.reshape(struct.unpack_from("20i", bytes(data)), (10, 2)).T
    values = numerators / denominators.clip(1)
    steps = np.rint(values * ([50_000] * 8 + [10_000] * 2)).astype(int)
    *places, darkest, brightest = values.round(5) if in_units else steps
    red, green, blue, white = (f"({x},{y})" for x, y in zip(places[::2], places[1::2], strict=True))
    return f"G{green}B{blue}R{red}WP{white}L({brightest},{darkest})"


def in_stream(encoder: str) -> bool:
    """Whether this encoder writes the metadata into the video stream."""
    return encoder in _PARAMETERS


def with_metadata(
    encoder: str, options: dict[str, str], first: VideoFrame, levels: LightLevels | None
) -> dict[str, str]:
    """The encoder's options, with the mastering display of the source's first frame and these light levels."""
    if not in_stream(encoder):
        return options
    key, *names = _PARAMETERS[encoder]
    values = _mastering_display(first, in_units=encoder == "libsvtav1"), levels and "{},{}".format(*levels)
    parameters = [options.get(key), *(value and f"{name}={value}" for name, value in zip(names, values, strict=True))]
    return options | ({key: ":".join(filter(None, parameters))} if any(parameters) else {})
