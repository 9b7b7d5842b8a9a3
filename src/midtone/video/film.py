"""Makes a clip of a sequence of photos, each corrected as it would be alone in a sequence."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from av import VideoFrame
from av.video.reformatter import Colorspace

from midtone import limits
from midtone.errors import MidtoneError, SourceError
from midtone.image.ranges import from_planes
from midtone.image.raster import Raster, to_model
from midtone.image.resizing import resized
from midtone.image.threads import prefetch
from midtone.media import storage
from midtone.media.catalogue import Format
from midtone.media.files import format_of, read_picture
from midtone.media.video import codecs
from midtone.media.video.frames import FULL_RANGE, LIMITED_RANGE
from midtone.media.video.scaling import Size, fitted, limited
from midtone.media.video.writer import add_encoder, open_output
from midtone.models.interface import Model
from midtone.photo.correction import Correction
from midtone.photo.file_options import FileOptions
from midtone.photo.rendering import correct
from midtone.video.sequence import photo_settings

_BT709 = 1  # its code in H.273, for the matrix, the primaries and the transfer function


def _frame(photo: Raster, correction: Correction, model: Model, size: Size) -> VideoFrame:
    """The photo corrected, in sRGB, and centred on black if it has another shape than the film."""
    width, height = fitted(photo.width / photo.height, size)
    photo, (look, adjustments) = resized(photo, height, width), photo_settings(correction)
    correct([photo], model, adjustments, look=look)
    stored, opacity = photo.planes()
    planes = to_model(stored, photo.space, correction.headroom)[0]
    pixels = from_planes(planes if opacity is None else planes * opacity, np.uint16)
    bars = [(spare // 2, spare - spare // 2) for spare in (size[1] - height, size[0] - width, 0)]
    return VideoFrame.from_ndarray(np.pad(pixels, bars), "rgb48le")


def _frames(
    photos: Sequence[tuple[Path, Correction]], model: Model, options: FileOptions
) -> Generator[tuple[Path, VideoFrame | MidtoneError], None, None]:
    """Each photo as a frame of the first one's size, or what is wrong with it."""
    size, long_side = None, options.resize or limits.FILM_SIDE
    for path, correction in photos:
        try:
            with storage.open_source(path) as file:
                photo = read_picture(file, format_of(path), options.admit, long_side).pages[0].raster
        except MidtoneError as error:
            yield path, error
            continue
        if size is None:  # players need even sides
            width, height = limited((photo.width, photo.height), long_side)
            size = max(width - width % 2, 2), max(height - height % 2, 2)
        yield path, _frame(photo, correction, model, size)


def write_film(
    photos: Sequence[tuple[Path, Correction]],
    file: BinaryIO,
    target: Format,
    model: Model,
    options: FileOptions,
    fps: float,
    done: Callable[[Path, MidtoneError | None], None],
) -> tuple[str, ...]:
    """Encode the photos in their order, and return any notes. `done` is told of each, with its error if it has one."""

    def readable() -> Generator[VideoFrame, None, None]:
        with closing(prefetch(_frames(photos, model, options), 2)) as frames:
            for path, frame in frames:
                done(path, frame if isinstance(frame, MidtoneError) else None)
                yield from [frame] if isinstance(frame, VideoFrame) else []

    with closing(readable()) as frames, open_output(file, target) as output:
        if (first := next(frames, None)) is None:
            raise SourceError("none of its photos can be read")
        like = VideoFrame(2, 2, "yuv422p10le" if options.codec == "prores" else "yuv420p")
        encoding = codecs.choose(like, None, (first.width, first.height), target, options.codec, options.quality)
        rate = Fraction(fps).limit_denominator(1001)
        video = add_encoder(output, target, encoding, rate, 1 / rate)
        context = video.codec_context
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        context.color_range = FULL_RANGE if encoding.pixel_format.startswith("yuvj") else LIMITED_RANGE
        for number, rgb in enumerate(chain([first], frames)):
            frame = rgb.reformat(
                format=encoding.pixel_format, dst_colorspace=Colorspace.ITU709, dst_color_range=context.color_range
            )
            frame.pts, frame.time_base = number, 1 / rate
            output.mux(video.encode(frame))
        output.mux(video.encode())
    return encoding.notes
