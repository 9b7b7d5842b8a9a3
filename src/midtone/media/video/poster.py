"""One frame that stands for a clip."""

from itertools import islice
from typing import BinaryIO

import cv2
import numpy as np
from av import VideoFrame

from midtone.image.ranges import from_planes
from midtone.image.raster import Raster
from midtone.media.catalogue import Format
from midtone.media.picture import Admit
from midtone.media.video.frames import coding_of, planes_of
from midtone.media.video.reader import open_clip

_TRIED = 45  # frames, for a clip that starts from black


def read_poster(file: BinaryIO, format: Format, admit: Admit) -> Raster:
    """The first frame that is not black, as a player shows it."""
    with open_clip(file, format) as clip:
        admit(clip.first.width * clip.first.height)
        for frame in islice((item for item in clip.read("yuv444p16le") if isinstance(item, VideoFrame)), _TRIED):
            coding, planes = coding_of(frame), planes_of(frame)
            if planes[0].max() > coding.black + 4 * coding.level:
                break
        pixels = from_planes(coding.rgb([plane.astype(np.float32) for plane in planes]), np.uint16)
        width = max(round(frame.width * (clip.video.sample_aspect_ratio or 1)), 1)
        pixels = cv2.resize(pixels, (min(width, 4 * frame.width), frame.height))
        return Raster(np.ascontiguousarray(np.rot90(pixels, round(clip.first.rotation / 90))), coding.space)
