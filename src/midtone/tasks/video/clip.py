"""Fixes one clip. Decoding, correcting and encoding each run on their own thread."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from av import Packet, VideoFrame

from midtone import limits
from midtone.media import store
from midtone.media.picture import Admit
from midtone.media.video import codecs
from midtone.media.video.frames import coding_of, planes_of
from midtone.media.video.reader import Clip, open_clip
from midtone.media.video.writer import write_clip
from midtone.pixels.workers import ahead
from midtone.tasks.correction import Advance, Correction
from midtone.tasks.options import Adjustments, FileOptions
from midtone.tasks.results import Job, Result, Status
from midtone.tasks.video.relighting import Relighter

if TYPE_CHECKING:
    from midtone.models.interface import Model

Step = tuple[VideoFrame | Packet, Callable[[], None] | None]
"""A frame or another track's packet, and what corrects the frame if it needs that."""


def _steps(clip: Clip, pixel_format: str, model: "Model", adjustments: Adjustments) -> Iterator[Step]:
    relighter, last = None, 0.0

    def apply(frame: VideoFrame, correction: Correction) -> None:
        assert relighter
        frame.make_writable()  # the decoder still predicts from it
        relighter.apply(planes_of(frame), correction)

    with closing(ahead(clip.read(pixel_format), limits.FRAMES_AHEAD)) as items:
        for item in items:
            if isinstance(item, Packet):
                yield item, None
                continue
            relighter = relighter or Relighter(model, adjustments, coding_of(item), item.interlaced_frame)
            correction, last = relighter.decide(planes_of(item), item.time - last), item.time
            yield item, None if correction.is_idle else lambda item=item, correction=correction: apply(item, correction)  # type: ignore[misc]


def _corrected(steps: Iterator[Step]) -> Iterator[VideoFrame | Packet]:
    with closing(steps):  # type: ignore[type-var]
        for item, correct in steps:
            if correct:
                correct()
            yield item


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
    with store.open_source(job.source) as source:
        with open_clip(source, job.format) as clip:
            options.admit(pixels := clip.first.width * clip.first.height)
            model().card.admit(pixels)
            reserve(pixels * limits.VIDEO_FRAMES_HELD)
            encoding, changed = codecs.choose(clip, job.target, options.codec, options.quality), False
            with closing(_steps(clip, encoding.pixel_format, model(), adjustments)) as steps:
                for _, correct in steps:
                    if changed := correct is not None:
                        break
                    advance(0)
        recoded = job.target is not job.format or options.strip or options.quality or options.codec
        with store.commit(job.destination, options.overwrite, like=job.source.stat()) as destination:
            notes: tuple[str, ...] = ()
            if changed or recoded:
                with (
                    open_clip(source, job.format) as clip,
                    write_clip(destination, job.target, clip, encoding, options.strip) as writer,
                ):
                    done, items = 0.0, _corrected(_steps(clip, encoding.pixel_format, model(), adjustments))
                    with closing(ahead(items, limits.FRAMES_AHEAD)) as results:
                        for item in results:
                            writer.write(item)
                            if isinstance(item, VideoFrame):
                                count_frame()
                                advance(-done + (done := max(done, clip.share(item))))
                notes = (*encoding.notes, *writer.notes)
                if changed and not model().local:
                    notes += (f"{model().card.name} corrects each frame by itself, which may flicker: swift does not",)
            else:
                source.seek(0)
                shutil.copyfileobj(source, destination)
            advance(0)  # the last chance to stop before the result appears
    return Result(job.source, job.destination, Status.FIXED if changed else Status.UNCHANGED, notes)
