"""A decoded frame's planes as arrays, and what their values mean."""

import numpy as np
from av import VideoFormat, VideoFrame

from midtone.image import yuv
from midtone.image.colour import SRGB
from midtone.media.profiles import ColourTags

FULL_RANGE, LIMITED_RANGE, UNSPECIFIED = 2, 1, 2
"""FFmpeg's codes for the range, and H.273's for an unknown matrix."""

COLOUR_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")

_SHARES = {1: yuv.BT709, 5: yuv.BT601, 6: yuv.BT601, 7: (0.212, 0.087), 9: yuv.BT2020, 10: yuv.BT2020}


def depth(format: VideoFormat) -> int:
    """Bits a sample."""
    return format.components[0].bits


def time_of(frame: VideoFrame) -> float:
    """In seconds. `Clip` gives every frame a time."""
    assert frame.time is not None
    return frame.time


def planes_of(frame: VideoFrame) -> list[np.ndarray]:
    """Views of a planar frame's luma and chroma, without any alpha."""
    dtype, count = np.dtype("u1" if depth(frame.format) == 8 else "<u2"), 3 if len(frame.planes) > 2 else 1
    return [
        np.ndarray((plane.height, plane.width), dtype, memoryview(plane), strides=(plane.line_size, dtype.itemsize))
        for plane in frame.planes[:count]
    ]


def is_full_range(frame: VideoFrame) -> bool:
    """Whether black is stored as 0, and not as 16."""
    grey = len(frame.format.components) < 3 and frame.color_range != LIMITED_RANGE
    return frame.color_range == FULL_RANGE or frame.format.name.startswith("yuvj") or grey


def coding_of(frame: VideoFrame) -> yuv.Coding:
    """An unknown matrix is taken as players take it. Standard range is judged as stored, whatever its primaries."""
    shares = _SHARES.get(frame.colorspace, yuv.BT709 if frame.width >= 1280 or frame.height > 576 else yuv.BT601)
    space = ColourTags(cicp=(frame.color_primaries, frame.color_trc)).space()
    return yuv.Coding(shares, depth(frame.format), is_full_range(frame), space if space.transfer.hdr else SRGB)
