"""Single frames of a clip, as a player shows them: one that stands for it, or the one at a given time."""

from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import av
import cv2
import numpy as np
from av import VideoFrame

from midtone.image.ranges import from_planes
from midtone.image.raster import Raster
from midtone.media.catalogue import Format
from midtone.media.picture import Admit
from midtone.media.video.frames import coding_of, planes_of
from midtone.media.video.reader import Clip, open_clip

_TRIED = 45  # frames, for a clip that starts from black
_SAMPLED = (0, 0.25, 0.5, 0.75)  # shares of a clip's length, at which a well-lit frame is looked for
_PIXEL_FORMAT = "yuv444p16le"


def _frames(clip: Clip) -> Iterator[VideoFrame]:
    return (item for item in clip.read(_PIXEL_FORMAT) if isinstance(item, VideoFrame))


def _as_shown(clip: Clip, frame: VideoFrame) -> Raster:
    coding = coding_of(frame)
    pixels = from_planes(coding.rgb([plane.astype(np.float32) for plane in planes_of(frame)]), np.uint16)
    width = max(round(frame.width * (clip.video.sample_aspect_ratio or 1)), 1)
    pixels = cv2.resize(pixels, (min(width, 4 * frame.width), frame.height))
    return Raster(np.ascontiguousarray(np.rot90(pixels, round(clip.first.rotation / 90))), coding.space)


def read_frame(file: BinaryIO, format: Format, admit: Admit, seconds: float) -> Raster:
    """The frame that is shown this long after the start."""
    with open_clip(file, format) as clip:
        admit(clip.first.width * clip.first.height)
        clip.seek(seconds)
        return _as_shown(clip, next(_frames(clip)))


def inspect_clip(file: BinaryIO, format: Format, admit: Admit) -> tuple[float, float]:
    """A clip's length, and an early time that is past any fade from black, in seconds. Raises if it is cut short."""
    with open_clip(file, format) as clip:
        admit(clip.first.width * clip.first.height)
        clip.check_complete()
        length, levels = (clip.container.duration or 0) / av.time_base, {}
        for share in _SAMPLED:
            clip.seek(share * length)
            frame = next(_frames(clip))
            levels[share * length] = max(float(planes_of(frame)[0][::8, ::8].mean()) - coding_of(frame).black, 0)
    return length, next(time for time, level in levels.items() if level >= 0.7 * max(levels.values()))


def read_poster(file: BinaryIO, format: Format, admit: Admit) -> Raster:
    """The first frame that is not black, as a player shows it."""
    with open_clip(file, format) as clip:
        admit(clip.first.width * clip.first.height)
        for frame in islice(_frames(clip), _TRIED):
            coding = coding_of(frame)
            if planes_of(frame)[0].max() > coding.black + 4 * coding.level:
                break
        return _as_shown(clip, frame)
