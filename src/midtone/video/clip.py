"""Fixes one clip. Decoding, correcting and encoding each run on their own thread."""

import shutil
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from av import Packet, VideoFrame

from midtone import limits
from midtone.image.threads import ahead
from midtone.media import storage
from midtone.media.picture import Admit
from midtone.media.video import codecs
from midtone.media.video.frames import coding_of, planes_of, time_of
from midtone.media.video.reader import Clip, open_clip
from midtone.media.video.writer import Writer, write_clip
from midtone.photo.correction import Advance, Correction
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.results import Job, Result, Status
from midtone.video.relighting import Relighter

if TYPE_CHECKING:
    from midtone.models.interface import Model

Item = VideoFrame | Packet


def _apply(relighter: Relighter, frame: VideoFrame, correction: Correction) -> None:
    frame.make_writable()  # the decoder still predicts from it
    relighter.apply(planes_of(frame), correction)


def _steps(
    clip: Clip, pixel_format: str, model: "Model", adjustments: Adjustments
) -> Generator[tuple[Item, Callable[[], None] | None], None, None]:
    """Each frame or other track's packet, with what corrects it if it needs that."""
    relighter, last = None, 0.0
    with closing(ahead(clip.read(pixel_format), limits.FRAMES_AHEAD)) as items:
        for item in items:
            if isinstance(item, Packet):
                yield item, None
                continue
            relighter = relighter or Relighter(model, adjustments, coding_of(item), item.interlaced_frame)
            correction, last = relighter.decide(planes_of(item), time_of(item) - last), time_of(item)
            yield item, None if correction.is_idle else partial(_apply, relighter, item, correction)


def _corrected(clip: Clip, pixel_format: str, model: "Model", adjustments: Adjustments) -> Generator[Item, None, None]:
    with closing(_steps(clip, pixel_format, model, adjustments)) as steps:
        for item, correct in steps:
            if correct:
                correct()
            yield item


def _needs_fixing(clip: Clip, pixel_format: str, model: "Model", adjustments: Adjustments, advance: Advance) -> bool:
    with closing(_steps(clip, pixel_format, model, adjustments)) as steps:
        for _, correct in steps:
            if correct:
                return True
            advance(0)
    return False


def _copy(
    items: Generator[Item, None, None], clip: Clip, writer: Writer, advance: Advance, count_frame: Callable[[], None]
) -> None:
    done = 0.0
    with closing(ahead(items, limits.FRAMES_AHEAD)) as results:
        for item in results:
            writer.write(item)
            if isinstance(item, VideoFrame):
                count_frame()
                advance(step := max(clip.share(item) - done, 0))
                done += step


def run(
    job: Job,
    model: Callable[[], "Model"],
    adjustments: Adjustments,
    options: FileOptions,
    reserve: Admit,
    advance: Advance,
    count_frame: Callable[[], None],
) -> Result:
    """A clip that needs no change is copied, so it is first watched until a frame does."""
    with storage.open_source(job.source) as source:
        with open_clip(source, job.format) as clip:
            options.admit(pixels := clip.first.width * clip.first.height)
            model().card.admit(pixels)
            reserve(pixels * limits.VIDEO_FRAMES_HELD)
            encoding = codecs.choose(clip, job.target, options.codec, options.quality)
            changed = _needs_fixing(clip, encoding.pixel_format, model(), adjustments, advance)
        recoded = job.target is not job.format or options.strip or options.quality or options.codec
        with storage.commit(job.destination, options.overwrite, like=job.source.stat()) as destination:
            notes: tuple[str, ...] = ()
            if changed or recoded:
                with (
                    open_clip(source, job.format) as clip,
                    write_clip(destination, job.target, clip, encoding, options.strip) as writer,
                ):
                    items = _corrected(clip, encoding.pixel_format, model(), adjustments)
                    _copy(items, clip, writer, advance, count_frame)
                notes = tuple(dict.fromkeys([*encoding.notes, *writer.notes]))
                if changed and not model().local:
                    notes += (f"{model().card.name} corrects each frame by itself, which may flicker: swift does not",)
            else:
                source.seek(0)
                shutil.copyfileobj(source, destination)
            advance(0)  # the last chance to stop before the result appears
    return Result(job.source, job.destination, Status.FIXED if changed else Status.UNCHANGED, notes)
